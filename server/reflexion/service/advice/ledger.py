"""The one record of what agents were told, and the one judge of what came of it."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from reflexion.service.advice import wording
from reflexion.service.advice.wording import Quote
from reflexion.service.base.agent import Agent
from reflexion.service.base.workspace import Project
from reflexion.service.lessons import find
from reflexion.service.lessons.lesson import Lesson
from reflexion.service.lessons.lifecycle import add_event, move, reinstate
from reflexion.text.causes import causes_of
from reflexion.text.regex import regex
from reflexion_store import Store
from reflexion_store.records import (
    Applied,
    EventKind,
    Failure,
    Fix,
    LinkType,
    Moment,
    Showing,
    State,
    Struggle,
)

DISPUTED_AFTER = 3
"""A lesson is disputed once so many tasks or conversations in a row were told it in vain."""
IN_VAIN = f"shown in {DISPUTED_AFTER} tasks or conversations in a row with no fix"

_CODE = regex(r"`([^`\n]{2,200}+)`")
_WORD = regex(r"[a-z]{3,}+")


@dataclass(frozen=True)
class Message:
    """What one agent is to be told at one moment. It is written to the ledger once it is said."""

    moment: Moment
    text: str = ""
    told: Sequence[Quote] = ()
    known: Sequence[Quote] = ()
    """Those that were left out, since the agent's context holds them already."""

    @property
    def notice(self) -> str:
        return wording.notice(self.told) if self.told else ""

    def unheard(self) -> "Message":
        return replace(self, text="", told=())


class Conduct(Protocol):
    """What an agent did between a failure and a later run of its job."""

    def follows(self, fix: Fix) -> bool: ...

    def used(self, code: str) -> bool | None:
        """Whether it ran or wrote this. None for code that the failure itself had."""

    @property
    def new_words(self) -> set[str]:
        """Those of its steps, and of the job's new line, that the failed line did not have."""

    @property
    def was_edited(self) -> bool: ...


def tell(lessons: Sequence[Lesson], moment: Moment, known: Set[str] = frozenset()) -> Message:
    """For a hook. `known` is what `known_to` gives."""
    is_at_failure = moment is Moment.FAILURE
    quotes = (
        wording.at_a_failure(lessons, known) if is_at_failure else wording.in_a_briefing(lessons)
    )
    new = [each for each in quotes if each.key not in known]
    if is_at_failure:
        text, told = wording.block(new, wording.FAILURE_CHARS)
    else:
        text, told = wording.by_authority(new)
    text = wording.HELD + text if told and moment is Moment.BEFORE else text
    return Message(moment, text, told, [each for each in quotes if each.key in known])


def in_a_result(lessons: Sequence[Lesson]) -> Message:
    """For a tool, whose result has all its lessons every time."""
    told = [Quote(each, each.text) for each in lessons]
    return Message(Moment.FAILURE, "".join(each.text for each in told), told)


def known_to(store: Store, agent: Agent) -> set[str]:
    """The keys of the quotes that the agent's context holds."""
    return store.showings.keys(agent.occasion, agent.name)


def write(
    store: Store, project: Project, agent: Agent, message: Message, failure: Failure | None = None
) -> list[str]:
    """Returns the showings' ids. At a failure, what the agent was told earlier is on trial too."""
    about = {"project": project.name, "occasion": agent.occasion, "agent": agent.name}
    base = Showing.model_validate(about | {"moment": message.moment})
    quotes = [*message.told, *(message.known if failure else ())]
    if not (quotes or message.text):
        return []
    lessons = {each.lesson.id: each.lesson for each in quotes}
    with store.transaction():
        struggle = failure and _struggle_with(store, failure, agent, message)
        on_trial = [e for e in lessons.values() if failure and e.is_tested_by(store, failure)]
        showings = [
            base.anew(
                lesson_id=quote.lesson.id,
                key=quote.key,
                failure_id=failure.id if failure else "",
                struggle_id=struggle.id if struggle else "",
                on_trial=quote.lesson in on_trial,
            )
            for quote in quotes
        ] or [base]
        showings[0] = showings[0].anew(characters=len(message.text))
        store.showings.add(*showings)
        for lesson in on_trial:
            _review(store, lesson)
    return [each.id for each in showings]


def settle(
    store: Store,
    project: Project,
    agent: Agent,
    failure: Failure,
    judge: Callable[[Lesson], Applied],
    *,
    passed: "Pass | None",
) -> list[str]:
    """The job of a failure was run again. Returns the ids of the lessons that this verifies."""
    struggles = passed.struggles if passed else _open_struggles(store, failure, agent)
    showings = store.showings.unsettled(agent.occasion, failure.id, [e.id for e in struggles])
    own = {each.id for each in store.reflections.of_failure(failure.id)} if passed else set()
    showings += _of_own_reflections(store, failure, agent, own, showings)
    lessons = find.among(store, project, (each.lesson_id for each in showings))
    verdicts = {lesson.id: judge(lesson) for lesson in lessons}  # It may read files.
    # Whoever wrote a lesson on a failure, and then mended it, is taken to have applied it.
    unseen = (each for each in own if verdicts.get(each) is Applied.UNKNOWN)
    verdicts |= dict.fromkeys(unseen if passed and passed.is_by_a_fix else (), Applied.YES)
    if not verdicts:
        return []
    with store.transaction():
        helped, rerun = set[str](), set[str]()
        for showing in (each for each in showings if each.lesson_id in verdicts):
            was_applied = showing.applied is Applied.YES and not passed
            applied = Applied.YES if was_applied else verdicts[showing.lesson_id]
            store.showings.update(showing, applied=applied, passed=bool(passed))
            helped |= {showing.struggle_id} if passed and applied is Applied.YES else set()
            rerun |= {showing.struggle_id} if showing.applied is not Applied.UNKNOWN else set()
        for struggle in (each for each in struggles if each.shown and each.id in helped):
            baseline = struggle.baseline
            if baseline and struggle.id not in rerun:
                # Advice that worked at the first try cost nothing, whatever else was run meanwhile.
                baseline = max(baseline, struggle.commands)
            store.struggles.update(struggle, helped=True, baseline=baseline)
        tried = {each.lesson_id for each in showings if each.on_trial}
        on_trial = [e for e in lessons if e.id in tried and e.state is not State.RETIRED]
        verified = [each for each in on_trial if passed and verdicts[each.id] is Applied.YES]
        for lesson in on_trial:
            if passed and lesson in verified:
                _verify(store, lesson, failure, passed)
            else:
                _review(store, lesson, was_ignored=verdicts[lesson.id] is Applied.NO)
    return [each.id for each in verified]


class Pass(NamedTuple):
    """A run, or an agent's word, that got past a failure."""

    description: str
    run_id: str | None
    struggles: Sequence[Struggle]
    """Those that it ended."""
    is_by_a_fix: bool = True


def was_applied(conduct: Conduct, lesson: Lesson) -> Applied:
    if lesson.fix and not lesson.is_by_a_person:
        return Applied.YES if conduct.follows(lesson.fix) else Applied.NO
    words = f"{lesson.text} {lesson.approach}"
    if used := {conduct.used(code) for code in _CODE.findall(words)} - {None}:
        return Applied.YES if True in used else Applied.NO
    # Plain words cannot be compared with an edit, so any edit counts. A command must have some.
    is_echoed = conduct.new_words & words_of(words)
    return Applied.YES if conduct.was_edited or is_echoed else Applied.UNKNOWN


def words_of(text: str) -> set[str]:
    return {*_WORD.findall(text.lower())}


def _verify(store: Store, lesson: Lesson, failure: Failure, passed: Pass) -> None:
    add_event(store, lesson, EventKind.HELPED, passed.description, failure_id=failure.id)
    move(store, lesson, State.VERIFIED, passed.description)
    if passed.run_id:
        store.links.connect(passed.run_id, LinkType.VERIFIES, lesson.id, project=failure.project)


def _review(store: Store, lesson: Lesson, *, was_ignored: bool = False) -> None:
    """Dispute it, or end a dispute that had counted an agent who then ignored it."""
    if store.showings.occasions_in_vain(lesson.id) >= DISPUTED_AFTER:
        move(store, lesson, State.DISPUTED, IN_VAIN)
    elif was_ignored and lesson.state is State.DISPUTED:
        last = store.events.newest(reflection_id=lesson.id, kind=EventKind.MOVED)
        if last and last.cause == IN_VAIN:
            reinstate(store, lesson, "the last agent that was shown it did not apply it")


def _of_own_reflections(
    store: Store, failure: Failure, agent: Agent, own: Set[str], showings: Sequence[Showing]
) -> list[Showing]:
    """A reflection that was written on the failure itself was in hand too."""
    if not (own := own - {each.lesson_id for each in showings if each.on_trial}):
        return []
    own -= {each.lesson_id for each in store.showings.all(failure_id=failure.id, passed=True)}
    about = {"project": failure.project, "occasion": agent.occasion, "agent": agent.name}
    base = Showing.model_validate(about | {"moment": Moment.WRITING, "failure_id": failure.id})
    written = [base.anew(lesson_id=each, on_trial=True) for each in sorted(own)]
    store.showings.add(*written)
    return written


def _open_struggles(store: Store, failure: Failure, agent: Agent) -> list[Struggle]:
    keys = [cause.key for cause in causes_of(failure.error)]
    return store.struggles.open_with(failure.project, agent.occasion, keys)


def _struggle_with(store: Store, failure: Failure, agent: Agent, said: Message) -> Struggle | None:
    """The agent's struggle with the failure. If anything was said, it counts as advised."""
    going = _open_struggles(store, failure, agent)
    struggle = min(going, key=lambda each: each.failure_id != failure.id, default=None)
    if not (struggle and said.told):
        return struggle
    answered = (each.lesson.fix.cause for each in said.told if each.lesson.fix)
    causes = dict.fromkeys([struggle.cause, *answered])
    firsts = (store.struggles.first_with(cause, before=struggle) for cause in causes)
    baseline = struggle.baseline
    if first := next(filter(None, firsts), None):
        # What it took with help is no measure of what it takes without.
        baseline = (first.helped and first.baseline) or first.commands
    return store.struggles.update(struggle, shown=True, baseline=baseline)
