"""Loads a server's large modules when they are first needed, in one thread at a time.

Two threads that enter a package by different modules can each be handed a half-loaded one.
"""

import threading
from functools import cache
from importlib import import_module
from types import ModuleType

_turn = threading.RLock()


@cache
def load(module: str) -> ModuleType:
    with _turn:
        return import_module(module)
