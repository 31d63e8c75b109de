"""When to ask an agent for a reflection: just after a fix, and seldom, since it costs a turn."""

import re
from datetime import timedelta
from pathlib import Path

from reflexion import terminal
from reflexion.service.conversations.conversation import Conversation, Kind, is_repository
from reflexion.service.evidence.watch import Resolution
from reflexion.terminal import SignalType
from reflexion.terminal.worktree.names import is_test
from reflexion_store.records import Failure, Fix, Run, State, now
from reflexion_store.search import is_generic

MAX_ASKS = 3
JUST_BEFORE = timedelta(minutes=15)


def worth_asking_about(
    conversation: Conversation, run: Run, resolution: Resolution
) -> Failure | None:
    """The failure that was fixed, if the memory has no lesson for it and could recall one."""
    store = conversation.store
    failure = store.failures.get(resolution.failure_id)
    if not failure or not resolution.fix or is_generic(failure.signature):
        return None
    known = store.reflections.of_signature(failure.project, failure.signature, 20)
    if (
        any(each.state in (State.UNVERIFIED, State.VERIFIED) for each in known)
        or terminal.only_looks(failure.command or "")
        or _test_was_new(conversation, run, failure, resolution.fix)
    ):
        return None
    return failure


def claim_ask(conversation: Conversation, failure: Failure) -> bool:
    """Whether the agent may still be asked about this error. If so, that is now used up."""
    asked = [memo.subject for memo in conversation.memos(Kind.ASKED)]
    if len(asked) >= MAX_ASKS or failure.signature in asked:
        return False
    conversation.remember(Kind.ASKED, failure.signature)
    return True


def _test_was_new(conversation: Conversation, run: Run, failure: Failure, fix: Fix) -> bool:
    """A test that was written to fail first teaches nothing by failing."""
    ran_tests = any(signal["type"] == SignalType.TEST_PASS for signal in run.signals)
    if not (ran_tests or re.search("test|spec", run.command)):
        return False
    failed_at, folder = failure.created_at, Path(run.folder)
    since = failed_at - JUST_BEFORE
    runs = conversation.store.runs.all(
        project=run.project, folder=run.folder, command=run.command, since=since
    )
    passes = (each.created_at for each in runs if not each.failure_id)
    since = max((moment for moment in passes if moment < failed_at), default=since)
    edits = conversation.memos(Kind.TEST_EDITED, since=since)
    if any(edit.created_at < failed_at for edit in edits):
        return True
    # Files' times show the edits that no hook saw, but only git tells an edit from an unpacking.
    return (
        any(map(is_repository, (folder, *folder.parents)))
        and not any(map(is_test, fix.files))
        and terminal.recently_changed_tests(folder, (now() - since).total_seconds())
    )
