"""The search: words first, and meaning where words leave a doubt."""

import atexit
import os
import threading
import traceback
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from reflexion.search import Filter, Found, SearchStatus
from reflexion.search.candidates import BY_TERMS, RUNNERS_UP, Candidates, condition
from reflexion.search.embeddings import Embedder
from reflexion.search.entries import Entry, Rarity
from reflexion.search.features import Probe
from reflexion.search.profiles import Query
from reflexion.search.ranking import THRESHOLD, Comparison, Ranking, fitted
from reflexion_store.errors import StoreError
from reflexion_store.index import Index

if TYPE_CHECKING:
    from reflexion.search.encoder import Encoder, Floats

EMBEDDING_BATCH = 16
WORKERS = 4
HELD_BACK = 3
VECTORS_WAIT_S = IDLE_S = 1
HEAD_START_S = 0.1
"""Embedding competes for the interpreter, so the answer to a write goes first."""
BEHIND = "Some lessons have no vector yet. `reflexion doctor` makes them all at once."


class Search:
    """Safe to share between threads, and to use beside other processes.

    `embeddings` is `off`, the name of a model on the Hugging Face hub, or a folder. Where a method
    takes `wait`, False uses the model only if it is loaded already, and True loads one that is on
    this machine. Nothing but `download` waits for the network. A `lasting` search, such as a
    server's, downloads a missing model in the background.
    """

    def __init__(self, index: Index, embeddings: str, *, lasting: bool = False) -> None:
        self._index = index
        self._is_lasting = lasting
        self._rarity = Rarity(index)
        self._embedder = Embedder(embeddings)
        self._stopping, self._in_model = threading.Event(), threading.Lock()
        self._is_awaited = threading.Event()
        self._filling, self._upkeep = Chore(), Chore()

    def find(
        self,
        query: str,
        filter: Filter,
        *,
        top_k: int,
        min_relevance: float | None,
        wait: bool = True,
    ) -> Found:
        """`min_relevance` None is the tuned threshold, and 0 gives the nearest however far."""
        threshold = THRESHOLD if min_relevance is None else min_relevance
        candidates = Candidates(self._index, condition(filter), top_k)
        compared = self.by_words(Query(query), candidates, threshold)
        ranking, problem = Ranking(compared, fitted()), None
        if self._embedder.source and ranking.is_doubtful(threshold) and candidates.exist():
            if model := self._model(wait=wait):
                problem = BEHIND if wait and not self._has_caught_up(model) else None
                compared = self.by_meaning(compared, candidates, model)
                ranking = Ranking(compared, fitted())
            elif wait:
                problem = self._problem()
        ranked = ranking.hits(top_k + HELD_BACK)
        if problem and not compared.semantic:
            problem = f"Searched by keywords only. {problem}"
        return Found(
            hits=[hit for hit in ranked if hit.relevance >= threshold][:top_k],
            held_back=[hit for hit in ranked if hit.relevance < threshold][:HELD_BACK],
            semantic=compared.semantic,
            notes=[problem] if problem else [],
            threshold=threshold,
            is_outdated=any(each.entry.is_outdated for each in compared.candidates),
        )

    def by_words(self, query: Query, candidates: Candidates, threshold: float) -> Comparison:
        """The very error ends the search. Otherwise its rarest words find more.

        If even the first few of those are far below the threshold, the rest are not compared.
        """
        index, where, top_k = self._index, candidates.where, candidates.top_k

        def by_signature() -> tuple[dict[int, str], list[Entry]]:
            same = index.with_signature(query.signature, where, max(BY_TERMS, top_k))
            return same, candidates.load(list(same))

        (same, signed), marked, counts = index.db.together(
            by_signature, partial(candidates.by_marks, query), self._rarity.current
        )
        probe = Probe(query, counts)
        compared = Comparison(probe, []).including(signed + marked, same)
        if compared.has_the_very_error and threshold:
            return compared
        found = candidates.by_terms(probe)
        if not threshold and len({each.subject_id for each in candidates.loaded.values()}) < top_k:
            found += candidates.load(index.some(where, top_k))
        if found[RUNNERS_UP:] and not query.is_prose:
            compared = compared.including(found[:RUNNERS_UP], same)
            if Ranking(compared, fitted()).is_hopeless(threshold):
                return compared
        return compared.including(found, same)

    def by_meaning(
        self, worded: Comparison, candidates: Candidates, model: "Encoder"
    ) -> Comparison:
        """With the entries that are nearest in meaning, and that measure for all of them."""
        if not model.can_read(statement := worded.query.reading.statement):
            return worded
        vector = model.of_query(statement)
        found = worded.including(candidates.by_vector(model.name, vector), {}).candidates
        stored = self._index.vectors([e.entry.number for e in found], model.name) if found else {}
        meanings = model.similarities(vector, stored)
        measured = [
            each._replace(features=each.features | {"meaning": meanings[each.entry.number]})
            if each.entry.number in meanings
            else each
            for each in found
        ]
        return Comparison(worded.probe, measured)

    def embed(self, texts: Sequence[str]) -> "Floats | None":
        """A unit vector for each text, or None without a model."""
        model = self._at_hand(wait=True)
        return model.embed(texts) if model else None

    def embed_missing(self) -> int:
        """Make every vector that is missing, on several cores, and count them."""
        from concurrent.futures import ThreadPoolExecutor

        if not (model := self._model(wait=True)):
            return 0
        with ThreadPoolExecutor(min(WORKERS, os.cpu_count() or 1)) as workers:
            return self._fill(model, lambda texts: list(workers.map(model.of_entry, texts)))

    def embed_later(self, *, load: bool = True) -> None:
        """Make them in the background. Without `load`, only if the model is loaded already."""
        if self._embedder.source and (load or self._embedder.model(wait=False)):
            # An interpreter that ends while a thread is inside onnxruntime aborts.
            atexit.unregister(self.close)
            atexit.register(self.close)
            self._filling.start(self._fill_in_background)

    def keep_up(self, step: Callable[[], float | None], *, after_s: float) -> None:
        """Return at once, and repeat a step in the background.

        It returns how many seconds to pause before the next, or None when it is done.
        """

        def repeat() -> None:
            pause_s = after_s or step()
            while pause_s and not self._stopping.wait(pause_s):
                pause_s = step()

        if not self._stopping.is_set():
            self._upkeep.start(repeat)

    def download(self) -> None:
        """Return once the model is ready, or raise a `ReflexionError` that says what to do."""
        self._embedder.download()
        if problem := self._index_problem():
            raise StoreError(problem)

    def status(self) -> SearchStatus:
        model = self._embedder.model(wait=True)
        counts = self._index.count_by_model()
        documents = sum(counts.values())
        vectors = counts.get(model.name, 0) if model else 0
        return SearchStatus(
            model=self._embedder.source,
            ready=model is not None,
            problem=self._problem(),
            documents=documents,
            vectors=vectors,
            other_vectors=documents - vectors - counts.get("", 0),
        )

    def close(self) -> None:
        """Stop the background work. Call it before closing the database."""
        self._stopping.set()
        self._is_awaited.set()
        with self._in_model:
            atexit.unregister(self.close)
        self._filling.wait(VECTORS_WAIT_S)  # A locked store is not worth waiting for.
        self._upkeep.wait(None)

    def _model(self, *, wait: bool) -> "Encoder | None":
        """The model, if the index can take its vectors."""
        model = self._at_hand(wait=wait)
        return model if model and not self._index_problem() else None

    def _at_hand(self, *, wait: bool) -> "Encoder | None":
        model = self._embedder.model(wait=wait)
        if wait and not model and self._is_lasting:
            self._embedder.download_later(then=self.embed_later)
        return model

    def _problem(self) -> str | None:
        return self._embedder.problem or self._index_problem()

    def _index_problem(self) -> str | None:
        return self._index.finder.vector_problem() if self._embedder.source else None

    def _has_caught_up(self, model: "Encoder") -> bool:
        """Give the vectors that are missing a moment to be made."""
        if not self._index.without_vectors(model.name, 1):
            return True
        self._is_awaited.set()
        self.embed_later()
        is_done = self._filling.wait(VECTORS_WAIT_S)
        self._is_awaited.clear()
        return is_done

    def _fill_in_background(self) -> None:
        """On this thread alone, which leaves the other cores to queries."""
        self._is_awaited.wait(HEAD_START_S)
        with self._in_model:
            if self._stopping.is_set() or not (model := self._model(wait=True)):
                return

        def embed(texts: Sequence[tuple[str, str]]) -> list[list[float]]:
            with self._in_model:
                return [model.of_entry(each) for each in texts if not self._stopping.is_set()]

        self._fill(model, embed)

    def _fill(
        self, model: "Encoder", embed: Callable[[list[tuple[str, str]]], list[list[float]]]
    ) -> int:
        """Newest first. Each batch is committed as it is done, so an interruption loses little."""
        missing, embedded = self._index.without_vectors(model.name, None), 0
        for start in range(0, len(missing), EMBEDDING_BATCH):
            if self._stopping.is_set():
                break
            texts = self._index.texts(missing[start : start + EMBEDDING_BATCH], model.name)
            if vectors := dict(zip(texts, embed(list(texts.values())), strict=False)):
                embedded += self._index.set_vectors(model.name, vectors)
        return embedded


class Chore:
    """Background work, one run at a time. Those who ask during a run share the next one."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._next: Callable[[], object] | None = None
        self._is_running = self._has_thread = False

    def start(self, work: Callable[[], object]) -> None:
        with self._changed:
            self._next = work
            self._changed.notify_all()
            if not self._has_thread:
                threading.Thread(target=self._run, daemon=True).start()
                self._has_thread = True

    def wait(self, timeout_s: float | None) -> bool:
        """Whether all that was asked for is done."""
        with self._changed:
            return self._changed.wait_for(lambda: not (self._next or self._is_running), timeout_s)

    def _run(self) -> None:
        while work := self._take():
            try:
                work()
            except StoreError:
                pass  # Whoever next has cause will try again.
            except Exception:  # noqa: BLE001 (the thread must live to take the next run)
                traceback.print_exc()

    def _take(self) -> Callable[[], object] | None:
        """The thread stays a while for more work, since starting one would delay each write."""
        with self._changed:
            self._is_running = False
            self._changed.notify_all()
            work, self._next = self._changed.wait_for(lambda: self._next, IDLE_S), None
            self._is_running = self._has_thread = work is not None
            return work
