"""How many entries hold each term.

Ranking needs this for thousands of terms a query, which is too many to look up. So the counts are
one array, indexed by a term's hash. The database holds it as of some entry, and a process adds the
few entries that came later.
"""

import math
import secrets
import threading
import zlib
from collections.abc import Iterable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from reflexion_store.database import Database, Row
from reflexion_store.search.index import Floats, Hashes
from reflexion_store.search.profiles import unpack

SLOTS = 2**19
SAVE_EVERY = 256
# A store of one entry knows nothing of rarity. These imagined entries keep its weights near even.
PRIOR_ENTRIES = 20
# Below 1, because a word of one entry is more often an accident than a clue.
IDF_POWER = 0.7


class Rarities:
    def __init__(self, revision: str, last_number: int, entries: int, counts: bytes) -> None:
        self.revision = revision
        self.last_number = last_number
        self.entries = entries
        self._counts = (
            np.frombuffer(bytearray(zlib.decompress(counts)), "<i4")
            if counts
            else np.zeros(SLOTS, "<i4")
        )

    def of(self, hashes: Hashes) -> NDArray[np.int32]:
        """The number of entries that hold each term; more, where terms share a slot."""
        return self._counts[hashes % SLOTS]

    def idf(self, hashes: Hashes) -> Floats:
        """From near 0 for a term that every entry has, to 1 for one that none has."""
        total = np.float32(math.log(self.entries + PRIOR_ENTRIES))
        share = np.log1p(self.of(hashes), dtype=np.float32) / total
        return (np.maximum(1 - share, 0.01) ** IDF_POWER).astype(np.float32, copy=False)

    def count(self, hashes: Hashes, change: int) -> None:
        self._counts[hashes % SLOTS] += change
        self.entries += change

    def packed(self) -> bytes:
        return zlib.compress(self._counts.tobytes(), level=1)


class Rarity:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._counts: Rarities | None = None
        self._lock = threading.Lock()

    def current(self) -> Rarities:
        with self._lock:
            known = self._counts
            [saved], later = self._db.together(
                partial(self._db.rows, "SELECT revision FROM search_rarity"),
                lambda: self._later(known) if known else None,
            )
            if known is None or known.revision != saved["revision"]:
                known, later = self._saved(), None
            self._counts = self._caught_up(known, later)
            return known

    def save_if_behind(self, last_number: int) -> None:
        [saved] = self._db.rows("SELECT last_number FROM search_rarity")
        if last_number - saved["last_number"] >= SAVE_EVERY:
            self.save()

    def save(self, *, without: Iterable[Hashes] = ()) -> None:
        """Bring the stored counts up to date, less the entries that are about to be removed."""
        counts = self._caught_up(self._saved())
        for hashes in without:
            counts.count(hashes, -1)
        self._db.execute(
            "UPDATE search_rarity SET revision = ?, last_number = ?, entries = ?, counts = ?",
            (secrets.token_hex(8), counts.last_number, counts.entries, counts.packed()),
        )

    def _saved(self) -> Rarities:
        [row] = self._db.rows("SELECT revision, last_number, entries, counts FROM search_rarity")
        return Rarities(**row)

    def _caught_up(self, counts: Rarities, later: list[Row] | None = None) -> Rarities:
        rows = self._later(counts) if later is None else later
        while rows:
            for row in rows:
                counts.count(unpack(row["terms"])["hash"], +1)
            counts.last_number = rows[-1]["number"]
            rows = self._later(counts) if len(rows) == SAVE_EVERY else []
        return counts

    def _later(self, counts: Rarities) -> list[Row]:
        return self._db.rows(
            "SELECT number, terms FROM search_profiles WHERE number > ? ORDER BY number LIMIT ?",
            (counts.last_number, SAVE_EVERY),
        )
