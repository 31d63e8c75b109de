"""Reflexion stops LLM agents from making the same mistake twice.

The names load at first use, since every command and hook imports this package too.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from reflexion.api import (
        Brief,
        Correction,
        Reflexion,
        load_reflection_report,
        run_stage,
        save_reflection_report,
    )
    from reflexion_store import InvalidInput, NotFound, ReflexionError, StoreError

__version__ = "0.1.0"
__all__ = [
    "Brief",
    "Correction",
    "InvalidInput",
    "NotFound",
    "Reflexion",
    "ReflexionError",
    "StoreError",
    "load_reflection_report",
    "run_stage",
    "save_reflection_report",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("reflexion.api"), name)
