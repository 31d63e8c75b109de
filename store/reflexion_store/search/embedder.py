"""Having the model at hand when it can be, without ever waiting for the network."""

import atexit
import logging
import threading
from collections.abc import Callable

from reflexion_store.errors import ReflexionError
from reflexion_store.search import model
from reflexion_store.search.model import Encoder, ModelUnavailable

log = logging.getLogger(__name__)


class Embedder:
    def __init__(self, source: str) -> None:
        self.source = None if source == "off" else source
        self.stopping = threading.Event()
        self._model: Encoder | None = None
        self._failure: str | None = None
        self._loading = threading.Lock()
        self._working = threading.Lock()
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
                model.require_runtime()
                if not self._model and (files := model.locate(self.source)):
                    self._model = Encoder(self.source, files)
            except ModelUnavailable as error:
                self._failure = str(error)
        return self._model

    def download(self) -> None:
        """Return once the model is loaded, or raise `ModelUnavailable`."""
        if self.source and not self.model(wait=True):
            model.require_runtime()
            model.import_runtime()  # If it is broken, that is the problem to report.
            if not model.is_folder(self.source):
                model.download(self.source)
            if not self.model(wait=True):
                raise ModelUnavailable(self.problem)

    def start(self, then: Callable[[Encoder], object]) -> None:
        """Get the model in the background, and then do some work that heeds `stopping`."""
        if self.source and not self._thread:
            self._thread = threading.Thread(
                target=self._prepare, args=(self.source, then), name="embedder", daemon=True
            )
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
                model.download(source)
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
