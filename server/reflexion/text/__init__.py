"""What is done to text, with the standard library alone."""
