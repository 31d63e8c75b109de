"""The schema, as numbered steps. What a released step makes never changes: a change is a new step.

A step is written in SQLite's dialect, which `postgres/migrations.py` translates. A statement that
follows the line `-- SQLite only.` or `-- PostgreSQL only.` is left out by the other backend.
"""

import re
from pathlib import Path
from typing import Literal

STEPS = {file.stem: file for file in sorted(Path(__file__).parent.glob("m*.sql"))}


def statements(step: str, backend: Literal["SQLite", "PostgreSQL"]) -> list[str]:
    found = re.split(r";(?:\n|$)", STEPS[step].read_text(encoding="utf-8"))
    other = "-- PostgreSQL only." if backend == "SQLite" else "-- SQLite only."
    return [each for each in found if each.strip() and other not in each]
