"""Settings: variables, over the repository's `.reflexion.toml`, over the user's `config.toml`."""

import os
import sys
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import platformdirs
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import PydanticCustomError

from reflexion.service.base.arguments import Label, Share
from reflexion.service.base.files import read_document
from reflexion_prompts.models import BACKENDS, Effort
from reflexion_store import ReflexionError

STORE_FILE = "reflexion.db"
REPOSITORY_FILE = ".reflexion.toml"
REPOSITORY_KEYS = ("enabled", "min_confidence", "min_relevance")
"""A repository is untrusted: it cannot choose where data goes, what is spent or what is run."""

PLUGIN_VARIABLE = "REFLEXION_PLUGIN"
PLUGIN_DEFAULTS = {"terminal": False, "backend": "caller"}
"""A plugin's host has its own shell, permissions and model. Its key must bring no second bill."""

OTHER_VARIABLES = ("ALLOW_HOST", "HOOK_TIMEOUT_S", "LOG", "MAX_REQUEST_MB", "PLUGIN", "RATE_LIMIT")
"""With the prefix, these are read elsewhere and are no `Settings`."""

Health = Literal["ok", "warning", "error"]
"""What `doctor` finds of one part of the set-up."""


def is_plugin() -> bool:
    """Whether a client's plugin started this process."""
    return os.environ.get(PLUGIN_VARIABLE) == "1"


def config_file() -> Path:
    return platformdirs.user_config_path("reflexion", appauthor=False) / "config.toml"


def data_folder() -> Path:
    if sys.platform == "win32":
        # What a packaged app's children create under AppData goes to a folder of the app's own,
        # so it and a terminal would each have a store.
        return Path.home() / ".reflexion"
    return platformdirs.user_data_path("reflexion", appauthor=False)


def _known_backend(name: str) -> str:
    if name not in (names := ["auto", "caller", *BACKENDS]):
        raise PydanticCustomError(
            "backend", "Input should be one of {names}", {"names": ", ".join(names)}
        )
    return name


Backend = Annotated[str, AfterValidator(_known_backend)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    db: str = Field(default_factory=lambda: str(data_folder() / STORE_FILE), repr=False)
    project: str | None = None
    role: Label = "agent"
    backend: Backend = "auto"
    model: str = "claude-sonnet-5-6"
    max_tokens: int = Field(8000, gt=0)
    effort: Effort = "low"
    cache_ttl_s: float = Field(3600, ge=0, le=10**9)
    daily_calls: int = Field(200, ge=0)
    embeddings: str = "Xenova/all-MiniLM-L6-v2"
    terminal: bool = True
    notify: bool = True
    hold: bool = True
    enabled: bool = True
    min_confidence: Share = 0.5
    min_relevance: Share | None = None


def _variables() -> dict[str, object]:
    """The settings in the environment. A name may be in any case, and an empty value is unset."""
    given = {name.lower(): value for name, value in os.environ.items() if value}
    return {
        key: given[name] for key in Settings.model_fields if (name := f"reflexion_{key}") in given
    }


def unknown_variables() -> list[str]:
    """Those that look like ours, and that nothing reads."""
    known = {f"REFLEXION_{name.upper()}" for name in (*Settings.model_fields, *OTHER_VARIABLES)}
    return sorted(n for n in os.environ if n.startswith("REFLEXION_") and n.upper() not in known)


class Layers:
    """The sources of settings. A repository's file is read afresh, so that edits apply at once."""

    def __init__(self, **overrides: object) -> None:
        given = {
            key: os.fspath(value) if isinstance(value, Path) else value
            for key, value in overrides.items()
            if value is not None
        }
        self._below = (PLUGIN_DEFAULTS if is_plugin() else {}) | _read(config_file())
        self._above = _variables() | given
        self.settings = _validate(self._below | self._above, str(config_file()))

    def in_repository(self, root: Path | None) -> tuple[Settings, list[str]]:
        """The settings that hold in a repository, and a note on any key it may not set."""
        file = root / REPOSITORY_FILE if root else None
        if not file or not (found := _read(file)):
            return self.settings, []
        allowed = {key: found.pop(key) for key in REPOSITORY_KEYS if key in found}
        if not self.settings.enabled:
            allowed.pop("enabled", None)
        notes = [
            f"{file} may set only {', '.join(REPOSITORY_KEYS)}; {', '.join(found)[:200]} ignored."
        ]
        return _validate(self._below | allowed | self._above, str(file)), notes if found else []


def _read(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_document(file)) if file.is_file() else {}
    except (OSError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise ReflexionError(f"Cannot read {file}: {error}. Fix or remove it.") from None


def _validate(values: dict[str, Any], file: str) -> Settings:
    try:
        return Settings(**values)
    except ValidationError as error:
        problem = error.errors()[0]
        key = str(problem["loc"][0])
        if problem["type"] == "extra_forbidden":
            known = ", ".join(Settings.model_fields)
            raise ReflexionError(f"Unknown setting `{key}` (see {file}). Use {known}.") from None
        raise ReflexionError(
            f"Bad setting `{key}`: {problem['msg']}. Fix REFLEXION_{key.upper()}, or {file}."
        ) from None
