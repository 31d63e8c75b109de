"""Stores of made-up reflections, loaded by `reflexion import` and kept under .cache/bench/.

python -m bench.stores SIZE...
"""

import argparse
import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from bench.client import REFLEXION, environment, settings
from bench.corpus.failures import cases

ROOT = Path(__file__).resolve().parents[1]
CACHE = ROOT / ".cache" / "bench"
CORPUS = ("bench/corpus/*.py", "bench/corpus/*.toml")
LAYOUT = ("store/reflexion_store/sqlite/migrations/*.py", "store/reflexion_store/sqlite/index.py")
INDEXING = ("store/reflexion_store/search/*.py",)
DATABASE = "reflexion.db"


def fingerprint(patterns: Iterable[str]) -> str:
    files = sorted(file for pattern in patterns for file in ROOT.glob(pattern))
    return hashlib.blake2b(b"".join(map(Path.read_bytes, files)), digest_size=6).hexdigest()


def load(db: Path | str, size: int) -> None:
    """Import the first `size` cases, with their vectors, into a file or a database URL."""
    with tempfile.TemporaryDirectory() as folder:
        rows = Path(folder, "rows.jsonl")
        with rows.open("w", encoding="utf-8") as file:
            file.writelines(f"{json.dumps(case.arguments())}\n" for case in islice(cases(), size))
        command = [*REFLEXION, "import", "--json", str(rows)]
        imported = json.loads(subprocess.check_output(command, env=environment(settings(db))))
    if imported["reflections"] != size:
        raise RuntimeError(f"Expected {size:,} new reflections, but the import said {imported}.")


def cached_store(size: int) -> Path:
    """Not to be written to. It is rebuilt when the corpus, the schema or the search changes."""
    folder = CACHE / f"reflexion-{size}-{fingerprint([*CORPUS, *LAYOUT, *INDEXING])}"
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        print(f"Importing {size:,} reflections, once...", file=sys.stderr)
        started = time.perf_counter()
        with tempfile.TemporaryDirectory(dir=CACHE) as building:
            load(Path(building, "store", DATABASE), size)
            if not folder.exists():  # Another benchmark may have built it meanwhile.
                for stale in CACHE.glob(f"reflexion-{size}-*"):
                    shutil.rmtree(stale)
                Path(building, "store").rename(folder)
        print(f"That took {time.perf_counter() - started:.0f} s.", file=sys.stderr)
    return folder / DATABASE


@contextmanager
def scratch_copy(file: Path) -> Iterator[Path]:
    """The file in a copy of its folder. That is on the same disk, since /tmp may be memory."""
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        shutil.copytree(file.parent, scratch, dirs_exist_ok=True)
        yield Path(scratch, file.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="+")
    for size in parser.parse_args().sizes:
        print(cached_store(size))


if __name__ == "__main__":
    main()
