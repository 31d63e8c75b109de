"""When two texts say the same: two reports of one error, or two wordings of one lesson."""

import hashlib
import re
import unicodedata
from functools import lru_cache

from reflexion.text.clean import clean
from reflexion.text.errors import read_lines
from reflexion.text.lines import is_library_frame, severity
from reflexion.text.regex import regex

GENERIC_PREFIX = "generic-"
# An error's details, such as what was expected and where, stand near the line that states it.
LINES_BEFORE, LINES_AFTER = 2, 8
LAST_LINES = 40

_EXIT_CODE = regex(r"\s*+(?:Error: )?Exit code -?\d++ *+\n\s*+(?=\S)", re.IGNORECASE)
# What a tool prints about the run as a whole, which changes while the error stays.
_PROGRESS = regex(
    r"platform \w+ --|rootdir:|plugins:|cachedir:|configfile:|collect(?:ed|ing) |ok\s|PASS\b"
    r"|Ran \d+ test|[.FEsx]+$|(?:Compiling|Downloading|Downloaded|Finished|Checking) |=+ .* =+$"
    r"|\[[\d,]+ characters omitted\]$|Traceback \(most|Using --?random|\.\.\. \d+ more$"
    r"|(?:Tests?|Test Suites|Test Files):? ++\d+ (?:passed|failed)|\d+ failed\b"
    r"|test result:.* \d++ (?:passed|failed)"
)
_FAILED = regex(r"fail|err|exception|exit|fatal|wrong|zero")
_EMPTY_WORDS = frozenset(
    """a an and are assertionerror build code command completed err error errors exception exit
    exited fail failed failing fails failure fatal finished has id is make n no non npm occurred
    output place process returned run script something status test tests the time unknown was went
    with wrong zero""".split()  # noqa: SIM905
)
# A word, a long number, or a comparison, of whose `!=` masking has left the `!`.
_SUBSTANCE = regex(r"[^\W\d_]+|(?<!code )(?<!status )\b\d{3,}|\d [!<>] \d")

Mask = tuple[re.Pattern[str], str]

_SOURCE = r"(?:pyi?|[cm]?[jt]sx?|rs|go|java|kt|scala|rb|php|cs|swift|[ch](?:pp)?|cc|sh|vue|exs?)"
_PATH_CHAR = r"[\w.@~+/\\-]"
_START = rf"(?<!{_PATH_CHAR})(?<!:)(?:[A-Za-z]:|file:)?"
_PATH = rf"{_START}{_PATH_CHAR}+"

_CASED = regex(r"[a-z][A-Z]|^-[A-Za-z]$")
"""A name such as `userId`, or a flag such as `-R`."""
_ARTICLES = {"a", "an", "the"}
_PROSE_MARKS = str.maketrans({"`": "", '"': "", "“": "", "”": "", "’": "'", "—": " "})


@lru_cache(maxsize=32)  # A failure is signed when it is stored, and again as a query.
def signature(text: str) -> str:
    """A hash of an error that ignores its paths, line numbers, addresses, times and ids."""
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


def _masks(clue: str, *masks: tuple[str, str]) -> tuple[re.Pattern[str], list[Mask]]:
    """Masks that need only be tried on a line with the clue, which is much quicker to look for."""
    return regex(clue), [(regex(pattern), stand_in) for pattern, stand_in in masks]


_TIMES = _masks(
    r"\d\d[-/:]\d\d",
    (r"\b\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d[:_]\d\d(?:[:_]\d\d)?(?:[.,_]\d+)?Z?)?", "<time>"),
    (r"\b(?:[A-Z][a-z]{2},? +)?(?:\d\d? [A-Z][a-z]{2} \d{4}|[A-Z][a-z]{2} +\d\d?) (?=\d\d:)", ""),
    (r"(?<![\w:.])\d\d?:\d\d:\d\d(?:[.,]\d+)?", "<time>"),
    (r"<time>[+-]\d\d:?\d\d", "<time>"),
)
_DURATIONS = _masks(
    r"\d ?[nµums]",
    (r"\b(?:\d+m)?\d+(?:\.\d+)? ?(?:[nµum]?s|secs?|(?:milli)?seconds?|min(?:utes?)?)\b", "<time>"),
)
_IDS = _masks(
    r"[0-9a-fA-F]{6}",
    (r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b", "<id>"),
    (r"\b1[6-9]\d{8}(?:\d{3}|\.\d+)?\b", "<time>"),
    # Eight digits from 0x8 or 0xC are a Windows status code rather than an address.
    (r"\b0x(?![8cC][0-9a-fA-F]{7}\b)[0-9a-fA-F]{6,}\b|(?<=\w)@[0-9a-f]{6,8}\b", "<id>"),
    (r"\b(?=\d*[a-f])[0-9a-f]{12,}\b", "<id>"),
)
_PLACES = _masks(
    rf'File "|\.{_SOURCE}\b|\.\w+:\d',
    (r'File "[^"]*"', "File <place>"),
    (rf"{_PATH}\.{_SOURCE}(?:(?::\d+)+|\(\d+,\d+\)|(?=::|'?,? (?:on )?line ))", "<place>"),
    (rf"^(?:FAIL +)?{_PATH}\.{_SOURCE}$", "<place>"),
    (rf"{_PATH}\.\w+:\d+:\d+", "<place>"),
    (rf"{_START}(?=[\w.@~+-]*[/\\]){_PATH_CHAR}+\.\w+:\d+", "<place>"),
    (r"\+0x[0-9a-f]+", ""),
)
# A file that is the error's subject keeps its name.
_FOLDERS = _masks(
    r"[/\\]",
    (rf"{_START}(?:~|\.\.?)?[/\\](?:[\w.@~+-]*[/\\])*(?=[\w.@~+-]*[A-Za-z])", ""),
    (rf"{_START}(?:[\w.@~+-]+[/\\])+(?=[\w.-]+\.[A-Za-z])", ""),
)
_TEMPORARY = _masks(
    r"te?mp|pytest-",
    (r"\b(?:tmp|temp[.\-_])[.\-_]?(?=[a-z_]*[A-Z0-9])\w{4,}|\btmp\w{8}\b|\bpytest-\d+", "<temp>"),
)
_COUNTERS = _masks(
    r"[ =:#(\[w]\d|^[\d>]",
    (r"(?i)\b(line|column|col|pid|process|thread|goroutine|worker)[ =:#]{1,3}\d+", r"\1 <n>"),
    (r"(?<=[a-z])\[\d+\](?=:)|\(node:\d+\)|(?<=') \(\d+\)(?= panicked)|\[gw\d+\]", ""),
    (r"^(?:>? ?\d+ +(?=\|)|\d+:\d+ |#\d+ \d+\.\d+ |==\d+==)", ""),
)
_PADDING = _masks(r"[-=_^~\s]{2}|\t", (r"[-=_^~\s]{2,}|\t", " "))
MASKS = (_TIMES, _IDS, _PLACES, _FOLDERS, _TEMPORARY, _DURATIONS, _COUNTERS, _PADDING)


def mask(line: str) -> str:
    """Ports, exit codes, status codes, other numbers and names stay."""
    for clue, masks in MASKS:
        if clue.search(line):
            for pattern, stand_in in masks:
                line = pattern.sub(stand_in, line)
    return line.strip()


@lru_cache(maxsize=8)
def lesson_key(lesson: str) -> str:
    """A lesson's key, which ignores case, spacing, articles and a sentence's punctuation.

    Nothing looser is safe: "not", "3.11" or `user_id` can be all that tells two lessons apart.
    """
    words = []
    for token in unicodedata.normalize("NFKC", lesson).translate(_PROSE_MARKS).split():
        word = token.rstrip(".,;:!。").strip("'")
        is_name = _CASED.search(word)
        words.append(word if is_name else word.casefold())
    said = " ".join(word for word in words if word and word not in _ARTICLES)
    return hashlib.blake2b((said or lesson).encode(), digest_size=12).hexdigest()
