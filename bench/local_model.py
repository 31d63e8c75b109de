"""What becomes of a small model's replies, through the `openai` backend.

    python -m bench.local_model http://127.0.0.1:8080/v1 MODEL

Each lesson that is stored is printed, since only reading it shows whether it is one.
"""

import argparse
import os
from collections import Counter
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from bench.corpus.failures import Fault
from reflexion import Reflexion


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("model")
    parser.add_argument("--failures", type=int, default=20)
    parser.add_argument("--max-tokens", type=int, default=250)
    given = parser.parse_args()
    os.environ["OPENAI_BASE_URL"] = given.url
    settings = {"backend": "openai", "model": given.model, "max_tokens": given.max_tokens}

    dice, ends = Random(0), Counter[str]()
    with (
        TemporaryDirectory() as folder,
        Reflexion(db=Path(folder, "store.db"), embeddings="off", **settings) as memory,
    ):
        for number in range(1, given.failures + 1):
            error = Fault.draw(dice).printed(0, dice)
            result = memory.generate("Make the build pass", error, project=f"p{number}")
            said = result.reflection.lesson if result.reflection else result.notes[0]
            print(f"{number}. {error}\n   {result.status}: {said}", flush=True)
            ends[result.status if result.reflection else f"{result.status}: {said}"] += 1
        stats = memory.stats(scope="all")
    print(*(f"\n{count:3} {end}" for end, count in ends.most_common()))
    print(
        f"{stats.tokens.calls} calls. The store has {stats.total_failures} failures "
        f"and {stats.total_reflections} reflections."
    )


if __name__ == "__main__":
    main()
