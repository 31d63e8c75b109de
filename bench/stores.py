"""Stores of made-up reflections, loaded by `reflexion import` and kept under .cache/bench/.

python -m bench.stores SIZE...
"""

import argparse
import hashlib
import json
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from itertools import chain, islice
from pathlib import Path

from bench.client import REFLEXION, environment, settings
from bench.corpus.failures import cases
from reflexion.search.engine import Search
from reflexion.service.base.settings import Settings
from reflexion_store import open_store

ROOT = Path(__file__).resolve().parents[1]
CACHE = ROOT / ".cache" / "bench"
CORPUS = ("bench/corpus/*.py", "bench/corpus/*.toml")
PROBE_SIZE = 300
"""Enough to meet every kind of error, which are drawn at random."""
DATABASE = "reflexion.db"
MODEL: str = Settings.model_fields["embeddings"].default


def fingerprint(patterns: Iterable[str]) -> str:
    files = sorted(file for pattern in patterns for file in ROOT.glob(pattern))
    return _digest(b"".join(map(Path.read_bytes, files)))


def load(db: Path | str, size: int, **variables: str) -> float:
    """Import the first `size` cases into a file or a database URL. Returns the seconds taken."""
    with tempfile.TemporaryDirectory() as folder:
        rows = Path(folder, "rows.jsonl")
        with rows.open("w", encoding="utf-8") as file:
            file.writelines(f"{json.dumps(case.arguments())}\n" for case in islice(cases(), size))
        command = [*REFLEXION, "import", "--json", str(rows)]
        env, started = environment(settings(db) | variables), time.perf_counter()
        imported = json.loads(subprocess.check_output(command, env=env))
        taken_s = time.perf_counter() - started
    if imported["reflections"] != size:
        raise RuntimeError(f"Expected {size:,} new reflections, but the import said {imported}.")
    return taken_s


def cached_store(size: int) -> Path:
    """Not to be written to. It is rebuilt when today's code would store something else."""
    version, schema = _probe()
    name = f"reflexion-{size}"
    db = CACHE / f"{name}-{version}" / DATABASE
    if db.exists():
        open_store(str(db)).close()  # This applies any new migrations.
        _match_indexes(db, schema)
        if _schema(db) != schema:
            shutil.rmtree(db.parent)
    return build_once(name, version, lambda folder: _build(folder / DATABASE, size)) / DATABASE


def _build(file: Path, size: int) -> None:
    load(file, size)
    with closing(open_store(str(file))) as store, closing(Search(store.index, MODEL)) as search:
        search.download()
        search.embed_missing()


def build_once(name: str, version: str, build: Callable[[Path], object]) -> Path:
    """A folder that `build` has filled. It replaces the other versions once it is whole."""
    folder = CACHE / f"{name}-{version}"
    if folder.exists():
        return folder
    print(f"Building {name}, once...", file=sys.stderr)
    started = time.perf_counter()
    with scratch() as building:
        build(building)
        if not folder.exists():  # Another benchmark may have built it meanwhile.
            for stale in CACHE.glob(f"{name}-*"):
                shutil.rmtree(stale)
            building.rename(folder)
    print(f"That took {time.perf_counter() - started:.0f} s.", file=sys.stderr)
    return folder


@contextmanager
def scratch() -> Iterator[Path]:
    """An empty folder on the checkout's disk, since /tmp may be memory, where writes are free."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as parent:
        (folder := Path(parent, "work")).mkdir()
        yield folder


@contextmanager
def scratch_copy(file: Path) -> Iterator[Path]:
    """The file, in a copy of its folder."""
    with scratch() as folder:
        shutil.copytree(file.parent, folder, dirs_exist_ok=True)
        yield folder / file.name


@cache
def _probe() -> tuple[str, dict[str, str]]:
    """A digest of the corpus and of what a small import puts into the index; and the schema.

    A digest of the sources would cost a rebuild of 100,000 for each reworded comment.
    """
    with scratch() as folder:
        _build(file := folder / DATABASE, PROBE_SIZE)
        return _digest(repr((fingerprint(CORPUS), *_indexed(file))).encode()), _schema(file)


def _indexed(file: Path) -> tuple[list[list[str]], list[tuple[str]]]:
    """The terms and vectors, which are the search's blobs, and the signatures. Ids are random."""
    tables = "SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE TABLE%' ORDER BY 1"
    with closing(sqlite3.connect(file)) as db:
        blobs = []
        for [table] in db.execute(tables).fetchall():
            if table.startswith("search_"):
                values = chain.from_iterable(db.execute(f"SELECT * FROM {table}"))
                blobs.append(sorted(repr(each) for each in values if isinstance(each, bytes)))
        return blobs, db.execute("SELECT signature FROM failures ORDER BY 1").fetchall()


def _schema(file: Path) -> dict[str, str]:
    """Each statement without its quotes and layout, which SQLite keeps as they were written."""
    with closing(sqlite3.connect(file)) as db:
        rows = db.execute("SELECT name, sql FROM sqlite_master WHERE sql IS NOT NULL").fetchall()
    return {name: re.sub(r'"| ?([(),]) ?', r"\1", " ".join(sql.split())) for name, sql in rows}


def _match_indexes(file: Path, wanted: dict[str, str]) -> None:
    """Trying out an index is common while tuning, and is not worth a new import."""
    found = _schema(file)
    differences = found.items() ^ wanted.items()
    if all(sql.startswith(("CREATE INDEX", "CREATE UNIQUE INDEX")) for _, sql in differences):
        with closing(sqlite3.connect(file)) as db:
            for name, _ in found.items() - wanted.items():
                db.execute(f'DROP INDEX "{name}"')
            for _, sql in wanted.items() - found.items():
                db.execute(sql)


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=6).hexdigest()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="+")
    for size in parser.parse_args().sizes:
        print(cached_store(size))


if __name__ == "__main__":
    main()
