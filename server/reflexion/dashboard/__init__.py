"""The dashboard: a page on loopback that shows what was learned, and lets a person correct it."""
