"""A store with a past: lessons, a fix, an accepted pattern, a task and a review."""

import json
from dataclasses import dataclass
from pathlib import Path

from tests.support.cli import cli, cli_json
from tests.support.samples import ERROR, TASK, analysis

COVERAGE = (
    "Test coverage raises code quality.",
    "Higher test coverage raised the quality of the code.",
    "Raising test coverage improves code quality.",
    "Code quality rises with good test coverage.",
)
CHECK = "test -f ready || { echo 'FileNotFoundError: ready is missing'; exit 1; }"


@dataclass(frozen=True)
class Past:
    plain: str
    verified: str
    members: list[str]
    lesson: str


def live_a_past(memory):
    plain = memory.generate(TASK, ERROR, analysis=analysis(), task_id="prices").reflection.id
    memory.generate("Reach the database", "ConnectionRefusedError: port 5432 is closed")
    verified = verify(memory)
    members, lesson = accept_coverage(memory)
    task = memory.start("Parse the feed", "It parses").task_id
    tried = {"reason": "UnicodeDecodeError in the feed", "analysis": analysis("Name the encoding.")}
    memory.evaluate(task, "Opened it as ASCII", success=False, **tried)
    memory.evaluate(task, "Opened it as UTF-8", success=True)
    correction = {"issue": "The scaler sees the test set", "recommendation": "Fit on train only."}
    memory.review("plan", "Scale, split", review={"verdict": "revise", "corrections": [correction]})
    return Past(plain, verified, members, lesson)


def verify(memory, lesson="Touch the marker before the check."):
    failure = memory.terminal_exec(CHECK).failure_id
    reflection = memory.generate(failure_id=failure, analysis=analysis(lesson)).reflection
    memory.terminal_exec("touch ready")
    memory.terminal_exec(CHECK)
    assert memory.show(reflection.id).reflection.state == "verified"
    return reflection.id


def accept_coverage(memory, **options):
    """The members' ids, and the lesson's."""
    members = [
        memory.generate(f"Task {i}", what_worked=t).reflection for i, t in enumerate(COVERAGE)
    ]
    patterns = memory.patterns(threshold=0).patterns
    pattern = next(each for each in patterns if members[0].id in each.reflection_ids)
    return [each.id for each in members], memory.accept(pattern.id, **options).lesson.id


def import_rows(*rows, flags=()):
    file = Path("rows.jsonl")
    file.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return cli_json("import", file, *flags)


def backup():
    return cli("export").stdout


def bytes_on_disk(store):
    return b"".join(file.read_bytes() for file in Path(store.db.location).parent.iterdir())
