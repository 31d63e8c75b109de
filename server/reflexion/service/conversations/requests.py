"""When to ask an agent for a reflection: just after a fix, and seldom, since it costs a turn."""

import re
from datetime import timedelta
from pathlib import Path

from reflexion import terminal
from reflexion.service.conversations.conversation import Conversation, Kind, is_repository
from reflexion.service.evidence import Resolution
from reflexion.terminal import SignalType
from reflexion_store.records import Failure, Run, State, now
from reflexion_store.search import is_generic

MAX_REQUESTS = 3
JUST_BEFORE = timedelta(minutes=15)


def note_if_test_is_new(conversation: Conversation, run: Run, failure: Failure) -> None:
    """A test that was written to fail first teaches nothing by failing."""
    is_test = any(signal["type"] == SignalType.TEST_FAIL for signal in run.signals)
    if not (is_test or re.search("test|spec", run.command)):
        return
    since, folder = now() - JUST_BEFORE, Path(run.folder)
    runs = conversation.store.runs.all(
        project=run.project, folder=run.folder, command=run.command, since=since
    )
    since = max((each.created_at for each in runs if not each.failure_id), default=since)
    # Outside a repository, a file that was just unpacked would pass for one that was just edited.
    if conversation.memos(Kind.TEST_EDITED, since=since) or (
        any(map(is_repository, (folder, *folder.parents)))
        and terminal.recently_changed_tests(folder, (now() - since).total_seconds())
    ):
        conversation.remember(Kind.NEW_TEST, failure.id)


def worth_a_request(conversation: Conversation, resolution: Resolution) -> Failure | None:
    """The failure that was fixed, if the memory has no lesson for it and could recall one."""
    store = conversation.store
    failure = store.failures.get(resolution.failure_id)
    if not failure or not resolution.fix or is_generic(failure.signature):
        return None
    known = store.reflections.of_signature(failure.project, failure.signature, 20)
    if (
        any(each.state in (State.UNVERIFIED, State.VERIFIED) for each in known)
        or terminal.only_looks(failure.command or "")
        or conversation.memos(Kind.NEW_TEST, failure.id)
    ):
        return None
    return failure


def claim_request(conversation: Conversation, failure: Failure) -> bool:
    """Whether the agent may still be asked about this error. If so, that is now used up."""
    asked = [memo.subject for memo in conversation.memos(Kind.ASKED)]
    if len(asked) >= MAX_REQUESTS or failure.signature in asked:
        return False
    conversation.remember(Kind.ASKED, failure.signature)
    return True
