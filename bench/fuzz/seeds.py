"""What the fuzzer starts from: the tests' samples, and the words in a parser's source."""

import ast
import json
import re
import runpy
from collections.abc import Iterable, Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LONGEST_BYTES = 4000


def samples(tests: Iterable[str]) -> list[bytes]:
    """The texts that these test files spell out or build."""
    found: list[bytes] = []
    for file in (ROOT / "tests" / name for name in tests):
        if file.suffix == ".txt":
            text = file.read_text(encoding="utf-8").replace("→", "\t")
            found += _texts(re.findall(r"(?ms)^\$ (.*?)^=>", text))
        else:
            built = [value for name, value in runpy.run_path(str(file)).items() if name.isupper()]
            found += _texts([_literals(file), built])
    return sorted({each for each in found if len(each) <= LONGEST_BYTES})


def dictionary(sources: Iterable[str]) -> str:
    """In libFuzzer's format. It cannot see into a regular expression, so it is told the words."""
    files = (file for source in sources for file in ROOT.glob(source))
    text = re.sub(r"\(\?P<\w+>|\\[a-zA-Z]", "|", "|".join(t for f in files for t in _literals(f)))
    words = {word.encode() for word in re.findall(r"[^|()\[\]{}?*+^$\\\n\ud800-\udfff]+", text)}
    spelled = ("".join(f"\\x{byte:02x}" for byte in word) for word in words if len(word) <= 30)
    return "".join(f'"{word}"\n' for word in sorted(spelled))


def small_backups(backup: bytes) -> Iterator[bytes]:
    """A backup of each table's first record, and one of each neighbouring pair of those."""
    header, *lines, _ = backup.splitlines()
    firsts = list({json.loads(line)["table"]: line for line in reversed(lines)}.values())
    for records in (firsts, *(firsts[at : at + 2] for at in range(len(firsts)))):
        yield b"\n".join([header, *records, b'{"end": true, "records": %d}' % len(records)])


def _literals(file: Path) -> list[str]:
    nodes = ast.walk(ast.parse(file.read_bytes()))
    return [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]


def _texts(value: object) -> Iterator[bytes]:
    match value:
        case bytes():
            yield value
        case str():
            yield value.replace("{}", "s3cr3t-Value-0123456789abcdef").encode(errors="replace")
        case dict():
            yield from _texts(list(value.values()))
        case list() | tuple():
            for item in value:
                yield from _texts(item)
