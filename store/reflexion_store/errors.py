"""Errors that a user can act on. Each message says what happened and what to do next."""

from collections.abc import Set

BUSY = "Another process is holding it. Try again, or stop that process."
UNKNOWN = "Run `reflexion doctor` to check it."


class ReflexionError(Exception):
    """The base of every error that Reflexion raises on purpose."""


class InvalidInput(ReflexionError, ValueError):
    """An argument, a setting or a file is not acceptable."""


class NotFound(ReflexionError, LookupError):
    """No record has this id."""


class StoreError(ReflexionError):
    """The database cannot be read or written. Whatever was being written is not saved."""


def unusable(location: str, reason: str, advice: str) -> StoreError:
    return StoreError(f"Cannot use the store at {location}: {reason}. {advice}")


def refuse_newer(location: str, unknown_steps: Set[str]) -> None:
    if unknown_steps:
        raise StoreError(
            f"The store at {location} was written by a newer Reflexion "
            f"(it has {max(unknown_steps)}) and was left untouched. Upgrade reflexion-mcp."
        )
