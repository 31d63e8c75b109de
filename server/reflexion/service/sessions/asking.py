"""Asks the agent that has just got past a costly failure to write a reflection on it."""

from reflexion.service.lessons.fixes import twins_of, withheld
from reflexion.service.lessons.waiting import RETURNS, struggle_with
from reflexion.service.runs.fixes import Resolution
from reflexion.service.runs.record import Recorded
from reflexion.service.sessions.conversation import Conversation
from reflexion.text.causes import Cause
from reflexion_store import Store
from reflexion_store.records import FixKind, Inquiry, MemoKind, Struggle

MAX_ASKS = 2
MANY_TRIES, MANY_COMMANDS = 3, 5
"""So many failed runs of one job, or commands spent on its set-up, were more than a slip."""


def request_for(conversation: Conversation, recorded: Recorded) -> str:
    """It holds no stored text, so it can stand outside a quoted block and be taken as meant."""
    store, resolution = conversation.store, recorded.resolution
    passed = resolution.failure_id if resolution else recorded.worked_around
    failure = store.failures.get(passed) if not resolution or resolution.fix else None
    if not (failure and (own := struggle_with(store, failure))):
        return ""
    cause, met = Cause.of_key(own.cause), store.struggles.all(project=own.project, cause=own.cause)
    unasked = {each.occasion for each in met if each.inquiry is Inquiry.NONE}
    if cause.is_silent or (any(each.inquiry for each in met) and len(unasked) < RETURNS):
        return ""
    # Code keeps no fix of a workaround, so only a lesson can spare the next agent.
    if resolution and not _is_worth_a_lesson(store, resolution, own, len(unasked)):
        return ""
    has_lesson = store.struggles.newest_lesson(own.project, own.cause)
    if has_lesson or len(conversation.memos(MemoKind.ASKED)) >= MAX_ASKS:
        return ""
    with store.transaction():
        conversation.remember(MemoKind.ASKED, own.cause)
        store.struggles.mark(own.project, own.cause, Inquiry.ASKED)
    return (
        "Reflexion: if that cause was not obvious and may recur, call reflexion_generate with "
        f'failureId "{failure.id}" and analysis {{whyItFailed, rootCause, lesson}}.'
    )


def _is_worth_a_lesson(store: Store, resolution: Resolution, own: Struggle, met_by: int) -> bool:
    cause = Cause.of_key(own.cause)
    if own.helped or not (fix := resolution.fix):
        return False
    # What a linter or a compiler found, and one edit mended, was explained by its own message.
    was_plain = cause.is_a_finding and resolution.tries == 1 and fix.kind is not FixKind.COMMAND
    came_back = cause.is_shared and met_by > 1 and not (own.shown or was_plain)
    # Such a cause will return, and code has nothing to say then.
    was_dug_out = not cause.is_in_the_code and own.commands >= MANY_COMMANDS and withheld(fix, None)
    if not (came_back or was_dug_out or resolution.tries >= MANY_TRIES):
        return False
    # The same fix may have been told in the briefing, or for another cause.
    told = {each.lesson_id for each in store.showings.all(occasion=own.occasion)}
    return not any(each.id in told for each in twins_of(store, fix))
