"""What every backend says of a store that cannot be used."""

from collections.abc import Set

from reflexion_store.errors import StoreError

BUSY = "Another process is holding it. Try again, or stop that process."
UNKNOWN = "Run `reflexion doctor` to check it."


def unusable(location: str, reason: str, advice: str) -> StoreError:
    return StoreError(f"Cannot use the store at {location}: {reason}. {advice}")


def refuse_newer(location: str, unknown_steps: Set[str]) -> None:
    if unknown_steps:
        raise StoreError(
            f"The store at {location} was written by a newer Reflexion "
            f"(it has {max(unknown_steps)}) and was left untouched. Upgrade reflexion-mcp."
        )
