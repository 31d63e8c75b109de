"""What changed in a working tree between a failure and a pass. Nothing is written to the tree."""

from reflexion.terminal.worktree.compare import Changes, changes, recently_changed_tests, snapshot

__all__ = ["Changes", "changes", "recently_changed_tests", "snapshot"]
