"""Follows an agent that runs its own commands, and tells it what the memory knows."""
