"""The manual's pages, and the blocks of code on them."""

import re

from tests.support.samples import CHECKOUT

PAGES = sorted([*CHECKOUT.glob("*.md"), *(CHECKOUT / "docs").glob("*.md")])


def read(path):
    return (CHECKOUT / path).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", read(page))
