"""An invented team's history, for a look at the dashboard before one has a store of one's own.

It is played through the real use cases. No command is run and no model asked.
"""

import tomllib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import cycle
from pathlib import Path
from random import Random

from reflexion.service.admin.decisions import AcceptRequest, accept
from reflexion.service.admin.lifecycle import PinRequest, pin
from reflexion.service.advice import ledger
from reflexion.service.advice.recall import for_failure
from reflexion.service.base.agent import Agent
from reflexion.service.base.arguments import Intake
from reflexion.service.base.workspace import Workspace
from reflexion.service.gates.review import ReviewRequest, review
from reflexion.service.lessons.generate import Findings, GenerateRequest, Reflector, generate
from reflexion.service.lessons.model import Deadline
from reflexion.service.lessons.patterns import survey
from reflexion.service.runs.command import Command, KnownEdits
from reflexion.service.runs.record import Recorded, record
from reflexion.service.sessions.events import ConversationStarted
from reflexion.service.sessions.session import Session
from reflexion.service.tasks.attempts import Claim, Trial
from reflexion.service.tasks.start import Genome, StartRequest, add_task
from reflexion.terminal.outcome import judge
from reflexion.terminal.worktree import Changes
from reflexion_store.records import Model, ModelCall, RootCause, Task, dated, now

SCRIPT = Path(__file__).with_name("sample.toml")
PROJECT = "sample-shop"
FOLDER = Path("/sample/shop")
CHECKS = {
    "backend": "pytest tests/api",
    "frontend": "pytest tests/e2e --browser chromium",
    "qa": "pytest tests/journeys",
    "ops": "pytest tests/smoke",
    "data": "pytest tests/reports",
}

MAX_ATTEMPTS = 3
TASKS_PER_CONVERSATION = 3
WEEK = timedelta(weeks=1)
RETRIES = ("Cleared the caches and ran it again.", "Changed the test's set-up, not the code.")

PLANS = {
    "Lock the whole stock table while an order is placed.": {
        "verdict": "revise",
        "reasoning": "It would be correct, but every checkout would queue behind every other.",
        "corrections": [
            {
                "issue": "A table lock blocks orders for unrelated products.",
                "recommendation": "Guard only the row of the product that is bought.",
                "priority": "high",
            }
        ],
    },
    "Guard only the product's row, and test with two orders at once.": {
        "verdict": "approved",
        "reasoning": "The guard is as narrow as it can be, and the test shows the race.",
    },
}


@contextmanager
def sample_workspace(folder: Path) -> Iterator[Workspace]:
    """A new store in this folder. None of the user's settings can send anything elsewhere."""
    workspace = Workspace(
        cwd=folder,
        db=str(folder / "sample.db"),
        project=PROJECT,
        backend="caller",
        embeddings="off",
        enabled=True,
        min_confidence=0.5,
    )
    with closing(workspace):
        _Team(workspace).play()
        yield workspace


class Incident(Model):
    """One way to fail, with its analysis and its fix."""

    role: str
    goals: list[str] = []
    tried: str
    file: str = ""
    error: str
    why: str
    cause: RootCause
    lesson: str
    next: str
    diff: str = ""

    def findings(self, confidence: float) -> Findings:
        return Findings(
            why_it_failed=self.why,
            root_cause=self.cause,
            lesson=self.lesson,
            next_time_approach=self.next,
            confidence=confidence,
        )


class Snag(Model):
    """A command that fails in one conversation after another."""

    command: str
    error: str
    detours: list[str]
    way: str = ""


class Script(Model):
    weeks: list[str]
    smooth: list[tuple[str, str]]
    pending: list[tuple[str, str, str]]
    snags: list[Snag]
    incidents: list[Incident]


def _checked(role: str, duration_ms: int, error: str = "", failed: int = 0) -> Command:
    """A run of the role's check, as pytest would have printed it."""
    command, tests = CHECKS[role], 12 * len(role)
    counts = f"{failed} failed, {tests - failed} passed" if failed else f"{tests} passed"
    summary = f"===== {counts} in {duration_ms / 1000:.2f}s ====="
    output = f"===== FAILURES =====\nE   {error}\n{summary}" if failed else summary
    return _ran(command, output, int(failed > 0), duration_ms)


def _ran(line: str, output: str = "", exit_code: int = 0, duration_ms: int = 900) -> Command:
    return Command(
        line=line,
        folder=FOLDER,
        output=output,
        outcome=judge(line, output, exit_code),
        ended_at=now(),
        duration_ms=duration_ms,
        tree=KnownEdits(None),
    )


def _schedule(weeks: list[str]) -> Iterator[tuple[datetime, str]]:
    """Each task with its time. Weeks begin on Monday, as a trend's do."""
    end = now() - timedelta(hours=1)
    monday = end.replace(hour=0, minute=0, second=0) - timedelta(days=end.weekday())
    for number, week in enumerate(weeks, 1):
        start, words = monday - (len(weeks) - number) * WEEK, week.split()
        for position, word in enumerate(words, 1):
            yield start + min(WEEK, end - start) * position / (len(words) + 1), word


class _Team:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.store, self.project = workspace, workspace.store, workspace.project()
        self.script = Script.model_validate(tomllib.loads(SCRIPT.read_text("utf-8")))
        self.dice = Random(1)
        self.smooth = cycle(self.script.smooth)
        self.unmet, self.met = iter(self.script.incidents), list[Incident]()

    def play(self) -> None:
        snags = cycle(self.script.snags)
        for number, (moment, word) in enumerate(_schedule(self.script.weeks)):
            with dated(moment), self.store.transaction():
                self.work(word[0], int(word[1]))
                if number % TASKS_PER_CONVERSATION == 0:
                    self.converse(Agent(role="backend", conversation=str(number)), next(snags))
        for role, task, error in self.script.pending:
            with dated(now() - timedelta(hours=len(role))):
                generate(self.workspace, GenerateRequest(task=task, error=error, role=role))
        rule = pin(self.workspace, PinRequest(text="Run the linter before every push.")).lesson
        self.store.lessons.update(rule, said="lint before you push", said_again=2)
        self.begin_current_task(*self.script.incidents[-2:])
        best, *_ = survey(self.store, PROJECT, min_confidence=0.5)
        accept(self.workspace, AcceptRequest(id=best.id))
        survey(self.store, PROJECT, min_confidence=0.5)

    def work(self, kind: str, failures: int) -> None:
        if kind == "s":
            self.win(self.start(*next(self.smooth)), "Wrote the change, with a test for it.")
            return
        if kind == "n":
            self.met.append(incident := next(self.unmet))
        else:
            incident = self.met.pop(self.dice.randrange(len(self.met)))
        task = self.start(incident.role, incident.goals[kind == "r"])
        for tried in (incident.tried, *RETRIES)[:failures]:
            self.lose(task, incident, tried)
        if failures < MAX_ATTEMPTS:
            self.win(
                task,
                incident.next,
                Changes([incident.file], f"--- {incident.file}\n{incident.diff}"),
            )
        else:
            self.store.checks.delete(check.id for check in self.store.checks.all())

    def converse(self, agent: Agent, snag: Snag) -> None:
        store, project = self.store, replace(self.project, root=FOLDER)
        session = Session(self.workspace, agent, self.workspace, say=lambda *_: True)
        session.notice(ConversationStarted(folder=FOLDER))

        def run(command: Command) -> Recorded:
            overheard = replace(command, tree=KnownEdits(Changes([], "")), is_overheard=True)
            return record(store, project, agent, overheard)

        advice = for_failure(self.workspace, project, snag.error, snag.command)
        failure = run(_ran(snag.command, snag.error, 1)).failure
        assert failure
        ledger.write(store, project, agent, ledger.in_a_result(advice.lessons), failure)
        for line in () if advice.fixes else snag.detours:
            run(_ran(line))
        run(_ran(snag.way) if snag.way else _ran(snag.command, snag.error, 1))

    def begin_current_task(self, first: Incident, second: Incident) -> None:
        with dated(now() - timedelta(minutes=14)):
            task = self.start(first.role, first.goals[0])
        for minutes, (plan, judgement) in zip((13, 11), PLANS.items(), strict=True):
            asked = {"gate": "design", "plan": plan, "review": judgement, "role": task.role}
            with dated(now() - timedelta(minutes=minutes)):
                review(self.workspace, ReviewRequest.parse(asked | {"taskId": task.id}))
        for minutes, incident in ((7, first), (2, second)):
            with dated(now() - timedelta(minutes=minutes)):
                self.lose(task, incident, incident.tried)

    def start(self, role: str, goal: str) -> Task:
        request = StartRequest(
            task=goal,
            success_criteria="A new test shows it working, and no other test fails.",
            check=CHECKS[role],
            role=role,
            max_attempts=MAX_ATTEMPTS,
        )
        return add_task(self.workspace, self.project, FOLDER, request, Genome(), Intake())

    def lose(self, task: Task, incident: Incident, tried: str) -> None:
        dice = self.dice
        claim = Claim(tried=tried, analysis=incident.findings(dice.randrange(68, 96) / 100))
        run = _checked(task.role, dice.randrange(4000, 30_000), incident.error, dice.randint(1, 9))
        attempt = self.trial(task, claim).judge(run).attempt
        call = ModelCall(
            project=PROJECT,
            subject_id=str(attempt.failure_id),
            model="sample",
            input_tokens=dice.randrange(900, 2200),
            output_tokens=dice.randrange(300, 700),
        )
        self.store.model_calls.add(call)

    def win(self, task: Task, tried: str, edits: Changes | None = None) -> None:
        run = replace(
            _checked(task.role, self.dice.randrange(4000, 30_000)), tree=KnownEdits(edits)
        )
        self.trial(task, Claim(tried=tried)).judge(run)

    def trial(self, task: Task, claim: Claim) -> Trial:
        return Trial(Reflector(self.workspace, self.project, Intake(), Deadline()), task, claim)
