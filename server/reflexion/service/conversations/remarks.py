"""What could be said to an agent. None of it counts as said until it is delivered."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from reflexion.service.conversations.asking import claim_ask
from reflexion.service.conversations.conversation import Conversation
from reflexion.service.conversations.tips import Tip, note_told, put_on_trial, untold
from reflexion_store.records import Failure


@dataclass(frozen=True)
class Remark:
    conversation: Conversation
    tips: Sequence[Tip] = ()
    failure: Failure | None = None
    """The one that the tips are for."""
    to_reflect_on: Failure | None = None


def deliver(
    remark: Remark,
    deadline: float,
    *,
    quote: Callable[[Sequence[Tip]], tuple[str, list[Tip]]],
    ask: Callable[[str], str],
) -> str:
    """The text to say, in the door's wording. `quote` also tells which of the tips fitted.

    It is one transaction, so that hooks that run side by side do not both say the same.
    """
    conversation = remark.conversation
    if not (remark.tips or remark.to_reflect_on):
        return ""
    with conversation.store.transaction():
        if time.monotonic() > deadline:  # Nobody is listening, so nothing may count as said.
            return ""
        if fixed := remark.to_reflect_on:
            return ask(fixed.id) if claim_ask(conversation, fixed) else ""
        text, told = quote(untold(conversation, remark.tips))
        note_told(conversation, told)
        if remark.failure:
            put_on_trial(conversation, remark.tips, remark.failure)
        return text
