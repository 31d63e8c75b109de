"""The lessons that an agent can be told, and the four sources that they come from."""
