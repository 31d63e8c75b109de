"""From an error to the lessons that apply."""
