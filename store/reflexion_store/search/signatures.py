"""A hash that is equal for two reports of the same error."""

import hashlib
import re
from functools import lru_cache

from reflexion_store.search.excerpts import clean, is_library_frame, read_lines, severity
from reflexion_store.search.masks import mask

GENERIC_PREFIX = "generic-"
# An error's details, such as what was expected and where, stand near the line that states it.
LINES_BEFORE, LINES_AFTER = 2, 8
LAST_LINES = 40

_EXIT_CODE = re.compile(r"\s*+(?:Error: )?Exit code -?\d++ *+\n\s*+(?=\S)", re.IGNORECASE)
# What a tool prints about the run as a whole, which changes while the error stays.
_PROGRESS = re.compile(
    r"platform \w+ --|rootdir:|plugins:|cachedir:|configfile:|collect(?:ed|ing) |ok\s|PASS\b"
    r"|Ran \d+ test|[.FEsx]+$|(?:Compiling|Downloading|Downloaded|Finished|Checking) |=+ .* =+$"
    r"|\[[\d,]+ characters omitted\]$|Traceback \(most|Using --?random|\.\.\. \d+ more$"
    r"|(?:Tests?|Test Suites|Test Files):? ++\d+ (?:passed|failed)|\d+ failed\b"
    r"|test result:.* \d++ (?:passed|failed)"
)
_FAILED = re.compile(r"fail|err|exception|exit|fatal|wrong|zero")
_EMPTY_WORDS = frozenset(
    """a an and are assertionerror build code command completed err error errors exception exit
    exited fail failed failing fails failure fatal finished has id is make n no non npm occurred
    output place process returned run script something status test tests the time unknown was went
    with wrong zero""".split()  # noqa: SIM905
)
# A word, a long number, or a comparison, of whose `!=` masking has left the `!`.
_SUBSTANCE = re.compile(r"[^\W\d_]+|(?<!code )(?<!status )\b\d{3,}|\d [!<>] \d")


@lru_cache(maxsize=4)  # A failure is signed when it is stored, and again as a query.
def signature(text: str) -> str:
    """Equal for the same error with other paths, line numbers, addresses, times and ids."""
    text = clean(text)
    if wrapper := _EXIT_CODE.match(text):
        text = text[wrapper.end() :]
    lines = read_lines(text)
    lines = [line for line in lines if not _is_incidental(line)] or lines
    # Sorted, because tests that run in parallel fail in any order.
    essence = "\n".join(sorted({mask(line) for line in _near_errors(lines)}))
    digest = hashlib.blake2b(essence.encode(), digest_size=8).hexdigest()
    return GENERIC_PREFIX + digest if _says_nothing(essence.lower()) else digest


def is_generic(signature: str) -> bool:
    """Whether it is the signature of a text that says only that something failed."""
    return signature.startswith(GENERIC_PREFIX)


def _is_incidental(line: str) -> bool:
    return line.endswith(("%]", "... ok")) or bool(_PROGRESS.match(line)) or is_library_frame(line)


def _says_nothing(essence: str) -> bool:
    words = _SUBSTANCE.findall(essence)
    return not words or (_EMPTY_WORDS.issuperset(words) and bool(_FAILED.search(essence)))


def _near_errors(lines: list[str]) -> list[str]:
    near = {
        neighbour
        for number, line in enumerate(lines)
        if severity(line)
        for neighbour in lines[max(number - LINES_BEFORE, 0) : number + LINES_AFTER + 1]
    }
    return list(near) or lines[-LAST_LINES:]
