"""Finds the content of private files in stored records, for `prune --redact` to take out."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from reflexion.service.sessions.bookmarks import was_learned
from reflexion.terminal.commands.private import IsPrivate, Passage, private_passages, without
from reflexion.terminal.worktree import names
from reflexion.terminal.worktree.git import root_of
from reflexion.terminal.worktree.privacy import Privacy, is_secret
from reflexion.text.regex import regex
from reflexion_store import Store
from reflexion_store.records import AcceptedLesson, Change, Failure, Fix, OpenFailure, Record, Run

_DIFF_OF_A_FILE = regex(r"(?m)(?:\n|^)--- ([^\n:]++)((?:\n(?!--- )[+-].*+)++)")


class PrivateFiles:
    """Finds private text. `note` every record first, since a fix has no folder of its own."""

    def __init__(self, store: Store) -> None:
        self._store, self._privacy = store, Privacy()
        self._folders: dict[str, Path] = {}
        """By the id of a run or its failure, and the latest of each project by its name."""
        self._passages: dict[str, set[Passage]] = defaultdict(set)
        self._named: dict[str, set[str]] = defaultdict(set)
        """The words in each project's errors, among which are the names of files."""

    def note(self, records: Iterable[Record]) -> None:
        for record in records:
            if isinstance(record, Run):
                for key in filter(None, (record.id, record.failure_id, record.project)):
                    self._folders[key] = Path(record.folder)
            if isinstance(record, Failure):
                self._named[record.project].update(re.findall(r"[\w.-]++", record.error))
            if isinstance(record, Run | Change):
                self._passages[record.project].update(self.written_by(record))

    def written_by(self, record: Record) -> list[Passage]:
        """What the record's command wrote into private files."""
        if not isinstance(record, Run | Change | OpenFailure | Failure) or not record.command:
            return []
        folder = self._folder(record)
        is_private = partial(self._privacy.is_private, folder) if folder else is_secret
        return private_passages(record.command, is_private)

    def removed_from(self, record: Record, text: str) -> str:
        """One text of the record, without the private files of its diff."""
        if isinstance(record, Fix | AcceptedLesson):
            text = without(self._passages[record.project], text)
        if not _DIFF_OF_A_FILE.search(text):
            return text
        is_private = self._privacy_test_for(record)
        kept = _DIFF_OF_A_FILE.sub(lambda each: "" if is_private(each[1]) else each[0], text)
        return text if kept == text else kept.lstrip("\n")

    def _may_be_private(self, project: str, path: str) -> bool:
        """With the checkout gone, a file is private unless it is a test or code in an error."""
        is_known = names.is_test(path) or path.rpartition("/")[2] in self._named[project]
        return is_secret(path) or not (is_known and names.is_code(path))

    def _privacy_test_for(self, record: Record) -> IsPrivate:
        """Tells which files of a record's diff are private. Only `learn` stored ignored ones."""
        folder = self._folder(record) if isinstance(record, Fix | AcceptedLesson) else None
        if folder and folder.is_dir():
            return partial(self._privacy.is_private, root_of(folder) or folder)
        if isinstance(record, Fix) and was_learned(self._store, record.conversations):
            return partial(self._may_be_private, record.project)
        return is_secret

    def _folder(self, record: Record) -> Path | None:
        match record:
            case Run(folder=folder) | OpenFailure(folder=folder) | Change(path=folder):
                return Path(folder)
            case Fix():
                return self._folders.get(record.run_id) or self._folders.get(record.failure_id)
        return self._folders.get(record.id) or self._folders.get(record.project)


def values_in_diffs(text: str) -> list[str]:
    """What secret files hold, according to the diffs in this text."""
    secret = (lines for path, lines in _DIFF_OF_A_FILE.findall(text) if is_secret(path))
    return [e for lines in secret for e in Passage((re.sub(r"\n.", "\n", lines),)).values if e]
