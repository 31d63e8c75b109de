"""Reflexion stops LLM agents from making the same mistake twice.

The names load at first use, since every command and hook imports this package too.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from reflexion.api import Reflexion
    from reflexion_store import InvalidInput, NotFound, ReflexionError, StoreError

__version__ = "0.1.0"
__all__ = ["InvalidInput", "NotFound", "Reflexion", "ReflexionError", "StoreError"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("reflexion.api"), name)
