"""What an agent is told, in which words, and what came of it."""
