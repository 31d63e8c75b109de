"""How an import tells what is wrong with a file, and what it left out or guessed."""

from collections.abc import Collection, Mapping
from itertools import islice

from reflexion_store import ReflexionError

NAMED_IN_A_NOTE = 8


class Unreadable(ReflexionError):
    """What is wrong with a file, and where."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem.rstrip('.')}.")


def remarks(cases: Mapping[str, Collection[object]]) -> list[str]:
    """A note for each remark that has cases, which names the first few."""
    return [f"{remark}: {_some(found)}." for remark, found in cases.items() if found]


def _some(cases: Collection[object]) -> str:
    named = ", ".join(map(str, islice(cases, NAMED_IN_A_NOTE)))
    more = len(cases) - NAMED_IN_A_NOTE
    return f"{named} and {more:,} more" if more > 0 else named
