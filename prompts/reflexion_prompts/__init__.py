"""Prompts, the replies to them, and the ways to ask a model.

No backend is imported here: an SDK takes a second to load, and most processes never need it.
"""

from reflexion_prompts.models import Backend, ModelError, Reply
from reflexion_prompts.render import render, root_cause_prompt, shipped_rubric
from reflexion_prompts.replies import (
    Judgement,
    parse_analysis,
    parse_decline,
    parse_review,
    read_confidence,
    read_priority,
    read_root_cause,
    read_verdict,
    says_nothing,
)

__all__ = [
    "Backend",
    "Judgement",
    "ModelError",
    "Reply",
    "parse_analysis",
    "parse_decline",
    "parse_review",
    "read_confidence",
    "read_priority",
    "read_root_cause",
    "read_verdict",
    "render",
    "root_cause_prompt",
    "says_nothing",
    "shipped_rubric",
]
