"""The search: it finds the lessons that apply to a query, and gives entries their vectors."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from reflexion.search import Filter, Found, SearchStatus
from reflexion.search.candidates import BY_TERMS, Candidates, condition
from reflexion.search.embeddings import Embedder, Encoder, unit
from reflexion.search.entries import Entry, Rarities, Rarity
from reflexion.search.features import compare_meanings, compare_terms
from reflexion.search.profiles import Query
from reflexion.search.ranking import Comparison, calibration, rank
from reflexion_store.errors import StoreError
from reflexion_store.index import Floats, Index

# Embedding is most of the cost of a query or a write, and it grows with each token.
STATEMENT_TOKENS, LESSON_TOKENS, TEXT_TOKENS = 32, 28, 128
EMBEDDING_BATCH = 16
WORKERS = 4
HELD_BACK = 3

Progress = Callable[[int, int], None]
RunAll = Callable[[Callable[[list[int]], Floats], list[list[int]]], Iterator[Floats]]


class Search:
    """Safe to share between threads, and to use beside other processes.

    `embeddings` is `off`, the name of a model on the Hugging Face hub, or a folder. Where a method
    takes `wait`, False uses the model only if it is loaded already, and True loads one that is on
    this machine. Nothing but `download` waits for the network.
    """

    def __init__(self, index: Index, embeddings: str) -> None:
        self._index = index
        self._rarity = Rarity(index)
        self._embedder = Embedder(embeddings)
        self._filling = threading.Lock()
        self._workers = ThreadPoolExecutor(min(WORKERS, os.cpu_count() or 1))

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
        vector = model and self._workers.submit(
            model.run, model.encode(statement, STATEMENT_TOKENS)
        )
        name = model.name if model else None
        where = condition(filter)
        candidates = Candidates(self._index, where, name, top_k)

        def by_signature() -> tuple[dict[int, str], list[Entry]]:
            same = self._index.with_signature(asked.signature, where, max(BY_TERMS, top_k))
            return same, candidates.load(list(same))

        def by_terms() -> tuple[Rarities, list[Entry]]:
            counts = self._rarity.current()
            return counts, candidates.by_terms(asked.terms, counts)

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
        return Comparison(asked, entries, features, same, counts, model is not None)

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
            return self._fill(model, self._workers.map, limit, progress)

    def embed(self, texts: Sequence[str]) -> Floats | None:
        """A unit vector for each text, or None without a model."""
        model = self._embedder.model(wait=True)
        return model.embed(texts, max_tokens=TEXT_TOKENS) if model else None

    def warm_up(self) -> None:
        """Return at once; load or download the model in the background, and fill in vectors."""
        self._embedder.start(then=self._get_ready)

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

    def _model(self, *, wait: bool) -> Encoder | None:
        """The model, if the index can take its vectors."""
        model = self._embedder.model(wait=wait)
        return model if model and not self._index_problem() else None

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
        self._fill(model, map, None, None)

    def _fill(
        self, model: Encoder, run_all: RunAll, limit: int | None, progress: Progress | None
    ) -> int:
        missing = self._index.without_vectors(model.name, limit)
        embedded = 0
        for start in range(0, len(missing), EMBEDDING_BATCH):
            if self._embedder.stopping.is_set():
                break
            batch = missing[start : start + EMBEDDING_BATCH]
            texts = self._index.texts(batch, model.name)
            statements = [
                model.encode(s or lesson, STATEMENT_TOKENS) for s, lesson in texts.values()
            ]
            lessons = [model.encode(lesson, LESSON_TOKENS) for _, lesson in texts.values()]
            halves = zip(run_all(model.run, statements), run_all(model.run, lessons), strict=True)
            # Halfway between the error and the lesson, so that a query like either one finds it.
            vectors = dict(zip(texts, (unit(a + b) for a, b in halves), strict=True))
            embedded += self._index.set_vectors(model.name, vectors)
            if progress:
                progress(start + len(batch), len(missing))
        return embedded
