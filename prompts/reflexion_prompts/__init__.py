"""Prompts, the replies to them, and the ways to ask Claude.

`claude_api` is not imported here: the SDK takes a second to load, and most processes never need it.
"""

from reflexion_prompts.analysis import parse_analysis, read_confidence, read_root_cause
from reflexion_prompts.backend import Backend, ModelError, Reply
from reflexion_prompts.rendering import render, root_cause_prompt

__all__ = [
    "Backend",
    "ModelError",
    "Reply",
    "parse_analysis",
    "read_confidence",
    "read_root_cause",
    "render",
    "root_cause_prompt",
]
