"""What changed in a working tree between a failure and a pass. Nothing is written to the tree."""

from reflexion.terminal.worktree.compare import Changes, changes, recently_changed_tests, snapshot
from reflexion.terminal.worktree.git import ignoring_rule, root_of

__all__ = ["Changes", "changes", "ignoring_rule", "recently_changed_tests", "root_of", "snapshot"]
