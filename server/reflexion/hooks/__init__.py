"""The door for a client's hooks: a payload comes in, and quoted context may go out."""
