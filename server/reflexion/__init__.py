"""Reflexion stops LLM agents from making the same mistake twice.

The public names are those of `reflexion.api`. They load at first use, since every command and hook
imports this package too.
"""

__version__ = "0.3.0"

TYPE_CHECKING = False  # Even `typing` is too slow an import for a hook.
if TYPE_CHECKING:
    from reflexion.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        from importlib import import_module
        from importlib.util import find_spec

        # `from reflexion import terminal` asks here before it looks for a module.
        if name == "__all__" or not (name.startswith("_") or find_spec(f"{__name__}.{name}")):
            api = import_module("reflexion.api")
            if name in ("__all__", *api.__all__):
                return getattr(api, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
