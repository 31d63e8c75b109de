"""Asks the agent that has just got past a failure to write a reflection on it."""

from reflexion.service.runs.fixes import Resolution
from reflexion.service.sessions.conversation import Conversation
from reflexion.text.signature import is_generic
from reflexion_store.records import MemoKind, State

MAX_ASKS = 2
STRUGGLE = 5
"""So many failed runs of one job were more than a slip."""


def request_for(conversation: Conversation, resolution: Resolution) -> str:
    """It holds no stored text, so it can stand outside a quoted block and be taken as meant."""
    if not (resolution.fix and (resolution.tries >= STRUGGLE or resolution.needed_another_fix)):
        return ""
    store, failure = conversation.store, conversation.store.failures.get(resolution.failure_id)
    if not failure or is_generic(failure.signature):
        return ""
    asked = [memo.subject for memo in conversation.memos(MemoKind.ASKED)]
    known = store.reflections.of_signature(failure.project, failure.signature, 20)
    has_lesson = any(each.state in (State.UNVERIFIED, State.VERIFIED) for each in known)
    if has_lesson or len(asked) >= MAX_ASKS or failure.signature in asked:
        return ""
    conversation.remember(MemoKind.ASKED, failure.signature)
    return (
        "Reflexion: if that failure's cause could recur, call reflexion_generate once with "
        f'failureId "{failure.id}" and analysis {{whyItFailed, lesson}}. Either way, go on.'
    )
