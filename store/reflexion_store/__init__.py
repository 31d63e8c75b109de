"""Records, their storage, search over them, and redaction."""
