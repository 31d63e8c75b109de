"""Text without what a terminal would act on, and without what a database would refuse."""

import re

from reflexion.text.regex import regex

ESCAPE = regex(
    r"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]"  # colours and cursor movement
    r"|\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)"  # titles and hyperlinks
    r"|[ -/]{0,4}[0-~])"
)
CONTROLS = [chr(code) for code in (*range(1, 32), 127) if chr(code) not in "\t\n\r"]
_C1 = regex("[\x80-\x9f]")
_INVISIBLE = regex("[\u200b\u202a-\u202e\u2066-\u2069\ufeff\U000e0000-\U000e007f]")

# Signatures are made from what these two leave, so stored failures depend on them as they are.
_ESCAPE = regex(r"\x1b(?:\[[0-9;?]{0,32}[ -/]?[@-~]|\][^\x07\x1b]{0,512}(?:\x07|\x1b\\))")
_UNPRINTABLE = regex("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]")


def printable(text: str) -> str:
    """The text without escape sequences and control characters; NUL is replaced."""
    if "\x1b" in text:
        text = ESCAPE.sub("", text)
    for control in CONTROLS:
        if control in text:
            text = text.replace(control, "")
    return text if text.isascii() and "\0" not in text else _C1.sub("", storable(text))


def plain(text: str) -> str:
    """Printable text in which a line that was redrawn keeps only its last state."""
    text = printable(text)
    if "\r" not in text:
        return text
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))


def clean(text: str) -> str:
    """The text without colours and control characters, and with one kind of line break."""
    text = _ESCAPE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    return _UNPRINTABLE.sub(" ", text)


def storable(text: str) -> str:
    """The text without NUL and lone surrogates, which databases and JSON encoders refuse."""
    if text.isascii() and "\0" not in text:
        return text
    return re.sub("[\0\ud800-\udfff]", "\ufffd", text)


def one_line(text: str) -> str:
    """Printable text with no line break or tab, and nothing that reorders or hides its letters."""
    return _INVISIBLE.sub("", printable(re.sub(r"[^\S ]++", " ", text)))
