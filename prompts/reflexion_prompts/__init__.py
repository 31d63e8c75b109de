"""Prompts, the replies to them, and the client that asks Claude."""
