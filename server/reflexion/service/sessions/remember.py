"""`remember`: keeps a rule. It has the person's authority only if hooks heard them say it."""

from typing import Literal

from pydantic import Field

from reflexion.service.advice.outlook import outlook
from reflexion.service.base.arguments import FilledText, Intake, Label, Request, Result
from reflexion.service.base.workspace import Project, Workspace
from reflexion.service.lessons import rules
from reflexion.service.lessons.accepted import Accepted, require_brief
from reflexion.service.lessons.failures import Report, record_failure
from reflexion.service.lessons.lifecycle import move
from reflexion.service.lessons.reflections import Origin, learn
from reflexion.service.lessons.triggers import Triggers
from reflexion.service.sessions import heard, speech
from reflexion.text.clean import one_line
from reflexion.text.shorten import clip
from reflexion_store import InvalidInput
from reflexion_store.records import Analysis, Memo, MemoKind, Model, State

SAID_CHARS, NOTICE_CHARS = 500, 160
CONFIDENCE = {"person": 0.9, "none": 0.5}

NOT_HEARD = (
    "No hook heard the user say `said` in this conversation. If they did, quote a whole clause "
    "of theirs word for word. They can also run `reflexion pin`."
)
NOT_THEIRS = "The user did not ask for `{}`. Leave that step out, or keep to their words."
ORDINARY = "This is kept as an ordinary lesson: it is no rule of the user's, and holds no call."
NEAR = (
    "If this contradicts one of `nearest`, call again with its id as `replaces`. If it only "
    "repeats one, call again with that id as `rule`, and {} as `replaces`."
)


class RememberRequest(Request):
    rule: FilledText
    said: FilledText = Field(description="The user's words, verbatim.")
    before: Triggers = Field([], description='Commands or path globs: ["git push"].')
    replaces: Label | None = None


class NearRule(Model):
    id: str
    rule: str


class Remembered(Result):
    id: str = Field(description="The rule's, or with no authority the reflection's.")
    authority: Literal["person", "none"]
    said_again: int = 0
    nearest: list[NearRule] = []


def remember(workspace: Workspace, request: RememberRequest) -> Remembered:
    store, project = workspace.store, workspace.project(request.project)
    project.require_enabled()
    intake = Intake(request.rule, request.said)
    text, said = (one_line(intake.clean(e)).strip() for e in (request.rule, request.said))
    require_brief(text)
    conversation, turns = workspace.conversation, []
    if not workspace.is_remote:
        conversation = heard.conversation_quoting(request.said) or conversation
        turns = [e for e in heard.turns_of(conversation) if speech.holds_clause(e.text, said)]
    with store.transaction():
        known = rules.rules_of(store, project)
        same, replaced = rules.the_same(known, text), _named(known, request.replaces)
        if not same and text[:1] == "L" and text[1:].isdigit():
            _named(known, text)
        step = (
            turns and not (same and not same.withheld) and speech.unsaid_step(text, turns[0].text)
        )
        text = same.text if same else text
        if step or not turns:
            lesson_id = _reflect(workspace, project, text, said="")
            why = NOT_THEIRS.format(clip(step, 80)) if step else NOT_HEARD
            return Remembered(id=lesson_id, authority="none", notes=[ORDINARY, why])

        rule = _keep(workspace, project, same, text, clip(said, SAID_CHARS), turns[0])
        rules.add_triggers(store, rule.record, request.before)
        replaced = replaced if replaced and replaced.id != rule.id else None
        if replaced:
            move(store, replaced, State.RETIRED, f"replaced by {rule.id}")
        rule = Accepted.of(store.lessons.resolve(rule.id), store, project)
        if not rule.withheld:
            about = {"project": project.name, "conversation": conversation, "subject": rule.id}
            is_old = bool(same and not same.withheld) and _came_first(rule, replaced, turns[0])
            about |= {"kind": MemoKind.KEPT, "value": _notice(rule, replaced, is_old=is_old)}
            store.memos.add(Memo.model_validate(about))
    near = [] if same else rules.nearest([e for e in known if e is not replaced], text)
    return Remembered(
        id=rule.id,
        authority="person",
        said_again=rule.record.said_again,
        nearest=[NearRule(id=each.id, rule=each.text) for each in near],
        notes=[*outlook(store, project, rule), *[NEAR.format(rule.id)] * bool(near)],
    )


def _named(known: list[Accepted], given: str | None) -> Accepted | None:
    if not (found := next((each for each in known if each.id == given), None)) and given:
        raise InvalidInput(f"{given} is no rule of this project. Give an id from `nearest`.")
    return found


def _keep(
    workspace: Workspace,
    project: Project,
    same: Accepted | None,
    text: str,
    said: str,
    turn: heard.Turn,
) -> Accepted:
    """A call that is repeated on the same turn of the person's counts once."""
    if same and same.record.said_at and turn.at <= same.record.said_at:
        return same
    store, reflection_id = workspace.store, _reflect(workspace, project, text, said=said)
    rule = same or rules.add_rule(store, project, text, reflection_id)
    rules.note_said(store, rule, said, turn.at, reflection_id, is_again=bool(same))
    return rule


def _reflect(workspace: Workspace, project: Project, text: str, *, said: str) -> str:
    """A correction is a failure that a person judged. Words that became no rule are not stored."""
    report = Report(
        project=project.name,
        role=workspace.role(None),
        task=rules.CORRECTION,
        error=f"The user said: {said}" if said else f"The agent noted: {text}",
    )
    failure = record_failure(workspace.store, report, Intake())
    analysis = Analysis(lesson=text, confidence=CONFIDENCE["person" if said else "none"])
    return learn(workspace.store, analysis, Origin.of(failure), model="caller")[0].id


def _came_first(rule: Accepted, replaced: Accepted | None, turn: heard.Turn) -> bool:
    """Whether the rule is older than the person's turn, or than the one that it replaces."""
    moments = [turn.at, replaced.record.created_at] if replaced else [turn.at]
    return rule.record.created_at < max(moments)


def _notice(rule: Accepted, replaced: Accepted | None, *, is_old: bool) -> str:
    """The one line that the person sees. The rule is whole, since an agent worded it.

    Undoing a call must not retire a rule that was there before it.
    """
    undo = [f"reflexion retire {rule.id}"] * (not is_old)
    undo += [f"reflexion restore {replaced.id}"] if replaced else []
    cure = f"Undo: `{'; '.join(undo)}`" if undo else f"To drop it: `reflexion retire {rule.id}`"
    kept = f"already had your rule {rule.id}" if is_old else "kept your rule"
    if replaced:
        kept += f", and retired {replaced.id} for it" if is_old else f" in place of {replaced.id}"
    said = clip(rule.record.said, NOTICE_CHARS)
    return f'Reflexion {kept}: "{rule.text}" You said: "{said}" {cure}'
