"""Who may reach the store over HTTP, and how much of it."""
