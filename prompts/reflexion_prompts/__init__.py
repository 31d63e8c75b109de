"""Prompts, the replies to them, and the ways to ask a model."""
