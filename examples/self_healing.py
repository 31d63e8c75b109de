"""A self-healing loop, with a function as the fixer: `python examples/self_healing.py`.

It works in a throwaway folder and store, and needs no key. The fixer here picks from a short list;
yours would send `brief.prompt` to a coding agent. With a key, each failure also gets a reflection.
"""

import shlex
import sys
import tempfile
from pathlib import Path

from reflexion import Brief, Reflexion

CHECK = """\
from prices import parse_price

for text, price in {"3.50": 3.5, "$3.50": 3.5, "$1,200.00": 1200}.items():
    assert parse_price(text) == price
"""
BROKEN = "float(text)"
IDEAS = {
    "Strip the currency sign.": "float(text.lstrip('$'))",
    "Keep only digits and the point.": "float(''.join(c for c in text if c in '0123456789.'))",
}


def heal_prices(folder: Path) -> bool:
    def write_parser(expression: str) -> None:
        (folder / "prices.py").write_text(f"def parse_price(text):\n    return {expression}\n")

    def fix(brief: Brief) -> str:
        """The buffer says what has been tried, so the fixer needs no memory of its own."""
        idea = next(idea for idea in IDEAS if not any(idea in entry for entry in brief.buffer))
        write_parser(IDEAS[idea])
        return idea

    (folder / "check.py").write_text(CHECK)
    write_parser(BROKEN)
    with Reflexion(cwd=folder, db=folder.parent / "reflexion.db", embeddings="off") as memory:
        healed = memory.heal(shlex.join([sys.executable, "-B", "check.py"]), fix)
    for attempt in healed.history:
        print(f"{attempt.attempt_number}. {attempt.tried.splitlines()[0]}\n   {attempt.reason}")
        if attempt.reflection:
            print(f"   Lesson: {attempt.reflection.lesson}")
    print(f"{healed.verdict} after {healed.attempts} attempts")
    return healed.verdict == "success"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        shop = Path(temporary, "shop")
        shop.mkdir()
        sys.exit(0 if heal_prices(shop) else 1)
