"""The search: it finds the lessons that apply to a query, and gives entries their vectors."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from itertools import chain

from reflexion.search import Filter, Found, SearchStatus
from reflexion.search.candidates import BY_TERMS, Candidates, condition
from reflexion.search.embeddings import Embedder, Encoder, unit
from reflexion.search.entries import Entry, Rarities, Rarity
from reflexion.search.features import compare_meanings, compare_terms
from reflexion.search.profiles import Query
from reflexion.search.ranking import Comparison, calibration, rank
from reflexion.text.errors import plain
from reflexion_store.errors import StoreError
from reflexion_store.index import Floats, Index

# Embedding is most of the cost of a query or a write, and it grows with each token.
STATEMENT_TOKENS, LESSON_TOKENS, TEXT_TOKENS = 32, 28, 128
EMBEDDING_BATCH = 16
WORKERS = 4
RECENT_TEXTS = 32
HELD_BACK = 3
HEAD_START_S = 0.3
"""Loading the model competes for the interpreter, so a caller that cannot wait goes first."""

Progress = Callable[[int, int], None]
Halves = dict[int, tuple[Future[Floats], Future[Floats]]]
"""The vectors of each entry's error and of its lesson."""
Begin = Callable[[Encoder, str, int], Future[Floats]]
"""Starts to embed so many tokens of a text."""


class Search:
    """Safe to share between threads, and to use beside other processes.

    `embeddings` is `off`, the name of a model on the Hugging Face hub, or a folder. Where a method
    takes `wait`, False uses the model only if it is loaded already, and True loads one that is on
    this machine. Nothing but `download` waits for the network. A `lasting` search, such as a
    server's, warms up when its model is first asked for.
    """

    def __init__(self, index: Index, embeddings: str, *, lasting: bool = False) -> None:
        self._index = index
        self._is_lasting = lasting
        self._rarity = Rarity(index)
        self._embedder = Embedder(embeddings)
        self._filling, self._upkeep = threading.Lock(), threading.Lock()
        self._workers = ThreadPoolExecutor(min(WORKERS, os.cpu_count() or 1))
        self._begin_once = lru_cache(RECENT_TEXTS)(self._begin)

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
        compared = self.compare(
            query, filter, top_k=top_k, wait=wait, any_will_do=min_relevance == 0
        )
        terms, semantic = calibration(semantic=False), calibration(semantic=True)
        ranked = rank(compared, terms, semantic, top_k + HELD_BACK)
        tuned = (semantic if compared.semantic else terms).threshold
        threshold = tuned if min_relevance is None else min_relevance
        problem = self._problem() if wait and not compared.semantic else None
        return Found(
            hits=[hit for hit in ranked if hit.relevance >= threshold][:top_k],
            held_back=[hit for hit in ranked if hit.relevance < threshold][:HELD_BACK],
            semantic=compared.semantic,
            notes=[f"Searched by keywords only. {problem}"] if problem else [],
            threshold=threshold,
            is_outdated=any(entry.is_outdated for entry in compared.entries),
        )

    def compare(
        self, query: str, filter: Filter, *, top_k: int, any_will_do: bool, wait: bool = True
    ) -> Comparison:
        """The candidates for a query and their features: what relevance is fitted on."""
        asked = Query(query)
        model, statement = self._model(wait=wait), asked.reading.statement
        if model and not model.can_read(statement):
            model = None
        # The model runs outside the interpreter's lock, so a spare core overlaps it with the rest.
        vector = model and self._begin_once(model, statement, STATEMENT_TOKENS)
        name = model.name if model else None
        where = condition(filter)
        candidates = Candidates(self._index, where, name, top_k)

        def by_signature() -> tuple[dict[int, str], list[Entry]]:
            same = self._index.with_signature(asked.signature, where, max(BY_TERMS, top_k))
            return same, candidates.load(list(same))

        def by_terms() -> tuple[Rarities, list[Entry]]:
            counts = self._rarity.current()
            return counts, candidates.by_terms(asked, counts)

        (same, signed), (counts, worded), meant = self._index.db.together(
            by_signature,
            by_terms,
            lambda: candidates.by_vector(model.name, vector.result()) if model and vector else [],
        )
        found = signed + worded + meant
        if any_will_do and len({entry.subject_id for entry in found}) < top_k:
            found += candidates.load(self._index.some(where, top_k))
        entries = [entry for _, entry in sorted({-e.number: e for e in found}.items())]

        features = compare_terms(asked, entries, counts) if entries else {}
        if model and vector and entries:
            features |= compare_meanings(vector.result(), entries, model)
        holders = counts.of(asked.terms["hash"])
        return Comparison(asked, entries, features, same, holders, model is not None)

    def embed_missing(
        self, *, wait: bool = True, limit: int | None = None, progress: Progress | None = None
    ) -> int:
        """Give this model's vectors to the entries that lack them, newest first, and count them.

        Each batch is committed as it is done, so an interruption loses little.
        """
        model = self._model(wait=wait)
        if model is None:
            return 0
        with self._filling:  # Writes that overlap would otherwise all embed the same few entries.
            return self._fill(model, self._begin_once, limit, progress)

    def embed_beside(self, work: Callable[[], object], limit: int) -> int:
        """Do the work while the other cores embed entries that lack vectors, and count those."""
        if (model := self._model(wait=True)) is None:
            work()
            return 0
        begun = self._halves(model, self._index.without_vectors(model.name, limit), self._begin)
        try:
            work()
            return self._keep(model, begun)
        finally:
            for half in chain.from_iterable(begun.values()):
                half.cancel()

    def expect(self, *, error: str = "", lesson: str = "") -> None:
        """These are about to be looked up or indexed, so a spare core begins on their vector."""
        if model := self._embedder.model(wait=False):
            if error and (statement := Query(error).reading.statement):
                self._begin_once(model, statement, STATEMENT_TOKENS)
            if lesson:
                self._begin_once(model, plain(lesson), LESSON_TOKENS)

    def embed(self, texts: Sequence[str]) -> Floats | None:
        """A unit vector for each text, or None without a model."""
        model = self._at_hand(wait=True)
        return model.embed(texts, max_tokens=TEXT_TOKENS) if model else None

    def warm_up(self, *, after_s: float = 0) -> None:
        """Return at once; load or download the model in the background, and fill in vectors."""
        self._embedder.start(then=self._get_ready, after_s=after_s)

    def keep_up(self, step: Callable[[], float | None], *, after_s: float) -> None:
        """Return at once, and unless that is under way, repeat a step in the background.

        It returns how many seconds to pause before the next, or None when it is done.
        """

        def repeat() -> None:
            try:
                with suppress(StoreError):  # The next search that has cause will try again.
                    pause_s = after_s or step()
                    while pause_s and not self._embedder.stopping.wait(pause_s):
                        pause_s = step()
            finally:
                self._upkeep.release()

        if not self._embedder.stopping.is_set() and self._upkeep.acquire(blocking=False):
            threading.Thread(target=repeat, name="upkeep", daemon=True).start()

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
        self._embedder.stop()
        with self._upkeep:
            pass

    def _model(self, *, wait: bool) -> Encoder | None:
        """The model, if the index can take its vectors."""
        model = self._at_hand(wait=wait)
        return model if model and not self._index_problem() else None

    def _at_hand(self, *, wait: bool) -> Encoder | None:
        model = self._embedder.model(wait=wait)
        is_wanted = self._is_lasting and self._embedder.source
        # A hook has no use for a model until there is something to compare with.
        if is_wanted and (wait or model or self._index.last_number()):
            self.warm_up(after_s=0 if wait else HEAD_START_S)
        return model

    def _problem(self) -> str | None:
        return self._embedder.problem or self._index_problem()

    def _index_problem(self) -> str | None:
        return self._index.finder.vector_problem() if self._embedder.source else None

    def _get_ready(self, model: Encoder) -> None:
        if self._index_problem():
            return
        # These read into memory what the first query would otherwise wait for.
        self._rarity.current()
        self._index.finder.by_vector(
            model.name, model.run(model.encode("", 2)), condition(Filter()), 1
        )
        # On this thread alone, which leaves the workers and the other cores to queries.
        self._fill(model, _on_this_thread, None, None)

    def _fill(
        self, model: Encoder, begin: Begin, limit: int | None, progress: Progress | None
    ) -> int:
        missing = self._index.without_vectors(model.name, limit)
        embedded = 0
        for start in range(0, len(missing), EMBEDDING_BATCH):
            if self._embedder.stopping.is_set():
                break
            batch = missing[start : start + EMBEDDING_BATCH]
            embedded += self._keep(model, self._halves(model, batch, begin))
            if progress:
                progress(start + len(batch), len(missing))
        return embedded

    def _begin(self, model: Encoder, text: str, max_tokens: int) -> Future[Floats]:
        return self._workers.submit(model.run, model.encode(text, max_tokens))

    def _halves(self, model: Encoder, numbers: list[int], begin: Begin) -> Halves:
        texts = self._index.texts(numbers, model.name) if numbers else {}
        return {
            number: (
                begin(model, statement or lesson, STATEMENT_TOKENS),
                begin(model, lesson, LESSON_TOKENS),
            )
            for number, (statement, lesson) in texts.items()
        }

    def _keep(self, model: Encoder, halves: Halves) -> int:
        # Halfway between the error and the lesson, so that a query like either one finds it.
        vectors = {number: unit(a.result() + b.result()) for number, (a, b) in halves.items()}
        return self._index.set_vectors(model.name, vectors) if vectors else 0


def _on_this_thread(model: Encoder, text: str, max_tokens: int) -> Future[Floats]:
    done = Future[Floats]()
    done.set_result(model.run(model.encode(text, max_tokens)))
    return done
