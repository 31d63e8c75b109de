import shutil
from contextlib import closing

import pytest

from reflexion.service.base.workspace import Workspace
from tests.support.dashboard import serving

NAMES = ("chromium", "chromium-browser", "google-chrome")
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
def site(migrated):
    """A dashboard on the store that `memory` writes to."""
    with closing(Workspace()) as workspace, serving(workspace) as served:
        yield served


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := next(filter(None, map(shutil.which, NAMES)), None)):
        pytest.skip("Chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser, site):
    """A test fails if its page logs an error, opens an alert or asks another host for anything."""
    opened, trouble = browser.new_page(), []
    opened.on(
        "console", lambda line: line.type in ("error", "warning") and trouble.append(line.text)
    )
    opened.on("pageerror", lambda error: trouble.append(error))
    opened.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    opened.on("request", lambda each: "://127.0.0.1:" in each.url or trouble.append(each.url))
    yield opened
    opened.close()
    assert [each for each in trouble if "409 (Conflict)" not in str(each)] == []
