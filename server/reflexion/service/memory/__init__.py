"""Failures, the reflections on them, and what is recalled when one comes back."""
