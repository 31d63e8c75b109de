"""Rewrites the rows that earlier releases stored, where that takes reading their text.

A migration cannot, since the store reads no text. So it only marks the store as behind.
Each step changes nothing when it is run again.
"""

import hashlib
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from reflexion.service.base.identity import usual_name
from reflexion.service.base.workspace import EVERY_PROJECT
from reflexion.service.lessons import index
from reflexion.service.lessons.accepted import source_of
from reflexion.service.lessons.terms import Judge, terms_of_edit
from reflexion.terminal.commands import programs
from reflexion.terminal.commands.difference import Difference, difference_between
from reflexion.terminal.commands.jobs import Step, culprit, steps_of
from reflexion.terminal.worktree.diff import read_diff
from reflexion.text.causes import Cause, causes_of
from reflexion.text.signature import lesson_key, signature
from reflexion_store import Store, StoreError
from reflexion_store.records import Bookmark, Failure, Fix, FixKind, Terms, now

AT_ONCE = 50

Fields = dict[str, Any]

_REWORDED = ("TEMP_PATH", " PID", " ./", "=./", " .*")
"""Release 0.2.0 put these in place of a path or a process id."""


def upgrade(store: Store, seconds: float) -> None:
    """Go on with it for about so long. If the store is busy or large, a later call does more."""
    until = time.monotonic() + seconds
    with suppress(StoreError):
        while (place := store.upgrade.place()) is not None:
            if not place:
                rename_projects(store)
                bookmark_conversations(store)
            failures = store.upgrade.failures_after(place, AT_ONCE)
            reread(store, failures)
            if not place:
                settle_pins(store)
            store.upgrade.move_to(failures[-1].id if failures else None)
            if failures and time.monotonic() > until:
                return


def rename_projects(store: Store) -> None:
    """Give today's name to each project that 0.1.0 named for another URL of its repository.

    If both names hold records, the old one becomes an alias: it is read, and can be merged.
    """
    for old in store.projects.counts():
        if (name := usual_name(old)) == old:
            continue
        with store.transaction():
            if alias := store.projects.look_up([name])[name].alias:
                name = alias.project
            if name != old:
                if not store.projects.is_used(name):
                    store.projects.move(old, name)
                store.projects.point(old, at=name)


def bookmark_conversations(store: Store) -> None:
    """Keep `learn` from replaying what the hooks of 0.1.0 saw. They left memos, not bookmarks."""
    pages = store.memos.pages(project=None)
    for conversation in {memo.conversation for page in pages for memo in page}:
        key = f"b_{hashlib.sha256(conversation.encode(errors='replace')).hexdigest()[:24]}"
        if not store.bookmarks.get(key):
            heard = f"all@{now().timestamp():.0f} "
            store.bookmarks.put(Bookmark(id=key, project=EVERY_PROJECT, heard=heard))


def settle_pins(store: Store) -> None:
    """An old pin was a copy. It follows its source if it still has that one's words."""
    for pin in store.lessons.all():
        if pin.follows_source is None:
            source = source_of(store, None, pin)
            is_same = source is not None and lesson_key(source.rule) == lesson_key(pin.text)
            store.lessons.update(pin, follows_source=is_same)


def from_format_1(tables: dict[str, list[Fields]]) -> None:
    """Make showings of an old backup's records of what was told, as migration 19 does."""
    events, blank = tables["events"], {"occasion": "", "agent": "", "moment": "failure"}
    helped = {
        (e.get("reflectionId"), e.get("failureId")) for e in events if e.get("kind") == "helped"
    }

    def showing(of: Fields, *, helped: object = False, **fields: object) -> Fields:
        same = ("id", "project", "createdAt", "occasion", "agent", "failureId", "characters")
        kept = {name: of[name] for name in same if of.get(name) is not None}
        return blank | kept | {"applied": "yes" if helped else "unknown"} | fields

    showings = [
        showing(each, moment="briefing" if each.get("isBriefing") else "failure")
        for each in tables.pop("additions", [])
    ]
    shown = set()
    for event in (each for each in events if each.get("kind") == "shown"):
        shown.add(pair := (event.get("reflectionId"), event.get("failureId")))
        is_passed = pair in helped
        showings.append(
            showing(event, helped=is_passed, lessonId=pair[0], onTrial=True, passed=is_passed)
        )
    for each in tables["struggles"]:
        advice = each.pop("advice", None)
        for lesson in advice if isinstance(advice, list) else ():
            if (lesson, each.get("failureId")) not in shown:
                ids = {
                    "id": f"{each.get('id')} {lesson}",
                    "lessonId": lesson,
                    "struggleId": each.get("id"),
                }
                showings.append(
                    showing(each, helped=each.get("helped"), passed=each.get("passed"), **ids)
                )
    tables["showings"] = showings
    tables["events"] = [each for each in events if each.get("kind") != "shown"]
    for lesson in tables["lessons"]:
        lesson.setdefault("followsSource", None)


def reread(store: Store, failures: Sequence[Failure]) -> None:
    """Their text stays as it is. Signatures, causes and the terms of fixes follow from it."""
    signed = {each.id: signature(each.whole_error) for each in failures}
    causes = {each.id: causes_of(each.error) for each in failures}
    by_id = {each.id: each for each in failures}
    resigned = [each for each in failures if each.signature != signed[each.id]]
    with store.transaction():
        for failure in resigned:
            store.failures.update(failure, signature=signed[failure.id])
        for fix in store.fixes.among(signed, by="failure_id"):
            _reread_fix(store, fix, by_id[fix.failure_id], signed[fix.failure_id])
        for struggle in store.struggles.among(signed, by="failure_id"):
            if (key := _today(struggle.cause, causes[struggle.failure_id]).key) != struggle.cause:
                store.struggles.update(struggle, cause=key)
        for check in store.checks.among(signed, by="failure_id"):
            keys = dict.fromkeys(_today(key, causes[check.failure_id]).key for key in check.causes)
            store.checks.update(check, signature=signed[check.failure_id], causes=list(keys))
            stated = causes[check.failure_id]
            # Release 0.1.0 watched a command, and named no job or cause.
            if not check.job and (step := culprit(steps_of(check.command), stated[0])):
                store.checks.update(check, job=step.job, causes=[each.key for each in stated])
        ids = (each.id for each in resigned)
        if reflections := store.occurrences.pluck("reflection_id", ids, by="failure_id"):
            index.changed(store, EVERY_PROJECT, reflections=reflections)


def _reread_fix(store: Store, fix: Fix, failure: Failure, signed: str) -> None:
    cause = _today(fix.cause, causes_of(failure.error))
    failed = culprit(steps_of(failure.command or ""), cause)
    changes = {"signature": signed, "cause": cause.key, "family": cause.family}
    if not fix.cause:  # Release 0.1.0 named no cause, job or kind.
        changes |= {"job": failed.job if failed else "", "kind": _kind_of(fix, failure)}
    fix = store.fixes.update(fix, **changes)
    if fix.terms is Terms.UNJUDGED:
        judge = Judge(fix.job, cause, failure.error)
        store.fixes.update(fix, terms=_terms_of(store, fix, judge, failed))


def _today(key: str, causes: Sequence[Cause]) -> Cause:
    """The cause that a stored one has become: itself, else one of its kind, else the first."""
    return max(causes, key=lambda each: (each.key == key, key.startswith(f"{each.kind}: ")))


def _terms_of(store: Store, fix: Fix, judge: Judge, failed: Step | None) -> Terms:
    """What else had changed was not kept, so no fix is known to have been the only difference."""
    if fix.kind is FixKind.RETRY:
        return Terms.UNCLEAR
    if fix.kind is FixKind.EDIT:
        terms = terms_of_edit(read_diff(fix.diff), fix.files)
        is_doubtful = fix.commands or (failed and failed.does("chores"))
        return Terms.UNCLEAR if terms is Terms.IF_UNDONE and is_doubtful else terms
    lines = fix.commands if fix.kind is FixKind.SETUP else []
    parts = [part for line in lines for step in steps_of(line) for part in judge.of_step(step)]
    parts += judge.of_difference(Difference(fix.adds, fix.drops))
    terms = judge.terms(parts, is_alone=False)
    if terms is not Terms.OFFERED:
        return terms
    run = store.runs.get(fix.run_id)
    ran = run.command if run else ""
    if any(mark in each and each not in ran for each in (*lines, *fix.adds) for mark in _REWORDED):
        return Terms.ONE_OFF
    passed = next((each for each in steps_of(ran) if each.job == fix.job), None)
    if not (lines and failed and passed):
        return terms
    # A set-up step was kept without the other runner or the variable that went with it.
    adds = difference_between(failed._replace(folder=passed.folder), passed).adds
    return terms if all(each.startswith("-") for each in adds) else Terms.UNCLEAR


def _kind_of(fix: Fix, failure: Failure) -> FixKind:
    """Release 0.1.0 kept commands and a diff side by side, also where those wrote the files."""
    ran = [step.call for line in fix.commands for step in steps_of(line)]
    is_outside = not causes_of(failure.error)[0].is_in_the_code
    is_provided = is_outside and any(programs.installs(e) or programs.builds(e) for e in ran)
    is_set_up = is_provided or any(map(programs.formats, ran))
    return FixKind.SETUP if is_set_up or not fix.files else FixKind.EDIT
