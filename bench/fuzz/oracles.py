"""What must hold for any input to each parser. An oracle raises where it does not."""

import io
import json
import math
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from xml.sax.saxutils import escape

from reflexion import terminal
from reflexion.search import terms
from reflexion.service.base.arguments import WritingRequest
from reflexion.service.base.workspace import Workspace
from reflexion.service.transfer.backup import checksum
from reflexion.service.transfer.commands import ExportRequest, export_stream, import_file
from reflexion.terminal.commands import can_change, check_of, only_looks
from reflexion.terminal.heat import heat_of
from reflexion.terminal.outcome import is_failure
from reflexion.text.errors import READ_CHARS, read
from reflexion.text.redact import REDACTED, redact, secrets_in
from reflexion.text.shorten import shorten
from reflexion.text.signature import signature
from reflexion_prompts.replies import parse_analysis, parse_review
from reflexion_store import ReflexionError, StoreError

PLANTED = "Pl4nT3dK9pX2vB8nR3wY6cD1fG5hJ0sE"


def replies(data: bytes) -> None:
    reply = _text(data)
    analysis, review = parse_analysis(reply), parse_review(reply)
    wrapped = f"Here it is.\n```\n{reply}\n```\nThat is all."
    if analysis:
        assert parse_analysis(wrapped) == analysis, "A fence changed the analysis."
        fields = analysis.model_dump(by_alias=False).items()
        written = "".join(f"<{name}>{escape(str(value))}</{name}>" for name, value in fields)
        assert parse_analysis(written) == analysis, "The analysis does not read back."
    if review:
        assert parse_review(wrapped) == review, "A fence changed the review."
        assert review.verdict == "approved" or review.reasoning or review.corrections


def redaction(data: bytes) -> None:
    text = _text(data)
    cleaned = redact(text)
    assert (cleaned != text) == bool(secrets_in(text)), "Text changed with no secret, or stayed."
    position = 0
    for kept in cleaned.split(REDACTED):
        position = text.index(kept, position) + len(kept)
    for line in (f"API_KEY={PLANTED}", f"ghp_{PLANTED}", f"redis://:{PLANTED}@cache"):
        assert PLANTED not in redact(f"{text}\n{line}\n{text}"), "A planted secret stayed."
    assert f"[{REDACTED}]" not in redact(cleaned) or "[" in text, "A mark was taken for a secret."


def signatures(data: bytes) -> None:
    text = _text(data)
    reading = read(text)
    for line in (reading.statement, *reading.details, *reading.callers, *reading.exceptions):
        assert all(0 < weight <= 1 for weight in (terms.words(line) | terms.pairs(line)).values())
    limit = sum(data) % 600
    assert len(shorten(text, limit)) <= limit
    if "\x1b" not in text and len(text) < READ_CHARS // 2:
        for shown in _as_terminals_show(text):
            assert signature(shown) == signature(text), "Its looks changed the signature."


def signals(data: bytes) -> None:
    """The first line is the command, and the rest its output."""
    command, _, output = _text(data).partition("\n")
    exit_code = (0, 1, 2, None)[len(data) % 4]
    found = terminal.read_signals(command, output, exit_code)
    for signal in found:
        json.dumps(asdict(signal), allow_nan=False)
        assert 0 <= (signal.count or 0) < 2**53
        assert 0 <= (signal.percent or 0) <= 100
        assert 0 <= (signal.value or 0) < math.inf
    failed = is_failure(command, exit_code, found)
    assert not failed or heat_of(found, failed=True).score < 0.6
    if only_looks(command):
        assert not can_change(command), "It only looks, and yet can change something."
        assert not found, "It only looks, and yet gave signals."
    assert check_of(command) == check_of(f"  {command}")
    if "\x1b" not in output:
        for shown in _as_terminals_show(output):
            assert terminal.read_signals(command, shown, exit_code) == found, "Its looks mattered."


def imports(workspace: Workspace, data: bytes) -> None:
    """A file is refused whole, or else it is stored once and can be exported and read again."""
    file = workspace.cwd / "input"
    with suppress(_Undo), workspace.store.transaction():
        empty = exported(workspace)
        try:
            _import(workspace, file, _with_true_checksums(data) if len(data) % 2 else data)
        except StoreError:
            raise
        except ReflexionError:
            assert exported(workspace) == empty, "A file that was refused changed the store."
            raise _Undo from None
        once = exported(workspace)
        for again in (file.read_bytes(), once):
            _import(workspace, file, again)
            assert exported(workspace) == once, "A second import changed the store."
        raise _Undo


def exported(workspace: Workspace) -> bytes:
    export_stream(workspace, ExportRequest(), stream := io.BytesIO())
    return stream.getvalue()


class _Undo(Exception):
    """Rolls the transaction back, which leaves an empty store for the next input."""


def _import(workspace: Workspace, file: Path, data: bytes) -> None:
    file.write_bytes(data)
    # A row's own project may be a path, and made-up paths are not to be visited.
    import_file(workspace, WritingRequest(project="fuzzed"), file)


def _with_true_checksums(data: bytes) -> bytes:
    """Anyone can work out a checksum, but a fuzzer would never hit on one."""
    lines = data.split(b"\n")
    for number, line in enumerate(lines):
        with suppress(ValueError, TypeError, KeyError, RecursionError):
            values = json.loads(line)
            lines[number] = json.dumps(values | {"sum": checksum(values["record"])}).encode()
    return b"\n".join(lines)


def _as_terminals_show(text: str) -> tuple[str, ...]:
    lines = text.split("\n")
    return (
        "\n".join(f"\x1b[1;31m{line}\x1b[0m" for line in lines),
        "\r\n".join(lines),
        "\n".join(f"  {line}" for line in lines) + "\n\n",
    )


def _text(data: bytes) -> str:
    """With lone surrogates, which a caller's JSON can hold."""
    return data.decode(errors="surrogateescape")
