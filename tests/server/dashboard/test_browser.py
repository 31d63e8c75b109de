"""The page itself, in a real Chromium."""

import re
import shutil
from collections import Counter

import pytest

from reflexion.dashboard.sample import sample_workspace
from tests.support.dashboard import serving
from tests.support.samples import ERROR, LESSON, TASK, analysis
from tests.support.themes import forget_what_was_mined, remember_theme, remember_unrelated

pytestmark = pytest.mark.slow

playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
expect = playwright.expect
expect.set_options(timeout=30_000)

NAMES = ("chromium", "chromium-browser", "google-chrome")
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
TABS = {
    "Current task": "Attempt 3 of 3",
    "Attempt history": "pytest tests/api",
    "Reflections": "Take row locks in one fixed order",
    "Success rate": "finished tasks",
    "Patterns": "Lesson L001",
}


@pytest.fixture(scope="module")
def browser():
    if not (program := next(filter(None, map(shutil.which, NAMES)), None)):
        pytest.skip("Chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser, site):
    """A test fails if its page logs an error, opens an alert or asks another host for anything."""
    opened, trouble = browser.new_page(), []
    opened.on("console", lambda line: line.type in ("error", "warning") and trouble.append(line))
    opened.on("pageerror", lambda error: trouble.append(error))
    opened.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    opened.on("request", lambda each: "://127.0.0.1:" in each.url or trouble.append(each.url))
    yield opened
    opened.close()
    assert trouble == []


def tab(page, name):
    page.get_by_role("navigation", name="Tabs").get_by_role("link", name=name).click()
    expect(page).to_have_title(f"{name} · Reflexion")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def test_every_tab_of_the_sample_shows_in_light_dark_and_narrow(page, tmp_path):
    with sample_workspace(tmp_path) as workspace, serving(workspace, is_sample=True) as site:
        backgrounds = set()
        for scheme, width in (("light", 1280), ("dark", 1280), ("light", 340)):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 800})
            page.goto(site.url())
            expect(page.get_by_text("Sample store.")).to_be_visible()
            for name, text in TABS.items():
                tab(page, name)
                expect(page.locator("main")).to_contain_text(text)
                assert page.evaluate("document.documentElement.scrollWidth") <= width, name
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert len(backgrounds) == 2

        page.go_back()
        expect(page.locator("canvas")).to_have_count(6)
        drawn = page.evaluate(
            "Chart.getChart(document.querySelector('canvas')).data.datasets[0].data"
        )
        assert drawn == [each["successRate"] for each in site.read("success")["trend"]["periods"]]
        press(page, "Switch between light and dark")
        expect(page.locator("html")).to_have_css("color-scheme", "dark")
        page.goto("about:blank")


def test_an_empty_store_explains_how_to_begin_and_fills_live(page, site, memory):
    page.goto(site.url("/task"))
    expect(page.locator("main")).to_contain_text("reflexion install claude-code")
    task = memory.start("Parse the feed", "It parses").task_id
    expect(page.locator("main")).to_contain_text("Attempt 1 of 3")
    memory.evaluate(task, "Opened it as ASCII", success=False, reason=ERROR, analysis=analysis())
    expect(page.locator("main")).to_contain_text("Attempt 2 of 3")
    expect(page.locator(".buffer")).to_contain_text(LESSON)


def test_a_pattern_is_accepted_its_lesson_edited_and_then_rejected(page, site, memory, store):
    remember_theme(memory)
    remember_unrelated(memory)
    forget_what_was_mined(store)
    page.goto(site.url("/patterns"))
    expect(page.locator("main")).to_contain_text("Out of date")
    press(page, "Accept…")
    page.get_by_role("textbox", name="Lesson").fill("Migrate inside a transaction.")
    press(page, "Accept")
    expect(page.locator("article")).to_contain_text("Lesson L001")
    assert memory.show("L001").lesson.text == "Migrate inside a transaction."

    press(page, "Edit lesson")
    page.get_by_role("textbox", name="Lesson").fill("Always migrate inside a transaction.")
    press(page, "Save")
    expect(page.locator("article .lesson")).to_have_text("Always migrate inside a transaction.")
    assert memory.show("L001").lesson.text == "Always migrate inside a transaction."

    press(page, "Reject")
    page.get_by_role("dialog").get_by_role("button", name="Reject").click()
    expect(page.locator("article")).to_contain_text("Rejected")
    expect(page.locator("main")).not_to_contain_text("Out of date")
    assert store.lessons.all() == []


def test_a_reflection_is_found_and_corrected_by_keyboard(page, site, memory, store):
    def key_to(name):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent") == name:
                return page.keyboard.press("Enter")
        pytest.fail(f"The keyboard cannot reach {name}")

    memory.generate(TASK, ERROR, analysis=analysis())
    remember_unrelated(memory)
    page.goto(site.url("/reflections"))
    page.get_by_role("searchbox").fill(ERROR)
    page.keyboard.press("Enter")
    expect(page.locator(".reflection")).to_have_count(1)
    key_to(LESSON)
    expect(page.locator("main")).to_contain_text(re.compile("KeyError.*TRIGGERS.*Fix", re.DOTALL))

    key_to("Edit")
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type("Print the payload first.")
    key_to("Save")
    expect(page.locator("h1")).to_have_text("Print the payload first.")
    key_to("Retire")
    expect(page.get_by_role("button", name="Restore")).to_be_visible()
    assert not memory.query(ERROR).matches

    page.reload()
    press(page, "Forget")
    expect(page.get_by_role("dialog")).to_contain_text("failures: 1")
    press(page, "Forget")
    expect(page.locator(".reflection")).to_have_count(3)
    assert store.failures.all() == []


def test_the_project_switch_is_kept_in_the_url(page, site, memory):
    memory.generate(TASK, ERROR, analysis=analysis())
    memory.generate("Release", what_worked="Tagged first.", project="other & co")
    page.goto(site.url())
    expect(page.locator(".reflection")).to_contain_text(LESSON)
    page.get_by_label("Project").select_option("other & co")
    tab(page, "Patterns")
    tab(page, "Reflections")
    page.reload()
    expect(page.locator(".reflection")).to_contain_text("Tagged first.")
    page.get_by_label("Project").select_option("")
    expect(page.locator(".reflection")).to_have_count(2)


def test_html_in_every_stored_field_is_shown_as_text(page, site, memory, store):
    planted = Counter()

    def html(field):
        planted[field] += 1
        return f'</textarea><img src=x onerror="alert(1)">{field}<script>alert(2)</script>'

    def findings(*fields):
        return analysis(**{field: html(field) for field in fields})

    who = {"project": html("project"), "role": html("role")}
    remember_theme(memory, project=who["project"])
    [pattern] = memory.patterns(project=who["project"], threshold=0).patterns
    lesson = memory.accept(pattern.id, text=html("accepted")).lesson
    memory.edit(lesson.id, theme=html("theme"))
    memory.edit(
        pattern.reflection_ids[0], lesson=f"Run migrations in a transaction {html('member')}"
    )
    pending = memory.generate(html("pendingTask"), html("pendingError"), **who).failure_id
    noted = memory.generate(html("source"), what_worked=html("whatWorked"), **who).reflection
    reflection = memory.generate(
        html("task"),
        html("error"),
        stack_trace=html("stackTrace"),
        code=html("code"),
        previous_attempts=[html("previousAttempt")],
        task_id=html("tag"),
        analysis=findings("lesson", "whyItFailed", "nextTimeApproach"),
        **who,
    ).reflection
    memory.feedback(reflection.id, "helpful", note=html("note"))
    store.reflections.update(store.reflections.get(reflection.id), model=html("model"))
    check = f"test -f ready # {html('check')}"
    task = memory.start(html("goal"), html("criteria"), check=check, **who).task_id
    judged = memory.evaluate(task, html("tried"), success=False, reason=html("reason"))
    fixed = memory.generate(failure_id=judged.failure_id, analysis=analysis()).reflection
    memory.terminal_exec("touch ready", task_id=task, **who)
    memory.evaluate(task, "Made the file")
    [fix] = store.fixes.all()
    store.fixes.update(fix, commands=[html("command")], files=[html("file")], diff=html("diff"))
    metric = {"type": "perf_metric", "name": html("metric"), "value": 1, "unit": html("unit")}
    store.runs.update(store.runs.get(fix.run_id), signals=[metric])
    correction = {field: html(field) for field in ("issue", "recommendation", "targetAgent")}
    verdict = {"verdict": "revise", "reasoning": html("reasoning"), "corrections": [correction]}
    memory.review("plan", html("plan"), review=verdict, task_id=task, **who)
    store.reviews.update(store.reviews.all()[0], gate=html("gate"))

    stories = [f"/reflections/{each.id}" for each in (noted, fixed, lesson, reflection)]
    views = ["/task", "/attempts", "/reflections", "/success", "/patterns"]
    urls = [site.url(path) for path in (*views, f"/reflections/{pending}", *stories)]
    shown = ""
    for url in [f"{site.url('/reflections')}&shelf=pending", *urls]:
        page.goto(url)
        expect(page.locator("main h1")).to_be_visible()
        expect(page.locator(".busy")).to_have_count(0)
        expect(page.locator("main img, main script, select img")).to_have_count(0)
        shown += page.locator("body").text_content()
    assert [field for field in list(planted) if html(field) not in shown] == []

    press(page, "Edit")
    expect(page.get_by_role("textbox", name="Lesson")).to_have_value(html("lesson"))
    press(page, "Cancel")
    press(page, "Forget")
    expect(page.locator("blockquote")).to_have_text(html("lesson"))
