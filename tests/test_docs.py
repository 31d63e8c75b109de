"""The manual says what the code does."""

import re
import subprocess

import pytest

from reflexion.service.settings import Settings
from tests.support.reference import generated_files
from tests.support.samples import CHECKOUT
from tests.support.server import REFLEXION

PAGES = [*CHECKOUT.glob("*.md"), *(CHECKOUT / "docs").glob("*.md")]


def read(path):
    return (CHECKOUT / path).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", read(page))


def without_ids(text):
    return re.sub(r"\b([a-z])_[0-9a-f]{8,}", r"\1_ID", text).strip()


def test_the_generated_files_are_current():
    for path, text in generated_files().items():
        assert read(path) == text, f"{path} is behind the code; run `make docs`."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "", read(page))
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    pages = [f"docs/{page.name}" for page in (CHECKOUT / "docs").glob("*.md")]
    assert [page for page in pages if page not in read("README.md")] == []


def test_every_setting_is_documented():
    assert [
        key for key in Settings.model_fields if f"`{key}`" not in read("docs/settings.md")
    ] == []


def test_the_readmes_session_prints_what_it_shows():
    [session] = blocks("README.md", "console")
    define = f'reflexion() {{ {" ".join(map(repr, REFLEXION))} "$@"; }}\n'
    for command, shown in re.findall(r"(?m)^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", session):
        printed = subprocess.check_output(["bash", "-c", define + command], text=True)
        assert without_ids(printed) == without_ids(shown)


def test_the_python_pages_examples_run(capsys):
    names = {}
    for block in blocks("docs/python.md", "python"):
        exec(block, names)
    assert capsys.readouterr().out.count("Check a key") == 2
