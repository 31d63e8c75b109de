"""Tasks: each states its criteria, and is attempted, judged and reflected on until it ends."""
