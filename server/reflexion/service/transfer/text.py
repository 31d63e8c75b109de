"""A file's bytes as text, in whichever encoding it was saved."""

import codecs
import re

from reflexion.service.transfer.problems import Unreadable

# UTF-32's mark starts with UTF-16's, so it is tried first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_NOT_TEXT = {
    b"PK\x03\x04": "This is a workbook or a zip file. Save it as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "This is an Excel workbook. Save it as CSV",
    b"\x1f\x8b": "This is compressed. Unpack it with gunzip",
    b"SQLite format 3\0": "This is a store. Point REFLEXION_DB at it and run `reflexion export`",
}


def decode(data: bytes, notes: list[str]) -> str:
    """The text, with every line ending as a line feed."""
    for magic, problem in _NOT_TEXT.items():
        if data.startswith(magic):
            raise Unreadable(1, problem)
    declared = _declared_encoding(data)
    encoding = declared or "utf-8"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        if error.reason in ("unexpected end of data", "truncated data"):
            raise Unreadable(line, "The file is cut off inside a character") from None
        if declared or not data.decode("utf-8", "ignore").isascii():
            problem = f"The text is not valid {encoding.upper()}. Save it as UTF-8"
            raise Unreadable(line, problem) from None
        text = data.decode("cp1252", "replace")
        notes.append(f"Line {line} is not UTF-8, so the file was read as Windows-1252.")
    # Joined files have a byte order mark each, and DOS tools end a file with Ctrl-Z.
    text = re.sub(r"\r\r?\n|\r", "\n", text).replace("\n\ufeff", "\n").strip("\ufeff\x1a")
    if (position := text.find("\0")) >= 0:
        raise Unreadable(text.count("\n", 0, position) + 1, "The file is damaged, or is not text")
    return _without_fence(text)


def _without_fence(text: str) -> str:
    """Text that was copied from a chat may be in a code block. Its lines keep their numbers."""
    opening = re.match(r"\s*+```\w*+(?=\n)", text)
    if not opening:
        return text
    return opening[0].partition("`")[0] + text[opening.end() :].rstrip().removesuffix("```")


def _declared_encoding(data: bytes) -> str | None:
    if marked := next((name for mark, name in _MARKS.items() if data.startswith(mark)), None):
        return marked
    if re.match(rb"[^\0]\0[^\0]\0", data):
        return "utf-16-le"
    return "utf-16-be" if re.match(rb"\0[^\0]\0[^\0]", data) else None
