"""Documents as entries of the index, and how many entries hold each term.

Ranking needs those counts for thousands of terms a query, which is too many to look up. So they are
one array, indexed by a term's hash. The index holds it as of some entry, and a process adds the few
entries that came later.
"""

import math
import secrets
import threading
import zlib
from array import array
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import chain, compress, islice
from operator import or_
from typing import NamedTuple

from reflexion.search import Document
from reflexion.search.profiles import Field, Query, hashes_of, pack, profile, weights_of
from reflexion.search.terms import stems, term_hash
from reflexion.text.clean import clean
from reflexion.text.errors import plain
from reflexion.text.signature import is_generic, mask
from reflexion_store.database import Row
from reflexion_store.index import Hashes, Index

FORMAT = 4
"""Raise it when a document would get another entry than before. Older ones are then rewritten."""

BATCH = 500
TASKS_PER_ERROR = 8
"""How many entries one subject may have for one error, each for another task."""

SLOTS = 2**19
"""All terms share this many counters, so in a huge store a rare word comes to look common."""
SLOT_MASK = SLOTS - 1
SAVE_EVERY = 256
# A store of one entry knows nothing of rarity. These imagined entries keep its weights near even.
PRIOR_ENTRIES = 50
# Below 1, because a word of one entry is more often an accident than a clue.
IDF_POWER = 0.7

_COLUMNS = ("subject_id", "project", "role", "root_cause", "confidence", "state")


class Entry(NamedTuple):
    number: int
    subject_id: str
    document_id: str
    state: str
    error_key: int
    """Equal for errors that are stated in the same words; 0 where there is none."""
    format: int
    terms: bytes

    @property
    def is_outdated(self) -> bool:
        return self.format < FORMAT


class Digest(NamedTuple):
    """What the index keeps of a document's texts. Working it out needs no store."""

    error_key: int
    task_key: int
    profile: Row

    @classmethod
    def of(cls, *, error: str, lesson: str, task: str) -> "Digest":
        text = Query(error)
        reading, marks = text.reading, chain.from_iterable(text.marks.values())
        stated = " ".join([*reading.story[:1], *reading.message, *reading.frames[:1]])
        profiled = {
            "statement": reading.statement or plain(task),
            "lesson": plain(lesson),
            "terms": pack(profile(text, lesson=lesson, task=task), marks),
        }
        return cls(_key(stated), _key(task), profiled)


def add(index: Index, documents: Iterable[Document]) -> None:
    """Make them searchable by their terms, as part of the caller's transaction."""
    add_digested(index, ((each, digest_of(each)) for each in documents))


def add_digested(index: Index, documents: Iterable[tuple[Document, Digest]]) -> None:
    with index.db.transaction():
        last, remaining = index.last_number(), iter(documents)
        while batch := list(islice(remaining, BATCH)):
            added: dict[int, Hashes] = {}
            for document, digest in batch:
                if _add(index, document, digest, last + 1):
                    last += 1
                    added[last] = indexed(digest.profile["terms"])
            index.finder.add_terms(added)
        index.set_last_number(last)
        if last - index.rarity("last_number")["last_number"] >= SAVE_EVERY:
            _recount(index)


def remove(index: Index, subject_ids: Iterable[str]) -> None:
    with index.db.transaction():
        doomed = {n: terms for id_ in subject_ids for n, terms in index.terms_of(id_).items()}
        if doomed:
            _recount(index, without=doomed.values())
            index.remove(_by_number(doomed))


def rewrite(index: Index, outdated: list[Row], documents: Mapping[str, Document]) -> int:
    """Bring rows of `Index.outdated` to today's format, and count those that nobody else had.

    An entry keeps its number, and so its place in every search, and its vector unless its texts
    change. One without a document stays as it is.
    """
    fresh = {id_: digest_of(each) for id_, each in documents.items()}
    with index.db.transaction():
        claimed = [row for row in outdated if index.claim(row["number"], FORMAT)]
        rows = [row for row in claimed if row["document_id"] in fresh]
        if not rows:
            return len(claimed)
        old = {row["number"]: row["terms"] for row in rows}
        new = {row["number"]: fresh[row["document_id"]].profile["terms"] for row in rows}
        _recount(index, without=old.values(), more=new.values())
        index.finder.replace_terms(_by_number(old), _by_number(new))
        for row in rows:
            error_key, _, profiled = fresh[row["document_id"]]
            is_same = all(row[text] == profiled[text] for text in ("statement", "lesson"))
            entry: Row = {"error_key": error_key} | ({} if is_same else {"model": ""})
            index.rewrite(row["number"], entry, profiled)
    return len(claimed)


def digest_of(document: Document) -> Digest:
    return Digest.of(error=document.error, lesson=document.lesson, task=document.task)


def _add(index: Index, document: Document, digest: Digest, number: int) -> bool:
    """False if an existing entry stands for the document."""
    error_key, task_key, profiled = digest
    twin = _twin(index, document, error_key, task_key)
    if twin is None:
        entry = {name: getattr(document, name) for name in _COLUMNS} | {"format": FORMAT}
        entry |= {"document_id": document.id, "error_key": error_key, "task_key": task_key}
        index.add(number, entry, profiled)
    if document.signature and not is_generic(document.signature):
        index.sign(twin or number, document.signature, document.id)
    return twin is None


def _twin(index: Index, document: Document, error_key: int, task_key: int) -> int | None:
    rows = index.twins(document.subject_id, error_key, document.role, document.project)
    by_task: dict[int, int] = {row["task_key"]: row["number"] for row in rows}
    is_full = error_key and len(rows) >= TASKS_PER_ERROR
    return by_task.get(task_key, rows[-1]["number"] if is_full else None)


def indexed(terms: bytes) -> Hashes:
    """The terms that candidates are found by."""
    is_weighted = map(or_, weights_of(terms, Field.WHOLE), weights_of(terms, Field.KEY))
    return list(compress(hashes_of(terms), is_weighted))


def _by_number(terms: Mapping[int, bytes]) -> dict[int, Hashes]:
    return {number: indexed(each) for number, each in terms.items()}


def _key(text: str) -> int:
    return term_hash(" ".join(stems(mask(clean(text[:2000])))))


class Rarities:
    def __init__(self, revision: str, last_number: int, entries: int, counts: bytes) -> None:
        self.revision = revision
        self.last_number = last_number
        self.entries = entries
        self._idf = _Idf(entries)
        self._counts = array("i", zlib.decompress(counts) if counts else bytes(4 * SLOTS))

    def of(self, hashes: Iterable[int]) -> list[int]:
        """The number of entries that hold each term; more, where terms share a slot."""
        counts = self._counts
        return [counts[each & SLOT_MASK] for each in hashes]

    def idf(self, hashes: Iterable[int]) -> list[float]:
        """From near 0 for a term that every entry has, to 1 for one that none has."""
        counts, idf = self._counts, self._idf
        return [idf[counts[each & SLOT_MASK]] for each in hashes]

    def count(self, terms: bytes, change: int) -> None:
        counts = self._counts
        for slot in {each & SLOT_MASK for each in hashes_of(terms)}:
            counts[slot] += change
        self.entries += change
        self._idf = _Idf(self.entries)

    def packed(self) -> bytes:
        return zlib.compress(self._counts.tobytes(), level=1)


class _Idf(dict[int, float]):
    """By the number of entries that hold a term."""

    def __init__(self, entries: int) -> None:
        self._total = math.log(entries + PRIOR_ENTRIES)

    def __missing__(self, holders: int) -> float:
        share = math.log1p(max(holders, 0)) / self._total
        return self.setdefault(holders, math.pow(max(1 - share, 0.01), IDF_POWER))


class Rarity:
    """One process's copy of the counts."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._counts: Rarities | None = None
        self._lock = threading.Lock()

    def current(self) -> Rarities:
        index = self._index
        with self._lock:
            known = self._counts
            saved, later = index.db.together(
                partial(index.rarity, "revision"),
                lambda: index.terms_after(known.last_number, SAVE_EVERY) if known else None,
            )
            if known is None or known.revision != saved["revision"]:
                known, later = _saved(index), None
            self._counts = _caught_up(index, known, later)
            return known


def _recount(index: Index, *, without: Iterable[bytes] = (), more: Iterable[bytes] = ()) -> None:
    """Bring the stored counts up to date, with the changes that are about to be made."""
    counts = _caught_up(index, _saved(index))
    for terms in without:
        counts.count(terms, -1)
    for terms in more:
        counts.count(terms, +1)
    index.set_rarity(secrets.token_hex(8), counts.last_number, counts.entries, counts.packed())


def _saved(index: Index) -> Rarities:
    return Rarities(**index.rarity("revision", "last_number", "entries", "counts"))


def _caught_up(index: Index, counts: Rarities, later: list[Row] | None = None) -> Rarities:
    rows = index.terms_after(counts.last_number, SAVE_EVERY) if later is None else later
    while rows:
        for row in rows:
            counts.count(row["terms"], +1)
        counts.last_number = rows[-1]["number"]
        rows = index.terms_after(counts.last_number, SAVE_EVERY) if len(rows) == SAVE_EVERY else []
    return counts
