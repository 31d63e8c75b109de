"""Fuzzes one parser against its oracle. It needs `pip install atheris`.

python -m bench.fuzz PARSER [--minutes N]

A find does not end the run. The shortest input of each kind is kept in .cache/fuzz/PARSER/finds/,
and the exit code is 1 if there is one.
"""

import argparse
import os
import shutil
import sys
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import atheris

from bench.fuzz.seeds import ROOT, dictionary, samples, small_backups
from bench.timing import print_table

with atheris.instrument_imports(include=["reflexion", "reflexion_prompts", "reflexion_store"]):
    from bench.fuzz import oracles
    from reflexion.dashboard.sample import sample_workspace
    from reflexion.service.base.workspace import Workspace

Oracle = Callable[[bytes], None]


class Parser(NamedTuple):
    tests: list[str]
    sources: list[str]


PARSERS = {
    "replies": Parser(
        ["prompts/test_analysis.py", "prompts/test_review_replies.py"],
        ["prompts/*/analysis.py", "prompts/*/elements.py", "prompts/*/review.py"],
    ),
    "redaction": Parser(["server/text/test_redact.py"], ["server/*/text/redact/*.py"]),
    "signatures": Parser(
        ["store/search/test_signatures.py", "store/search/test_excerpts.py"],
        [f"store/*/search/{name}.py" for name in ("signatures", "masks", "excerpts", "reading")],
    ),
    "signals": Parser(
        ["server/terminal/samples.txt", "server/terminal/test_commands.py"],
        ["server/*/terminal/signals/*.py", "server/*/terminal/commands/*.py"],
    ),
    "imports": Parser(
        ["server/service/transfer/test_reading.py"], ["server/*/service/transfer/*.py"]
    ),
}


class Run:
    """Counts executions and keeps finds, until the time is up."""

    def __init__(self, name: str, oracle: Oracle, finds: Path, minutes: float) -> None:
        self._name, self._oracle, self._folder, self._minutes = name, oracle, finds, minutes
        self._deadline = time.monotonic() + minutes * 60
        self._executions = 0
        self._shortest: dict[str, int] = {}

    def execute(self, data: bytes) -> None:
        self._executions += 1
        try:
            self._oracle(data)
        except Exception as error:  # noqa: BLE001 (whatever it is, it is a find)
            self._keep(data, error)
        if time.monotonic() > self._deadline:
            self._conclude()

    def _keep(self, data: bytes, error: Exception) -> None:
        frames = traceback.extract_tb(error.__traceback__)
        ours = [frame for frame in frames if "site-packages" not in frame.filename][-1]
        kind = f"{type(error).__name__}-{Path(ours.filename).stem}-{ours.lineno}"
        if len(data) < self._shortest.get(kind, sys.maxsize):
            self._shortest[kind] = len(data)
            (self._folder / kind).write_bytes(data)

    def _conclude(self) -> None:
        figures = (self._minutes, time.process_time(), self._executions, len(self._shortest))
        print_table(
            ["Parser", "Minutes", "CPU seconds", "Executions", "Finds"],
            [[self._name, *(f"{figure:,.0f}" for figure in figures)]],
        )
        print(*(self._folder / kind for kind in self._shortest), sep="\n", flush=True)
        os._exit(bool(self._shortest))  # libFuzzer never returns, and takes an exit for a crash.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parser", choices=PARSERS)
    parser.add_argument("--minutes", type=float, default=10)
    args = parser.parse_args()
    folder = ROOT / ".cache" / "fuzz" / args.parser
    corpus, finds, words = folder / "corpus", folder / "finds", folder / "dictionary"
    for each in (corpus, finds):
        each.mkdir(parents=True, exist_ok=True)

    seeds, oracle = samples(PARSERS[args.parser].tests), getattr(oracles, args.parser)
    if oracle is oracles.imports:
        shutil.rmtree(home := folder / "stores", ignore_errors=True)
        home.mkdir()
        with sample_workspace(home) as sample:
            seeds += small_backups(oracles.exported(sample))
        oracle = partial(oracle, Workspace(cwd=home, db=str(home / "empty.db"), embeddings="off"))
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    words.write_text(dictionary(PARSERS[args.parser].sources))

    options = [f"-dict={words}", f"-artifact_prefix={finds}/", "-timeout=60", "-verbosity=0"]
    run = Run(args.parser, oracle, finds, args.minutes)
    atheris.Setup([sys.argv[0], str(corpus), *options], run.execute)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
