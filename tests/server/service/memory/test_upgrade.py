"""A store whose signatures and causes an earlier release worked out by other rules."""

from reflexion import Reflexion
from reflexion.service.memory import upgrade
from reflexion.service.memory.fixes import fixes_for
from reflexion_store.records import Failure, Fix, FixKind

ERROR = "mise ERROR no task lint:all found"
LOG = f"2031-04-05T06:07:08.1234567Z Linting\n2031-04-05T06:07:09.1234567Z {ERROR}"


def add_old_fix(store):
    same = {"project": "shop", "signature": "0123456789abcdef"}
    failure = Failure(role="agent", cycle=1, task="Lint", error=LOG, **same)
    store.failures.add(failure)
    named = dict.fromkeys(("cause", "family"), "signature: 0123456789abcdef")
    same |= {"failure_id": failure.id, "run_id": "", "commands": ["mise install"]}
    store.fixes.add(Fix(kind=FixKind.SETUP, **same, **named))


def test_a_fix_gets_the_cause_that_its_failure_has_today(store, monkeypatch):
    monkeypatch.setattr(upgrade, "AT_ONCE", 2)
    for _ in range(3):
        add_old_fix(store)
    assert [upgrade.reread_some(store) for _ in range(2)] == [True, False]
    assert not upgrade.awaits_rereading(store)
    assert {fix.cause for fix in store.fixes.all()} == {"script: lint:all"}
    assert {failure.error for failure in store.failures.all()} == {LOG}
    assert fixes_for(store, "shop", ERROR, None)


def test_an_imported_fix_does_too(memory, store, tmp_path):
    add_old_fix(store)
    memory.export_file(tmp_path / "old.jsonl", project="")
    with Reflexion(db=str(tmp_path / "new.db"), project="shop") as other:
        other.import_file(tmp_path / "old.jsonl")
        assert [fix.cause for fix in other.list().fixes] == ["script: lint:all"]


def test_a_failure_that_comes_back_is_known_as_a_repeat(memory, store):
    first = memory.generate("Lint", LOG, analysis={"lesson": "The task is named lint."})
    store.failures.update(store.failures.get(first.failure_id), signature="0123456789abcdef")
    store.memos.delete([upgrade.PROGRESS])
    again = memory.generate("Lint again", f"Linting\n{ERROR}")
    assert store.failures.get(again.failure_id).repeated
