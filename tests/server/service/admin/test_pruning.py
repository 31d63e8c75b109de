import random
from datetime import timedelta
from pathlib import Path

import pytest

from reflexion_store.records import now
from tests.support.cli import cli, cli_json
from tests.support.histories import backup, import_rows, live_a_past
from tests.support.samples import ERROR, LESSON, analysis


def days_ago(days):
    return (now() - timedelta(days=days)).isoformat()


def bulky_rows(count):
    """A row a day, the newest first."""
    chance = random.Random(0)
    return [
        {
            "error": f"Error in step {day}",
            "code": chance.randbytes(2400).hex(" ", 24)[:4900],
            "lesson": f"Mind step {day}.",
            "timestamp": days_ago(day),
        }
        for day in range(count)
    ]


def test_verified_reflections_and_accepted_lessons_stay_with_their_evidence(memory, store):
    past = live_a_past(memory)
    story = memory.show(past.verified)
    cli("prune", "--older-than", "0")
    proven = {each.id for each in store.reflections.all(state="verified")}
    assert {each.id for each in store.reflections.all()} == {*proven, *past.members}
    assert memory.show(past.verified) == story
    assert len(memory.show(past.lesson).members) == len(past.members)
    assert store.runs.get(story.fixes[0].run_id)
    assert (memory.stats().pending_failures, store.tasks.count(), store.reviews.count()) == (
        0,
        0,
        0,
    )


def test_a_lesson_that_was_drawn_again_lately_loses_only_its_old_failures(memory):
    import_rows(
        {"error": "OSError: ancient", "timestamp": days_ago(200), **analysis()},
        {"error": ERROR, "timestamp": days_ago(2), **analysis()},
        {"error": "TypeError: old", "lesson": "Old news.", "timestamp": days_ago(100)},
    )
    removed = cli_json("prune", "--older-than", "3mo")["removed"]
    assert removed == {"reflections": 1, "occurrences": 2, "failures": 2}
    assert [(each.lesson, each.occurrences) for each in memory.list().reflections] == [(LESSON, 1)]
    assert memory.query(ERROR).applicable_lessons == [LESSON]


@pytest.mark.sqlite
def test_a_size_is_reached_from_the_oldest_and_a_dry_run_foretells_it(store):
    import_rows(*bulky_rows(150))
    before, file = backup(), Path(store.db.location).read_bytes()
    rehearsed = cli_json("prune", "--max-size", "900KB", "--dry-run")
    assert (backup(), Path(store.db.location).read_bytes()) == (before, file)

    pruned = cli_json("prune", "--max-size", "900KB")
    assert pruned["removed"] == rehearsed["removed"]
    assert 600_000 < pruned["bytesAfter"] == store.db.size_bytes() <= 900_000
    left = {each.lesson for each in store.reflections.all()}
    assert left == {f"Mind step {day}." for day in range(150 - pruned["removed"]["reflections"])}


def test_a_size_that_cannot_be_reached_is_said_so(memory):
    past = live_a_past(memory)
    assert "what is left is verified" in cli_json("prune", "--max-size", "1KB")["notes"][0]
    assert memory.show(past.verified).reflection


def test_with_no_limit_only_expired_records_go(memory, store):
    import_rows({"lesson": "Old news.", "timestamp": days_ago(900)})
    memory.terminal_exec("echo 'Error: lost'; exit 1")
    for table in (store.runs, store.failures):
        table.update(table.all()[0], created_at=now() - timedelta(days=31))
    pruned = cli_json("prune")
    assert (pruned["expired"], pruned["removed"], store.reflections.count()) == (2, {}, 1)


def test_a_named_project_is_pruned_alone(store):
    import_rows({"lesson": "A", "project": "shop"}, {"lesson": "B", "project": "api"})
    cli("prune", "--older-than", "0", "--project", "shop")
    assert [each.project for each in store.reflections.all()] == ["api"]


# 38,000 lines are 2 MB. Of any log past the cap as much is kept, so the long run can use less.
@pytest.mark.parametrize(
    ("times", "lines"), [(2, 38_000), pytest.param(500, 400, marks=pytest.mark.slow)]
)
def test_huge_logs_do_not_fill_the_disk_and_pruning_shrinks_the_file(memory, store, times, lines):
    noise = "".join(f"[{n:06}] compiling module_{n}.c with flags -O2 -Wall\n" for n in range(lines))
    for number in range(times):
        error = f"{noise}error: undefined symbol name_{number}"
        generated = memory.generate("Build", error, analysis=analysis(f"Link library {number}."))
    [failure] = memory.show(generated.failure_id).failures
    assert len(failure.error) <= 8000
    assert "omitted" in failure.error
    assert failure.error.endswith(f"name_{times - 1}")
    assert store.db.size_bytes() < 50e6

    compacted = cli_json("prune")["bytesAfter"]
    assert cli_json("prune", "--older-than", "0")["bytesAfter"] < compacted - times * 5000
