"""Whether agents are getting better, in numbers."""
