"""Blanking what changes from one run of a failure to the next."""

import re

Mask = tuple[re.Pattern[str], str]

_SOURCE = r"(?:pyi?|[cm]?[jt]sx?|rs|go|java|kt|scala|rb|php|cs|swift|[ch](?:pp)?|cc|sh|vue|exs?)"
_PATH_CHAR = r"[\w.@~+/\\-]"
_START = rf"(?<!{_PATH_CHAR})(?<!:)(?:[A-Za-z]:|file:)?"
_PATH = rf"{_START}{_PATH_CHAR}+"


def _masks(clue: str, *masks: tuple[str, str]) -> tuple[re.Pattern[str], list[Mask]]:
    """Masks that need only be tried on a line with the clue, which is much quicker to look for."""
    return re.compile(clue), [(re.compile(pattern), stand_in) for pattern, stand_in in masks]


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
