"""Trials: a task states its criteria, and is attempted, judged and reflected on until it ends."""
