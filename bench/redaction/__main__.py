"""How much of the labelled set redaction gets right, and how long it takes where nothing is secret.

python -m bench.redaction [--seeds N]
"""

import argparse
import sys
from collections import Counter
from pathlib import Path
from timeit import repeat

from bench.redaction.samples import samples
from bench.timing import Target, conclude, print_table
from reflexion.text.redact import redact

ROOT = Path(__file__).resolve().parents[2]
TEXTS = {
    "A command": "GOFLAGS=-mod=mod go test ./... -run TestCheckout",
    "8 kB of tools' output": (ROOT / "tests/server/terminal/samples.txt").read_text("utf-8")[:8000],
    "A module about tokens": (ROOT / "server/reflexion/mcp/http/auth.py").read_text("utf-8"),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100, help="how often each slot is filled")
    seeds = range(parser.parse_args().seeds)
    secrets = [each for seed in seeds for each in samples("secrets", seed)]
    harmless = [each for seed in seeds for each in samples("harmless", seed)]
    leaked = Counter(each.template for each in secrets if each.leaks_in(redact(each.text)))
    changed = Counter(each.template for each in harmless if redact(each.text) != each.text)
    print_table(["Wrong", "Times"], ([t, str(n)] for t, n in (leaked + changed).most_common()))
    print_table(["Text", "Microseconds"], ([name, _time(text)] for name, text in TEXTS.items()))
    return conclude(
        [
            Target("Secrets left, %", 100 * leaked.total() / len(secrets), 5),
            Target("Harmless texts changed, %", 100 * changed.total() / len(harmless), 3),
        ]
    )


def _time(text: str) -> str:
    return f"{min(repeat(lambda: redact(text), number=1, repeat=200)) * 1e6:.0f}"


if __name__ == "__main__":
    sys.exit(main())
