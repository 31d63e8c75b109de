"""Gates: a plan is reviewed before the work is spent on it."""
