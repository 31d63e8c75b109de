"""What a tool may do, as the annotations that clients read."""

from mcp import types

READS = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
ADDS = types.ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)
ASKS_A_MODEL = ADDS.model_copy(update={"open_world_hint": True})
RUNS_COMMANDS = ASKS_A_MODEL.model_copy(update={"destructive_hint": True})
