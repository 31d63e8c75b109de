import re
import sys

import pytest

from reflexion.text.stem import stemmer_for
from tests.support.samples import CHECKOUT

RUSSIAN = "проверяйте зависимости перед запуском миграций"


@pytest.mark.parametrize("language", ["english", "russian"])
def test_the_stemmer_in_python_gives_the_stems_that_stores_already_hold(monkeypatch, language):
    words = sorted(
        {*re.findall(r"\w+", f"{(CHECKOUT / 'README.md').read_text()} {RUSSIAN}".lower())}
    )
    compiled = stemmer_for(language)
    monkeypatch.setitem(sys.modules, "Stemmer", None)
    in_python = stemmer_for(language)
    assert type(in_python).__module__.startswith("snowballstemmer")
    assert in_python.stemWords(words) == compiled.stemWords(words)
