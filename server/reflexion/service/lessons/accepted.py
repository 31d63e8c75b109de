"""The lessons that a person accepted or pinned. A pin follows its source until it is edited."""

import hashlib
import os
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from reflexion.service.base.gitconfig import configuration
from reflexion.service.base.workspace import Project
from reflexion.service.lessons import index
from reflexion.service.lessons.fixes import FixLesson
from reflexion.service.lessons.lesson import RETIRED, Lesson
from reflexion.service.lessons.reflections import ReflectionLesson, failures_of
from reflexion.text.signature import lesson_key
from reflexion_store import InvalidInput, Store
from reflexion_store.records import AcceptedLesson, Failure, LinkType, State
from reflexion_store.store import is_postgres

MAX_PINNED_CHARS = 500
ANOTHERS = "it is another person's rule"

_COLUMNS = {"lesson": "text", "before": "before", "theme": "theme", "is_global": "is_global"}
"""Each argument of `edit`, with the column that it sets."""


@dataclass(frozen=True, kw_only=True)
class Accepted(Lesson):
    table = "lessons"
    asked_by = "user"

    record: AcceptedLesson
    """With the words and the state that it has today."""
    followed: Lesson | None = None

    @classmethod
    def of(cls, record: AcceptedLesson, store: Store, project: Project) -> "Accepted":
        followed = source_of(store, project, record) if record.follows_source else None
        state = State.DISPUTED if record.disputed else State.VERIFIED
        if followed:
            state = followed.state
            today = {"text": followed.rule, "disputed": state is State.DISPUTED}
            record = record.model_copy(
                update=today | {"retired": record.retired or state is State.RETIRED}
            )
        is_anothers = not is_told_to_caller(record, project)
        return cls(
            id=record.id,
            project=record.project,
            text=record.text,
            state=State.RETIRED if record.retired else state,
            withheld=RETIRED if record.retired else ANOTHERS if is_anothers else None,
            before=tuple(record.before),
            is_by_a_person=True,
            source_id=record.source_id or "",
            record=record,
            followed=followed,
        )

    @property
    def original(self) -> Lesson:
        return self.followed or self

    @property
    def waits_for_its_act(self) -> bool:
        return bool(self.before and (self.record.said or not self.source_id))

    def failures(self, store: Store) -> list[Failure]:
        """A global lesson's text is for every project. Its members' errors are not."""
        members = [] if self.record.pinned else store.members_of(self.record)
        return failures_of(store, [each for each in members if each.project == self.project])

    def is_tested_by(self, store: Store, failure: Failure) -> bool:
        return not (self.followed or self.record.said) and self.project == failure.project

    def records(self, store: Store) -> dict[str, object]:
        return {"lesson": self.record, "members": store.members_of(self.record)}

    def save_state(self, store: Store, state: State) -> None:
        """A lesson that `pin` made is pinned again when it is restored."""
        record, is_retired = self.record, state is State.RETIRED
        pinned = record.pinned or (record.source_id is not None and not is_retired)
        store.lessons.update(
            record, retired=is_retired, disputed=state is State.DISPUTED, pinned=pinned
        )
        members = [each.id for each in store.members_of(record)] if record.is_global else []
        index.changed(store, self.project, reflections=members, lessons=[self.id])

    def editable(self) -> dict[str, object]:
        return {name: getattr(self.record, column) for name, column in _COLUMNS.items()}

    def save_edit(
        self, store: Store, changes: Mapping[str, object], may_merge_into: Sequence[str] | None
    ) -> tuple[str, list[str]]:
        columns = {_COLUMNS[name]: value for name, value in changes.items()}
        if "text" in columns:
            self._refuse_twin(store, str(columns["text"]))
            columns |= {"follows_source": False, "disputed": False}
            # Its fix would go on saying the old words at the failure.
            if fix := store.fixes.get(self.source_id):
                FixLesson.of(fix, None).save_edit(store, changes, None)
        store.lessons.update(self.record, **columns)
        members = [e.id for e in store.members_of(self.record)] if "is_global" in changes else []
        index.changed(store, self.project, reflections=members, lessons=[self.id])
        return self.id, []

    def _refuse_twin(self, store: Store, text: str) -> None:
        for other in store.lessons.all(project=self.project):
            if other.id != self.id and lesson_key(other.text) == lesson_key(text):
                cure = f"`reflexion forget {self.id}` leaves one of them."
                if other.retired:
                    cure = f"It is retired. `reflexion restore {other.id}` brings it back."
                raise InvalidInput(
                    f"{other.id} says this already, so {self.id} is unchanged. {cure}"
                )


def author_in(project: Project) -> str:
    """Who is asking: a hash of their address in git, or else of their machine and home folder."""
    if project.is_remote:
        return "remote"
    entries = configuration(Path(os.devnull), ())
    emails = [value for section, _, key, value in entries if (section, key) == ("user", "email")]
    who = emails[-1].lower() if emails else f"{platform.node()} {Path.home()}"
    return hashlib.sha256(os.fsencode(who)).hexdigest()[:12]


def is_told_to_caller(record: AcceptedLesson, project: Project) -> bool:
    """A SQLite file is one person's, unless it is served to others."""
    is_a_teams = project.is_remote or is_postgres(project.settings.db)
    return not (record.author and is_a_teams) or record.author == author_in(project)


def require_brief(text: str) -> None:
    if len(text) > MAX_PINNED_CHARS:
        raise InvalidInput(
            f"That is {len(text):,} characters, and a briefing has room for "
            f"{MAX_PINNED_CHARS}. Put it in fewer words."
        )


def source_of(store: Store, project: Project | None, pin: AcceptedLesson) -> Lesson | None:
    """The reflection or the fix that a pin was made from."""
    if reflection := store.reflections.get(pin.source_id or ""):
        return ReflectionLesson.of(reflection, project.settings.min_confidence if project else 0)
    fix = store.fixes.get(pin.source_id or "")
    return FixLesson.of(fix, project) if fix else None


def every_accepted(store: Store, project: Project) -> list[Accepted]:
    """Those of all projects, oldest first."""
    return [Accepted.of(each, store, project) for each in store.lessons.all()]


def pin(store: Store, project: Project, text: str, source: Lesson | None) -> Accepted:
    """Pin a lesson or some words, unless a stored lesson stands for them already."""
    name, source_id = (source.project, source.id) if source else (project.name, "")
    known = [each for each in every_accepted(store, project) if each.project == name]
    known = [each for each in known if is_told_to_caller(each.record, project)]
    same = [each for each in known if source and source_id in (each.id, each.source_id)]
    same += [each for each in known if lesson_key(each.text) == lesson_key(text)]
    if same:
        store.lessons.update(same[0].record, pinned=True)
        return Accepted.of(store.lessons.resolve(same[0].id), store, project)
    record = AcceptedLesson(
        id=store.lessons.next_id(),
        project=name,
        text=text,
        theme="Pinned",
        pinned=True,
        source_id=source_id,
        follows_source=bool(source),
    )
    store.lessons.add(record)
    if isinstance(source, ReflectionLesson):
        store.links.connect(source.id, LinkType.SUPPORTS, record.id, project=name)
    index.changed(store, name, lessons=[record.id])
    return Accepted.of(record, store, project)


def refresh_pins(store: Store, source: Lesson) -> None:
    """After an edit, so that neither the store nor its index keeps the old words."""
    for record in store.lessons.all(source_id=source.id, follows_source=True):
        store.lessons.update(record, text=source.rule)
        index.changed(store, record.project, lessons=[record.id])


def withdraw_lesson(store: Store, lesson_id: str) -> None:
    """Delete a lesson, its links and its reach into other projects."""
    if record := store.lessons.get(lesson_id):
        narrowed = [each.id for each in store.members_of(record)] if record.is_global else []
        store.lessons.delete([lesson_id])
        store.links.delete([lesson_id], by="to_id")
        index.changed(store, record.project, reflections=narrowed, lessons=[lesson_id])
