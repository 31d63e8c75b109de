"""Over a real network, what counts is how often the server is waited for."""

from contextlib import closing
from functools import partial

import pytest

from reflexion.service.base.agent import Agent
from reflexion.service.base.workspace import Workspace
from reflexion.service.sessions.events import CommandEnded
from reflexion.service.sessions.session import Session
from reflexion_store import StoreError, open_store
from reflexion_store.records import ModelCall, now
from tests.support.hooks import CHECK
from tests.support.network import Proxy
from tests.support.samples import ERROR, LESSON, analysis
from tests.support.waiting import eventually

MISSING = "ModuleNotFoundError: No module named 'prices'"


@pytest.fixture
def proxy(url):
    with closing(Proxy(url)) as opened:
        yield opened


@pytest.fixture
def far(proxy):
    with closing(open_store(proxy.url)) as opened:
        opened.model_calls.count()
        yield opened


def call(model="m"):
    return ModelCall(project="p", subject_id="f_1", model=model)


def test_readers_share_their_round_trips_however_they_are_nested(far, proxy):
    far.model_calls.add(call("a"), call("b"), call("b"))
    count = far.model_calls.count
    before = proxy.round_trips

    results = far.together(
        lambda: (count(model="a"), count(model="b")),
        lambda: far.together(count, partial(count, model="c")),
        lambda: "no query",
    )

    assert results == [(1, 2), [3, 0], "no query"]
    assert proxy.round_trips - before == 2


def test_a_fault_of_one_reader_is_raised_and_the_next_read_succeeds(far):
    with pytest.raises(StoreError):
        far.together(far.model_calls.count, partial(far.db.rows, "SELECT * FROM no_such_table"))
    with pytest.raises(ZeroDivisionError):
        far.together(far.model_calls.count, lambda: 1 / 0)
    assert far.together(far.model_calls.count, far.model_calls.count) == [0, 0]


def test_small_writes_go_with_the_commit(far, proxy):
    before = proxy.round_trips
    with far.transaction():
        for _ in range(5):
            far.model_calls.add(call())
    assert proxy.round_trips - before == 2
    assert far.model_calls.count() == 5


def test_a_transaction_reads_its_own_writes_and_a_rollback_drops_them(far):
    def write():
        with far.transaction():
            far.model_calls.add(call())
            assert far.together(far.model_calls.count, far.model_calls.count) == [1, 1]
            far.model_calls.add(call())
            raise LookupError

    with pytest.raises(LookupError):
        write()
    far.model_calls.add(call("later"))
    assert [each.model for each in far.model_calls.all()] == ["later"]


@pytest.mark.parametrize(
    "text", ["it's", "a\\'; DROP TABLE model_calls; --", "?", "$1 %s %(a)s", "\\", "\n;\n", "é😀"]
)
def test_text_stays_text_in_a_shared_message(far, text):
    far.model_calls.add(call(text), call("other"))
    found, _ = far.together(partial(far.model_calls.all, model=text), far.model_calls.count)
    assert [each.model for each in found] == [text]


def test_only_a_server_beyond_a_slow_link_is_far(url):
    with closing(Proxy(url, 0.05)) as slow, closing(open_store(slow.url)) as store:
        assert store.db.is_far


def test_advice_takes_six_round_trips_at_most(proxy, project, memory):
    memory.generate(task="Check", error=ERROR, analysis=analysis())
    asked_at, told_after = [], []

    def say(text, notice):
        told_after.append(proxy.round_trips - asked_at[-1])
        return LESSON in text

    with closing(Workspace(db=proxy.url)) as workspace:
        for name in ("one", "two", "three"):
            failed = CommandEnded(line=CHECK, folder=project, at=now(), output=ERROR, exit_code=1)
            asked_at.append(proxy.round_trips)
            Session(workspace, Agent(role="agent", conversation=name), workspace, say).notice(
                failed
            )
    _, *connected = told_after
    assert len(connected) == 2
    assert max(connected) <= 6


def test_a_far_store_learns_a_fix_from_hooks_that_did_not_wait(url, start_server, project, store):
    def hook(event, command, **fields):
        about = {"session_id": "one", "cwd": str(project), "tool_input": {"command": command}}
        server.call("reflexion_hook", hook_event_name=event, tool_name="Bash", **about, **fields)

    with closing(Proxy(url, 0.03)) as slow:
        server = start_server(REFLEXION_DB=slow.url, REFLEXION_PLUGIN="1")
        server.call("reflexion_generate", task="Check", error=MISSING, analysis=analysis())
        hook("PostToolUseFailure", CHECK, error=f"Exit code 1\n{MISSING}")
        hook("PostToolUse", "pip install prices", tool_response={"stdout": ""})
        hook("PostToolUse", CHECK, tool_response={"stdout": ""})
        eventually(store.fixes.count)
    assert [fix.commands for fix in store.fixes.all()] == [["pip install prices"]]
