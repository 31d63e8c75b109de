"""The embedding model: finding its files, having it at hand without waiting, and running it."""

import atexit
import hashlib
import logging
import os
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from reflexion_store.errors import ReflexionError
from reflexion_store.index import Floats

log = logging.getLogger(__name__)

TOKENIZER = "tokenizer.json"
WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
ADVICE = "Set REFLEXION_EMBEDDINGS to a folder with tokenizer.json and an ONNX model, or to `off`."
RUNTIME = ("onnxruntime", "tokenizers")
REVISIONS = {"xenova/all-minilm-l6-v2": "751bff37182d3f1213fa05d7196b954e230abad9"}
"""The coefficients are fitted to these weights, so a later upload must not replace them."""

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


class ModelUnavailable(ReflexionError):
    """The embedding model cannot be found, downloaded or run."""


@dataclass(frozen=True)
class ModelFiles:
    tokenizer: Path
    weights: Path


def require_runtime() -> None:
    """Nothing is imported, so this is quick enough to come before a look for the files."""
    for package in RUNTIME:
        if package not in sys.modules and not find_spec(package):
            raise ModelUnavailable(
                f"{package} is not installed; some systems and Pythons have no build of it. "
                "Install it beside Reflexion, or set REFLEXION_EMBEDDINGS to `off`."
            )


def import_runtime() -> None:
    # onnxruntime reports its use to Microsoft, unless told not to before it is imported.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    for package in RUNTIME:
        try:
            import_module(package)
        except Exception as error:  # A compiled library that does not fit raises anything.
            raise ModelUnavailable(
                f"{package} cannot be loaded ({_first_line(error)}). "
                "Reinstall it, or set REFLEXION_EMBEDDINGS to `off`."
            ) from error


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


def is_folder(source: str) -> bool:
    path = Path(source)
    return source.startswith((".", "~")) or path.is_absolute() or path.is_dir()


def locate(source: str) -> ModelFiles | None:
    """The files of a folder, or of a hub model if it is cached. The network is never used."""
    if is_folder(source):
        if files := _files_in(Path(source).expanduser()):
            return files
        raise ModelUnavailable(f"There is no embedding model in {source}. {ADVICE}")

    try:
        # Its `try_to_load_from_cache` would take a third as long to import as the model to load.
        from huggingface_hub.constants import HF_HUB_CACHE

        cached = Path(HF_HUB_CACHE, f"models--{source.replace('/', '--')}")
        revision = REVISIONS.get(source.lower()) or (cached / "refs" / "main").read_text()
        return _files_in(cached / "snapshots" / revision)
    except FileNotFoundError:
        return None
    except (ImportError, OSError, ValueError) as error:
        raise ModelUnavailable(f"Cannot look for the model {source}: {error} {ADVICE}") from error


def download(name: str) -> None:
    import httpx2

    revision = REVISIONS.get(name.lower())
    try:
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import RemoteEntryNotFoundError
        from huggingface_hub.utils.tqdm import disable_progress_bars

        with disable_progress_bars():
            hf_hub_download(name, TOKENIZER, revision=revision)
            for weights in WEIGHTS:
                try:
                    hf_hub_download(name, weights, revision=revision)
                except RemoteEntryNotFoundError:
                    continue
                return
    except (OSError, ValueError, RuntimeError, ImportError, httpx2.HTTPError) as error:
        raise ModelUnavailable(
            f"Cannot download the embedding model {name}: {_first_line(error)}. "
            f"Check the name and the network, then run `reflexion doctor`. Or: {ADVICE}"
        ) from error
    raise ModelUnavailable(f"{name} has no ONNX weights. {ADVICE}")


def _files_in(folder: Path) -> ModelFiles | None:
    weights = next((folder / name for name in WEIGHTS if (folder / name).is_file()), None)
    has_tokenizer = (folder / TOKENIZER).is_file()
    return ModelFiles(folder / TOKENIZER, weights) if weights and has_tokenizer else None


class Encoder:
    """Safe to share between threads."""

    def __init__(self, source: str, files: ModelFiles) -> None:
        import_runtime()
        import onnxruntime

        try:
            from tokenizers import Tokenizer

            onnxruntime.disable_telemetry_events()  # For builds that do not read the variable.
            options = onnxruntime.SessionOptions()
            # Texts are a few dozen tokens: more threads would spend longer meeting than working.
            options.intra_op_num_threads = 1
            options.log_severity_level = 4
            with files.weights.open("rb") as weights:
                digest = hashlib.file_digest(weights, "sha256").hexdigest()
            self._tokenizer = Tokenizer.from_file(str(files.tokenizer)).compile()
            self._session = onnxruntime.InferenceSession(
                files.weights, options, providers=["CPUExecutionProvider"]
            )
            self._inputs = [wanted.name for wanted in self._session.get_inputs()]
            probes = self.embed(UNRELATED, max_tokens=16)
        except Exception as error:  # onnxruntime's errors are private, and share no other base.
            raise ModelUnavailable(
                f"Cannot load the embedding model in {files.tokenizer.parent}: {error}. "
                f"Replace or delete these files. Or: {ADVICE}"
            ) from error
        self.name = f"{Path(source).name}@{digest[:8]}"
        """What its vectors are marked with. It changes with the weights."""
        self._floor = float((probes @ probes.T)[np.triu_indices(len(probes), 1)].mean())

    def embed(self, texts: Sequence[str], *, max_tokens: int) -> Floats:
        """A unit vector for each text.

        They are run one at a time. On a CPU a batch is no faster, and quantized weights would
        make each vector depend on the rest of its batch.
        """
        return np.array([self.run(self.encode(text, max_tokens)) for text in texts], np.float32)

    def similarity(self, cosines: Floats) -> Floats:
        """Cosines on a scale that is about 0 for unrelated texts, whatever the model."""
        return (cosines - self._floor) / max(1 - self._floor, 1e-6)

    def can_read(self, text: str) -> bool:
        if text and text.isascii():
            return True
        foreign = sum(letter > "\u024f" for letter in text if letter.isalpha())
        return foreign * 3 < len(text) or self._tokenizer.get_vocab_size() > ENGLISH_VOCABULARY

    def encode(self, text: str, max_tokens: int) -> list[int]:
        from tokenizers import Truncation

        truncation = Truncation(max_length=max_tokens)
        return list(self._tokenizer.encode(text, padding=None, truncation=truncation).ids)

    def run(self, tokens: list[int]) -> Floats:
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


class Embedder:
    def __init__(self, source: str) -> None:
        self.source = None if source == "off" else source
        self.stopping = threading.Event()
        self._model: Encoder | None = None
        self._failure: str | None = None
        self._loading = threading.Lock()
        self._working = threading.Lock()
        self._not_started = threading.Lock()
        self._thread: threading.Thread | None = None

    @property
    def problem(self) -> str | None:
        """Why there is no model, if one is wanted."""
        if self._model or not self.source:
            return None
        if self._failure:
            return self._failure
        if self._thread and self._thread.is_alive():
            return f"The embedding model {self.source} is being fetched."
        return f"The embedding model {self.source} is not ready; `reflexion doctor` downloads it."

    def model(self, *, wait: bool) -> Encoder | None:
        """The model if it is loaded; with `wait`, also if its files are on this machine."""
        if self._model or not wait or not self.source:
            return self._model
        with self._loading:
            try:
                require_runtime()
                if not self._model and (files := locate(self.source)):
                    self._model = Encoder(self.source, files)
            except ModelUnavailable as error:
                self._failure = str(error)
        return self._model

    def download(self) -> None:
        """Return once the model is loaded, or raise `ModelUnavailable`."""
        if self.source and not self.model(wait=True):
            require_runtime()
            import_runtime()  # If it is broken, that is the problem to report.
            if not is_folder(self.source):
                download(self.source)
            if not self.model(wait=True):
                raise ModelUnavailable(self.problem)

    def start(self, then: Callable[[Encoder], object], *, after_s: float = 0) -> None:
        """Get the model in the background, once, and then do some work that heeds `stopping`."""
        if self.source and self._not_started.acquire(blocking=False):
            self._thread = threading.Timer(after_s, self._prepare, args=(self.source, then))
            self._thread.name, self._thread.daemon = "embedder", True
            # An interpreter that ends while a thread is inside onnxruntime aborts.
            atexit.register(self.stop)
            self._thread.start()

    def stop(self) -> None:
        """Wait for the background thread's current step, unless that is a download."""
        self.stopping.set()
        with self._working:
            atexit.unregister(self.stop)

    def _prepare(self, source: str, then: Callable[[Encoder], object]) -> None:
        try:
            if not self._work(then) and not self._failure:
                download(source)
                self._work(then)
        except ReflexionError as error:
            self._failure = str(error)
            log.info("%s", error)

    def _work(self, then: Callable[[Encoder], object]) -> bool:
        """False if the model is not there to work with."""
        with self._working:
            if not self.stopping.is_set() and (loaded := self.model(wait=True)):
                then(loaded)
            return self.stopping.is_set() or self._model is not None
