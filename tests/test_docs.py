"""The manual says what the code does."""

import re

import pytest

from reflexion.service.base.settings import Settings
from tests.support.pages import PAGES, read
from tests.support.reference import generated_files
from tests.support.samples import CHECKOUT


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", read(page))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_generated_files_are_current():
    for path, text in generated_files().items():
        assert read(path) == text, f"{path} is behind the code; run `make docs`."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "", read(page))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    pages = [f"docs/{page.name}" for page in (CHECKOUT / "docs").glob("*.md")]
    assert [page for page in pages if page not in read("README.md")] == []


def test_every_setting_is_documented():
    page = read("docs/settings.md")
    assert [key for key in Settings.model_fields if f"`{key}`" not in page] == []


def test_every_variable_that_the_code_names_is_documented():
    code = "".join(map(read, (CHECKOUT / "server").rglob("*.py")))
    settings = {f"REFLEXION_{key.upper()}" for key in Settings.model_fields}
    others = set(re.findall(r"\bREFLEXION_[A-Z_]+", code)) - settings
    assert others - set(re.findall(r"REFLEXION_[A-Z_]+", read("docs/settings.md"))) == set()
