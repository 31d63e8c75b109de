"""What a person does on the dashboard's page. Without Playwright, whoever imports it is skipped."""

import pytest

playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
expect = playwright.expect
expect.set_options(timeout=30_000)


def tab(page, name):
    page.get_by_role("navigation", name="Tabs").get_by_role("link", name=name).click()
    expect(page).to_have_title(f"{name} · Reflexion")


def press(within, name):
    within.get_by_role("button", name=name, exact=True).last.click()


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    page.keyboard.press("Enter")


def row(page, text):
    return page.locator(".record").filter(has_text=text)


def fall_behind(page):
    """As a tab in the background does, it stops reading the store."""
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")
    page.evaluate("Object.defineProperty(document, 'hidden', { value: true })")
