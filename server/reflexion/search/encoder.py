"""Running the embedding model. Nothing else in the search needs numpy."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from reflexion_store.index import Vector

Floats = NDArray[np.float32]

# The model's time grows with each token, and more of them found no more.
STATEMENT_TOKENS, LESSON_TOKENS, TEXT_TOKENS = 32, 28, 128
# Some models call unrelated sentences 0.1 alike, and others 0.8. These show which kind one is.
UNRELATED = (
    "connection refused by the server",
    "missing semicolon in a statement",
    "the button has the wrong colour",
    "review small changes first",
    "disk is full",
)
# A vocabulary this small spells other scripts letter by letter, and finds them all alike.
ENGLISH_VOCABULARY = 60_000


class Encoder:
    """Safe to share between threads."""

    def __init__(self, source: str, tokenizer: Path, weights: Path) -> None:
        onnxruntime.disable_telemetry_events()  # For builds that do not read the variable.
        options = onnxruntime.SessionOptions()
        # Texts are a few dozen tokens: more threads would spend longer meeting than working.
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        with weights.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        self._tokenizer = Tokenizer.from_file(str(tokenizer)).compile()
        self._session = onnxruntime.InferenceSession(
            weights, options, providers=["CPUExecutionProvider"]
        )
        self._inputs = [wanted.name for wanted in self._session.get_inputs()]
        probes = self.embed(UNRELATED, max_tokens=16)
        self.name = f"{Path(source).name}@{digest[:8]}"
        """What its vectors are marked with. It changes with the weights."""
        self._floor = float((probes @ probes.T)[np.triu_indices(len(probes), 1)].mean())

    def embed(self, texts: Sequence[str], *, max_tokens: int = TEXT_TOKENS) -> Floats:
        """A unit vector for each text.

        They are run one at a time. On a CPU a batch is no faster, and quantized weights would
        make each vector depend on the rest of its batch.
        """
        return np.array([self.run(text, max_tokens) for text in texts], np.float32)

    def of_query(self, statement: str) -> list[float]:
        vector: list[float] = self.run(statement, STATEMENT_TOKENS).tolist()
        return vector

    def of_entry(self, texts: tuple[str, str]) -> list[float]:
        """Halfway between its error and its lesson, so that a query like either one finds it."""
        statement, lesson = texts
        both = self.run(statement or lesson, STATEMENT_TOKENS) + self.run(lesson, LESSON_TOKENS)
        vector: list[float] = unit(both).tolist()
        return vector

    def similarities(self, query: Vector, stored: Mapping[int, bytes]) -> dict[int, float]:
        """Cosines, on a scale that is about 0 for unrelated texts, whatever the model."""
        vectors = np.frombuffer(b"".join(stored.values()), np.int8).reshape(-1, len(query))
        cosines = (vectors * query).sum(axis=1) / np.linalg.norm(vectors, axis=1).clip(min=1)
        scaled = (cosines - self._floor) / max(1 - self._floor, 1e-6)
        return dict(zip(stored, scaled.tolist(), strict=True))

    def can_read(self, text: str) -> bool:
        if text and text.isascii():
            return True
        foreign = sum(letter > "\u024f" for letter in text if letter.isalpha())
        return foreign * 3 < len(text) or self._tokenizer.get_vocab_size() > ENGLISH_VOCABULARY

    def run(self, text: str, max_tokens: int) -> Floats:
        truncation = Truncation(max_length=max_tokens)
        tokens = list(self._tokenizer.encode(text, padding=None, truncation=truncation).ids)
        ids = np.array([tokens], np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        states = self._session.run(None, {name: inputs[name] for name in self._inputs})[0][0]
        return unit(np.atleast_2d(states).mean(axis=0))


def unit(vector: Floats) -> Floats:
    return vector / np.float32(np.linalg.norm(vector) or 1)
