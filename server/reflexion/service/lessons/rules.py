"""The person's rules: lessons that they were heard to say, and that are told as their wish."""

import re
from collections.abc import Sequence
from datetime import datetime
from difflib import SequenceMatcher

from reflexion.service.base.workspace import Project
from reflexion.service.lessons import index
from reflexion.service.lessons.accepted import (
    Accepted,
    author_in,
    every_accepted,
    is_told_to_caller,
)
from reflexion.service.lessons.lifecycle import add_event, reinstate
from reflexion.service.lessons.triggers import MOST_TRIGGERS
from reflexion_store import Store
from reflexion_store.records import AcceptedLesson, EventKind, LinkType, Reflection, State

CORRECTION = "Work as the user wants."
"""The task of the failure that stands for a correction."""
MOST_NEAR, NEAR = 3, 0.25

_FILLERS = {"a", "an", "the", "always", "please", "do", "any", "ever", "here", "you", "must"}


def rules_of(store: Store, project: Project) -> list[Accepted]:
    """The caller's rules and pins that hold in a project, with the retired ones."""
    own = (project.name, *project.naming().strays)
    return [
        each
        for each in every_accepted(store, project)
        if (each.project in own or each.record.is_global)
        and each.record.source_id is not None
        and is_told_to_caller(each.record, project)
    ]


def the_same(rules: Sequence[Accepted], text: str) -> Accepted | None:
    """The rule with this id, or with these words. Nothing looser is safe: one word can turn it."""
    return next((e for e in rules if text == e.id or _words(e.text) == _words(text)), None)


def nearest(rules: Sequence[Accepted], text: str) -> list[Accepted]:
    """Those that may say the same in other words, or the opposite. A model can tell which."""
    stems = sorted({word[:5] for word in _words(text)})

    def likeness(rule: Accepted) -> float:
        return SequenceMatcher(None, stems, sorted({e[:5] for e in _words(rule.text)})).ratio()

    near = (each for each in rules if not each.withheld and likeness(each) >= NEAR)
    return sorted(near, key=likeness, reverse=True)[:MOST_NEAR]


def add_rule(store: Store, project: Project, text: str, reflection_id: str) -> Accepted:
    """It does not follow its reflection, which any agent could retire."""
    record = AcceptedLesson(
        id=store.lessons.next_id(),
        project=project.name,
        text=text,
        theme="Rule",
        pinned=True,
        source_id=reflection_id,
        author=author_in(project),
    )
    store.lessons.add(record)
    return Accepted.of(record, store, project)


def note_said(
    store: Store, rule: Accepted, said: str, at: datetime, reflection_id: str, *, is_again: bool
) -> None:
    """The person has said it in a new turn, which also brings a retired rule back."""
    reinstate(store, rule, "the person said it again")
    store.lessons.update(
        rule.record, said=said, said_at=at, said_again=rule.record.said_again + is_again
    )
    store.links.connect(reflection_id, LinkType.SUPPORTS, rule.id, project=rule.project)
    add_event(store, rule, EventKind.MOVED, f'the person said "{said}"', state="verified")
    index.changed(store, rule.project, reflections=[reflection_id], lessons=[rule.id])


def corrections_of(store: Store, lesson_id: str) -> set[str]:
    """The ids of the failures that quote the person for a rule."""
    members = store.links.pluck("from_id", [lesson_id], by="to_id")
    failures = store.failures.among(
        store.occurrences.pluck("failure_id", members, by="reflection_id")
    )
    return {each.id for each in failures if each.task == CORRECTION}


def reflections_behind(store: Store, scope: str | None) -> list[tuple[Reflection, State]]:
    """Each reflection that only stands for a rule, with the rule's state, which is what counts."""
    states = {each.id: _state_of(each) for each in store.lessons.all(project=scope) if each.said}
    behind = {each.from_id: states[each.to_id] for each in store.links.among(states, by="to_id")}
    return [(each, behind[each.id]) for each in store.reflections.among(behind)]


def _state_of(rule: AcceptedLesson) -> State:
    return State.RETIRED if rule.retired else State.DISPUTED if rule.disputed else State.VERIFIED


def add_triggers(store: Store, record: AcceptedLesson, triggers: Sequence[str]) -> None:
    before = list(dict.fromkeys([*record.before, *triggers]))[-MOST_TRIGGERS:]
    store.lessons.update(record, before=before)


def _words(text: str) -> list[str]:
    text = re.sub(r"\b(?:don['’]?t|never)\b", "not", text.casefold())
    return [e for e in re.findall(r"-*+\w++(?:[./-]\w++)*+|[<>=*+]", text) if e not in _FILLERS]
