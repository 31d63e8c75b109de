"""Turn what a program wrote into what a person at its terminal would have read."""

import codecs
import re

ESCAPE = re.compile(
    r"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]"  # colours and cursor movement
    r"|\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)"  # titles and hyperlinks
    r"|[ -/]{0,4}[0-~])"
)
UNFINISHED_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*|\][^\x07\x1b\n]*\x1b?)?\Z")
CONTROLS = [chr(code) for code in (*range(1, 32), 127) if chr(code) not in "\t\n\r"]
LONGEST_ESCAPE = 256


def printable(text: str) -> str:
    """The text without escape sequences and control characters; NUL is replaced."""
    if "\x1b" in text:
        text = ESCAPE.sub("", text)
    for control in CONTROLS:
        if control in text:
            text = text.replace(control, "")
    return text.replace("\0", "\ufffd")


def plain(text: str) -> str:
    """Printable text in which a line that was redrawn keeps only its last state."""
    text = printable(text)
    if "\r" not in text:
        return text
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))


class Decoder:
    """Makes printable text of chunks that may end inside a character or an escape sequence."""

    def __init__(self) -> None:
        self._utf8 = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._held = ""

    def decode(self, chunk: bytes) -> str:
        text = self._held + self._utf8.decode(chunk)
        unfinished = UNFINISHED_ESCAPE.search(text, max(0, len(text) - LONGEST_ESCAPE))
        end = unfinished.start() if unfinished else len(text)
        self._held = text[end:]
        return printable(text[:end])
