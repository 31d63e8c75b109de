"""What is worth telling an agent, best first, and what it has been told."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from reflexion.service.budget import clip
from reflexion.service.conversations.conversation import Conversation, Kind
from reflexion.service.evidence.states import note_shown
from reflexion.service.lessons.playbook import proven_lessons
from reflexion.service.recall.query import recall
from reflexion.service.recall.request import QueryRequest
from reflexion.service.views import describe_fix
from reflexion_store import Store
from reflexion_store.records import Failure, Fix
from reflexion_store.search import is_generic

OPENING_LESSONS = 5
LESSON_CHARS, FIX_CHARS, COMMAND_CHARS = 350, 750, 120


@dataclass(frozen=True)
class Tip:
    """Only `text` is stored text. The key of a lesson is its id."""

    key: str
    label: str
    text: str


def opening_tips(conversation: Conversation) -> list[Tip]:
    """The project's proven lessons. A conversation in no project is not given every project's."""
    project = replace(conversation.project, is_known=True)
    accepted, verified = proven_lessons(conversation.store, project)
    tips = [_lesson(each.id, "accepted", each.text) for each in accepted]
    tips += [_lesson(each.id, each.state, each.lesson) for each in verified]
    return tips[:OPENING_LESSONS]


def tips_for(conversation: Conversation, failure: Failure, searched: Store) -> list[Tip]:
    """The best lesson, what worked, and then the other lessons. It never waits for the embedder."""
    if is_generic(failure.signature):
        return []
    found = recall(searched, conversation.project, QueryRequest(query=failure.error), wait=False)
    lessons = [
        _lesson(match.id, match.state, text)
        for match, text in zip(found.matches, found.applicable_lessons, strict=True)
    ]
    remedies = _remedies(conversation.store, failure, [match.id for match in found.matches])
    return [*lessons[:1], *remedies, *lessons[1:]]


def untold(conversation: Conversation, tips: Sequence[Tip]) -> list[Tip]:
    told = _told(conversation)
    return [tip for tip in tips if tip.key not in told]


def note_told(conversation: Conversation, tips: Sequence[Tip]) -> None:
    for tip in tips:
        conversation.remember(Kind.TOLD, tip.key, conversation.agent.subagent)


def put_on_trial(conversation: Conversation, tips: Sequence[Tip], failure: Failure) -> None:
    """Of the lessons for a failure, only those that reached the agent's context are evidence."""
    in_hand = _told(conversation) & {tip.key for tip in tips}
    note_shown(conversation.store, in_hand, failure, occasion=conversation.agent.occasion)


def forget_told(conversation: Conversation) -> None:
    """For when the agent's context is emptied or summarised."""
    conversation.store.memos.delete(memo.id for memo in conversation.memos(Kind.TOLD))


def _told(conversation: Conversation) -> set[str]:
    subagent = conversation.agent.subagent
    return {memo.subject for memo in conversation.memos(Kind.TOLD) if memo.value == subagent}


def _lesson(lesson_id: str, state: str, text: str) -> Tip:
    return Tip(lesson_id, f"Lesson {lesson_id} ({state})", clip(text, LESSON_CHARS))


def _remedies(store: Store, failure: Failure, matches: list[str]) -> Iterator[Tip]:
    best = next(filter(None, map(store.reflections.get, matches)), None)
    if fix := store.fixes.newest(project=failure.project, signature=failure.signature):
        yield _fix(fix, "The same error")
    elif best and (fix := store.fixes.last_of_reflection(best.id)):
        yield _fix(fix, "A similar error")
    if best and (approach := best.what_worked or best.next_time_approach):
        yield Tip(f"{best.id}:approach", f"Approach of {best.id}", clip(approach, LESSON_CHARS))


def _fix(fix: Fix, label: str) -> Tip:
    commands = [clip(command, COMMAND_CHARS) for command in fix.commands[-3:]]
    text = describe_fix(fix.model_copy(update={"commands": commands}))
    return Tip(f"fix:{fix.signature}", f"{label}, {fix.created_at:%Y-%m-%d}", clip(text, FIX_CHARS))
