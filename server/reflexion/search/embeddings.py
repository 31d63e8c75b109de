"""The embedding model: finding its files, and having it at hand. Only loading it is heavy."""

import logging
import os
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from reflexion_store.errors import ReflexionError

if TYPE_CHECKING:
    from reflexion.search.encoder import Encoder

log = logging.getLogger(__name__)

TOKENIZER = "tokenizer.json"
WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
ADVICE = "Set REFLEXION_EMBEDDINGS to a folder with tokenizer.json and an ONNX model, or to `off`."
RUNTIME = ("onnxruntime", "tokenizers")
REVISIONS = {"xenova/all-minilm-l6-v2": "751bff37182d3f1213fa05d7196b954e230abad9"}
"""The coefficients are fitted to these weights, so a later upload must not replace them."""


class ModelUnavailable(ReflexionError):
    """The embedding model cannot be found, downloaded or run."""


class ModelFiles(NamedTuple):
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


def _load(source: str, files: ModelFiles) -> "Encoder":
    import_runtime()
    try:
        from reflexion.search.encoder import Encoder

        return Encoder(source, files.tokenizer, files.weights)
    except Exception as error:  # onnxruntime's errors are private, and share no other base.
        raise ModelUnavailable(
            f"Cannot load the embedding model in {files.tokenizer.parent}: {error}. "
            f"Replace or delete these files. Or: {ADVICE}"
        ) from error


class Embedder:
    def __init__(self, source: str) -> None:
        self.source = None if source == "off" else source
        self._model: Encoder | None = None
        self._failure: str | None = None
        self._loading = threading.Lock()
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

    def model(self, *, wait: bool) -> "Encoder | None":
        """The model if it is loaded; with `wait`, also if its files are on this machine."""
        if self._model or not wait or not self.source:
            return self._model
        with self._loading:
            try:
                require_runtime()
                if not self._model and (files := locate(self.source)):
                    self._model = _load(self.source, files)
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

    def download_later(self, then: Callable[[], object]) -> None:
        """Return at once. It is tried only once, and nothing waits for it to end."""

        def fetch(source: str) -> None:
            try:
                download(source)
                then()
            except ModelUnavailable as error:
                self._failure = str(error)
                log.info("%s", error)

        if self.source and not self._failure and self._not_started.acquire(blocking=False):
            self._thread = threading.Thread(target=fetch, args=[self.source], daemon=True)
            self._thread.start()
