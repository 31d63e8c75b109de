"""The page itself, in a real Chromium."""

import re
from collections import Counter
from contextlib import ExitStack

import pytest

from reflexion.dashboard.sample import sample_workspace
from reflexion_store.records import Decision
from tests.support.browser import expect, fall_behind, press, row, search, tab
from tests.support.cli import cli, cli_json
from tests.support.dashboard import serving
from tests.support.forks import fork
from tests.support.histories import accept_coverage
from tests.support.samples import ERROR, LESSON, TASK, analysis
from tests.support.themes import forget_what_was_mined, remember_theme, remember_unrelated
from tests.support.waiting import eventually, pid_in

pytestmark = pytest.mark.slow

TABS = {
    "Current task": "Attempt 3 of 3",
    "Attempt history": "pytest tests/api",
    "Reflections": "Take row locks in one fixed order",
    "Success rate": "finished tasks",
    "Patterns": "Lesson L002",
}
OVERFLOWING = """[...document.querySelectorAll("html, #tabs a, .segments a, .ring")]
    .filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.innerText)"""
FAINTEST_BADGE = """Math.min(...[...document.querySelectorAll(".badge")].map((badge) => {
    const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    const paint = (colour) => {
        pen.fillStyle = colour;
        pen.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data]
            .map((value) => ((value / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const layers = (each) => (each ? [...layers(each.parentElement), each] : []);
    const back = layers(badge).map((each) => paint(getComputedStyle(each).backgroundColor)).at(-1);
    const ink = paint(getComputedStyle(badge).color);
    return Math.max(back / ink, ink / back);
}))"""
MISSING = "ModuleNotFoundError: No module named 'yaml'"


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
                assert page.evaluate(FAINTEST_BADGE) >= 4.5, name
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert len(backgrounds) == 2

        page.evaluate("document.documentElement.style.fontSize = '200%'")
        assert page.evaluate(OVERFLOWING) == []
        page.go_back()
        expect(page.locator("canvas")).to_have_count(7)
        drawn = page.evaluate(
            "Chart.getChart(document.querySelectorAll('canvas')[1]).data.datasets[0].data"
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
    page.locator(".goal").dblclick(position={"x": 5, "y": 5})
    tried = "Changed app.py:\n--- app.py\n+    return total"
    memory.evaluate(task, tried, success=False, reason=ERROR, analysis=analysis())
    expect(page.locator("main")).to_contain_text("Attempt 2 of 3")
    assert page.evaluate("getSelection().toString()") == "Parse"
    expect(page.locator(".buffer")).to_contain_text(LESSON)
    expect(page.locator(".timeline strong")).to_have_text("Changed app.py:")
    for place in (".timeline pre", ".buffer"):
        assert "+    return total" in page.locator(place).inner_text()

    expect(page.get_by_text("Live")).to_be_visible()
    page.evaluate("() => { window.fetch = () => Promise.reject(new TypeError()) }")
    expect(page.get_by_role("alert")).to_contain_text("has stopped")
    expect(page.get_by_text("Live")).to_be_hidden()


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
    assert memory.show("L001").lesson.retired

    for member in memory.show("L001").members:
        memory.retire(member.id)
    mined_page(page, site)
    page.get_by_role("link", name="Rejected").click()
    press(page, "Undo")
    expect(page.locator("article")).to_contain_text("Accepted")
    assert memory.briefing().text.count("Always migrate inside a transaction.") == 1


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
    search(page, ERROR)
    expect(page.locator("#told li")).to_have_count(1)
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


def test_the_project_switch_is_kept_in_the_url_and_each_record_names_its_project(
    page, site, memory
):
    memory.generate(TASK, ERROR, analysis=analysis())
    memory.generate("Release", what_worked="Tagged first.", project="other & co")
    for project in (None, "other & co"):
        task = memory.start("Ship", "It is out", check="false", project=project).task_id
        memory.evaluate(task, "Pushed it")
    page.goto(site.url("/reflections"))
    expect(page.locator(".reflection")).to_contain_text(LESSON)
    expect(page.locator(".project:visible")).to_have_count(0)
    page.get_by_label("Project").select_option("other & co")
    tab(page, "Patterns")
    tab(page, "Reflections")
    page.reload()
    expect(page.locator(".reflection")).to_contain_text("Tagged first.")
    page.get_by_label("Project").select_option("")
    expect(page.locator(".reflection")).to_have_count(2)
    press(row(page, "other & co").and_(page.locator(".failure")), "Write a lesson")
    expect(page.get_by_role("dialog")).to_contain_text("In other & co")
    page.keyboard.press("Escape")
    for name, place in (("Current task", ".summary"), ("Attempt history", ".attempt")):
        tab(page, name)
        expect(page.locator(f"{place} .project:visible").first).to_have_text("other & co")
    tab(page, "Success rate")
    expect(page.locator(".totals tr").filter(has_text="other & co").locator("td")).to_have_text(
        ["1", "0", "0", "0", "0"]
    )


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
    views = ["/task", "/attempts", "/reflections", "/success", "/success/cost", "/patterns"]
    stories.insert(0, f"/reflections/{fix.id}")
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


def write_file(project, name, text):
    (folder := project / ".reflexion" / "lessons").mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text)


def mined_page(page, site):
    site.mined()
    page.goto(site.url("/patterns"))
    return page.locator("article")


def test_a_pasted_log_is_answered_as_the_agent_is_whatever_the_filters(
    page, site, memory, session, project
):
    session.fix()
    for number in range(6):
        memory.generate(TASK, ERROR, analysis=analysis(f"Check key {number}."), role=f"r{number}")
    write_file(project, "keys.md", f"Items have a price.\n\n## When\n\n```\n{ERROR}\n```\n")
    log = "".join(f"collected tests/test_{n}.py ... ok\n" for n in range(600)) + ERROR
    answer = memory.query(log)
    told = answer.applicable_lessons
    assert (len(told), told[0]) == (3, "Items have a price.")

    page.goto(site.url("/reflections"))
    search(page, log)
    expect(page.locator("#told li a")).to_have_text(told)
    expect(page.locator(".reflection")).to_have_count(4)
    expect(page.locator(".fix")).to_contain_text("prices.py")
    page.get_by_label("State").select_option("retired")
    expect(page.locator(".reflection")).to_have_count(0)
    page.reload()
    expect(page.locator("#told li a")).to_have_text(told)
    assert page.get_by_role("searchbox").input_value() == log
    search(page, "CUDA driver is too old")
    expect(page.locator("#told")).to_contain_text("told nothing")


def test_a_search_shows_every_approach_and_follows_the_store(page, site, memory):
    findings = analysis(nextTimeApproach="undefined items need a default.")
    found = memory.generate(TASK, ERROR, analysis=findings).reflection
    page.goto(site.url("/reflections"))
    search(page, ERROR)
    expect(page.locator("#told")).to_contain_text("undefined items need a default.")
    memory.retire(found.id)
    expect(page.locator("#told")).to_contain_text("told nothing")
    expect(page.locator(".reflection")).to_contain_text("Retired")

    for number in range(23):
        memory.generate("Task", what_worked=f"Used zanzibar v{number}.")
    search(page, "zanzib")
    expect(page.locator(".pager")).to_contain_text("1–20 of 23")
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".reflection")).to_have_count(3)


def test_a_story_pairs_each_failure_with_its_own_fix(page, site, memory, session, store):
    session.fix(text="key = 'price'\n")
    story = memory.generate(failure_id=store.failures.all()[0].id, analysis=analysis()).reflection
    log = "".join(f"Copied layer {n}\n" for n in range(80)) + "OSError: the disk is full"
    memory.generate("Ship it", log, analysis=analysis())
    page.goto(site.url(f"/reflections/{story.id}"))
    expect(page.locator(".timeline pre:visible")).to_have_text("OSError: the disk is full")
    expect(page.locator(".timeline > li").nth(2)).to_contain_text("No check has shown a fix")
    expect(page.locator(".earlier")).to_contain_text(
        re.compile("KeyError.*prices.py.*Passed", re.S)
    )


def test_an_edit_neither_overwrites_nor_merges_nor_silences_unasked(page, site, memory, lesson):
    other = memory.generate("Release", what_worked="Tag first.").reflection.id
    page.goto(site.url(f"/reflections/{lesson}"))
    press(page, "Edit")
    memory.edit(lesson, lesson="Theirs.", why_it_failed="Their reason.")
    dialog, text = page.get_by_role("dialog"), page.get_by_role("textbox", name="Lesson")
    text.fill("Mine.")
    page.get_by_label("Confidence").fill("0.3")
    expect(dialog.get_by_text("Below 0.5, no agent is told")).to_be_visible()
    press(page, "Save")
    expect(dialog).to_contain_text('now says "Theirs."')
    assert memory.show(lesson).reflection.lesson == "Theirs."
    press(page, "Replace it with mine")
    expect(page.locator("h1")).to_have_text("Mine.")
    expect(page.locator("main")).to_contain_text("Not told: below 0.5")
    assert memory.show(lesson).reflection.why_it_failed == "Their reason."

    press(page, "Edit")
    text.fill("Tag first.")
    press(page, "Save")
    expect(dialog).to_contain_text("would merge the two")
    assert memory.show(lesson).reflection.lesson == "Mine."
    press(page, "Merge them")
    expect(page).to_have_url(re.compile(other))


def test_a_stale_tab_overturns_no_decision(page, site, memory, store):
    remember_theme(memory)
    card = mined_page(page, site)
    fall_behind(page)
    memory.accept(store.decisions.all()[0].id, text="Migrate with care.")
    press(card, "Accept…")
    press(page, "Accept")
    expect(page.get_by_role("dialog")).to_contain_text("accepted meanwhile")
    assert [each.text for each in store.lessons.all()] == ["Migrate with care."]

    store.decisions.update(store.decisions.all()[0], status="candidate")
    forget_what_was_mined(store)
    mined_page(page, site)
    fall_behind(page)
    memory.accept(store.decisions.all()[0].id, text="Migrate with care.")
    press(card, "Reject")
    expect(page.locator(".toast")).to_contain_text("accepted meanwhile")
    assert [each.text for each in store.lessons.all()] == ["Migrate with care."]


def test_a_rejection_moves_no_card_and_can_be_undone(page, site, memory, store):
    remember_theme(memory)
    lesson = accept_coverage(memory, text="Cover it.", is_global=True)[1]
    memory.pin(lesson)
    before = store.lessons.get(lesson).model_dump(exclude={"created_at"})
    cards = mined_page(page, site)
    expect(cards).to_have_count(2)
    places = [each.bounding_box() for each in cards.all()]
    candidate = cards.filter(has_text="migrations")
    candidate.get_by_role("button", name="Reject").dblclick(delay=100)
    expect(candidate).to_contain_text("Rejected")
    expect(page.get_by_text("Up to date")).to_be_visible()
    assert [each.bounding_box() for each in cards.all()] == places
    assert sorted(each.status for each in store.decisions.all()) == ["accepted", "rejected"]
    press(candidate, "Undo")
    expect(candidate).not_to_contain_text("Rejected")

    press(cards.filter(has_text="Cover it."), "Reject")
    press(page.get_by_role("dialog"), "Reject")
    expect(cards.filter(has_text="Rejected")).to_have_count(1)
    press(page.locator(".toast"), "Undo")
    eventually(lambda: store.lessons.get(lesson).model_dump(exclude={"created_at"}) == before)


def test_patterns_are_suggested_by_the_learned_threshold_with_one_from_below(
    page, site, memory, store, project
):
    remember_theme(memory)
    for place in ("by hand", "for hours", "in a jar"):
        memory.generate(f"Bake {place}", what_worked=f"Cache the oven's tokens {place}.")
    rejected = {"project": str(project), "status": "rejected", "confidence": 0.95}
    store.decisions.add(*(Decision(id=f"p_{n}", reflection_ids=[], **rejected) for n in range(10)))
    [suggested] = cli_json("suggest")["patterns"]
    cards = mined_page(page, site)
    expect(cards).to_contain_text(re.compile(f"{suggested['theme']}.*Below the threshold"))
    expect(page.locator("main")).to_contain_text("(10 so far), and is now 90%")
    page.get_by_role("link", name="1 below the threshold").click()
    expect(cards).to_have_count(2)


def test_every_project_is_what_its_box_says(page, site, memory, store):
    remember_theme(memory, stop=2, project="api")
    remember_theme(memory, start=2, stop=4, project="web")
    page.goto(site.url("/patterns") + "&scope=all")
    box = page.get_by_label("Recall it in every project")
    press(page, "Accept…")
    expect(box).to_be_checked()
    box.uncheck()
    press(page, "Accept")
    for is_global in (False, True, False):
        press(page, "Edit lesson")
        expect(box).to_be_checked(checked=is_global)
        assert store.lessons.get("L001").is_global == is_global
        box.set_checked(not is_global)
        press(page, "Save")
        expect(page.get_by_role("dialog")).to_have_count(0)


def test_fixes_and_every_kind_of_lesson_are_listed_pinned_and_retired(
    page, site, memory, session, store, project
):
    session.fix()
    accept_coverage(memory, text="Cover it.")
    memory.pin("Never push to main.")
    write_file(project, "style.md", "Write short commits.")
    page.goto(site.url("/reflections"))
    fix = page.locator(".fix")
    fix.get_by_role("button", name="Retire").dblclick(delay=100)
    expect(fix).to_contain_text("Retired")
    assert not memory.query(ERROR).fixes
    press(fix, "Restore")
    expect(fix).not_to_contain_text("Retired")
    press(row(page, "Cover it."), "Retire")
    expect(row(page, "Cover it.")).to_contain_text("Retired")
    press(row(page, "Never push"), "Unpin")
    expect(row(page, "Never push")).to_contain_text("Retired")
    press(page, "Undo")
    expect(row(page, "Never push")).to_contain_text("Pinned")
    press(fix, "Pin")
    expect(fix.get_by_role("button", name="Unpin")).to_be_visible()
    briefing = memory.briefing().text
    assert [each in briefing for each in ("Cover it", "Never push", "prices.py")] == [0, 1, 1]

    fix.get_by_role("link").click()
    expect(page.locator(".episode .badge")).to_have_text(["Failed", "Edited", "Passed"])
    press(page, "Edit")
    page.get_by_role("textbox", name="Lesson").fill("Read the price, not the cost.")
    press(page, "Save")
    expect(page.locator("h1")).to_have_text("Read the price, not the cost.")
    page.go_back()
    row(page, "Write short commits.").get_by_role("link").click()
    expect(page.locator("main")).to_contain_text(".reflexion/lessons/style.md")


def test_all_that_says_the_same_shares_one_pin(page, site, memory, session, lesson, store):
    for name in ("shop", "cart"):
        session.another(name).fail(f"ModuleNotFoundError: No module named '{name}'")
        session.another(name).succeed("PYTHONPATH=src python3 check.py")
    words = memory.pin(LESSON).lesson.id
    page.goto(site.url("/reflections"))
    expect(page.locator(".reflection button")).to_have_text(["Unpin", "Retire"])
    press(page.locator(".fix").first, "Pin")
    press(page.locator(".fix").last, "Unpin")
    expect(page.locator(".fix").get_by_role("button", name="Pin", exact=True)).to_have_count(2)

    page.goto(site.url(f"/reflections/{words}"))
    press(page, "Unpin")
    expect(page.get_by_role("button", name="Restore")).to_be_visible()
    assert [each.retired for each in store.lessons.all()] == [True, True]


def test_a_store_of_failures_alone_fills_live_and_each_can_be_acted_on(page, site, memory, session):
    session.fail("OSError: the disk is full", "make image")
    page.goto(site.url("/reflections"))
    page.get_by_role("searchbox").fill("half a thought")
    for name in "abc":
        session.another(name).fail()
    expect(row(page, "KeyError")).to_contain_text("3 times")
    press(row(page, "KeyError"), "Write a lesson")
    page.get_by_role("textbox", name="Lesson").fill("  ")
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("Write the lesson first.")
    page.get_by_role("textbox", name="Lesson").fill(LESSON)
    for _ in range(3):
        page.keyboard.press("Escape")
    press(page, "Save")
    expect(page.locator(".reflection")).to_contain_text(LESSON)
    assert memory.query(ERROR).applicable_lessons == [LESSON]
    press(row(page, "disk is full"), "Forget")
    press(page.get_by_role("dialog"), "Forget")
    expect(page.locator(".failure")).to_have_count(0)
    expect(page.get_by_role("searchbox")).to_have_value("half a thought")


def test_a_written_lesson_that_is_known_says_so(page, site, session, lesson):
    session.fail("OSError: the disk is full", "make image")
    page.goto(site.url("/reflections"))
    press(page, "Write a lesson")
    page.get_by_role("textbox", name="Lesson").fill(LESSON)
    press(page, "Save")
    expect(page.locator(".toast")).to_contain_text(f"{lesson} says this already")


def test_attempts_are_filtered_and_every_review_is_reached(page, site, memory):
    for goal, errors in (("Parse", [ERROR, "OSError: disk full"]), ("Ship", [ERROR])):
        task = memory.start(goal, "It works").task_id
        for error in errors:
            memory.evaluate(task, f"Tried to {goal}", success=False, reason=error)
    memory.evaluate(task, "Shipped", success=True)
    for number in range(8):
        memory.review(f"gate {number}", "A plan", review={"verdict": "approved"}, task_id=task)
    page.goto(site.url("/attempts"))
    rows = page.locator(".attempt")
    page.get_by_role("link", name="Failed", exact=True).click()
    expect(rows).to_have_count(3)
    choices = page.get_by_label("Task", exact=True)
    expect(choices).to_contain_text(re.compile(r"\d:\d\d:\d\d.*Succeeded · Ship.*Open · Parse"))
    choices.select_option(task)
    expect(rows).to_have_count(1)
    page.get_by_role("link", name="Same failure").click()
    expect(rows).to_contain_text(["Tried to Ship", "Tried to Parse"])
    expect(rows).to_have_count(2)
    page.get_by_role("link", name="All 8 reviews").click()
    expect(page.locator("main")).to_contain_text("gate 0")


def test_the_place_in_a_list_outlasts_an_action(page, site, memory):
    for number in range(40):
        memory.generate("Task", what_worked=f"Used v{number}.", role="qa")
    address = site.url("/reflections") + "&role=qa&offset=20"
    page.goto(address)
    press(row(page, "Used v9."), "Retire")
    place = page.evaluate("scrollY")
    expect(row(page, "Used v9.")).to_contain_text("Retired")
    assert page.evaluate("scrollY") == place > 0

    row(page, "Used v10.").get_by_role("link").click()
    expect(page.locator("h1")).to_have_text("Used v10.")
    press(page, "Forget")
    press(page.get_by_role("dialog"), "Forget")
    expect(page.locator(".reflection")).to_have_count(19)
    assert (page.url, page.evaluate("scrollY")) == (address, place)


def test_two_heals_are_seen_from_their_first_check_to_their_interruption(
    page, site, memory, store, home
):
    def heal(name):
        check = f"echo $$ > {home}/{name}; until rm {home}/{name}.go; do sleep 0.05; done; false"
        with (home / "printed").open("w+b") as file:
            arguments = ("heal", "--task", name, "--check", check, "--fix", "sleep 60")
            healers.callback(
                (process := fork(*arguments, stdin=file, stdout=file, stderr=file)).wait
            )
        healers.callback(process.terminate)
        pid_in(home / name)
        return process

    with ExitStack() as healers:
        first = heal("first")
        page.goto(site.url("/task"))
        expect(page.locator(".timeline")).to_contain_text("Running the check")
        heal("second")
        (home / "second.go").touch()
        under_way = page.get_by_role("navigation", name="Under way").get_by_role("link")
        expect(under_way).to_contain_text(["Running the check", "The fixer is at work"])
        expect(page.locator(".goal")).to_have_text("first")
        first.terminate()
        expect(page.locator(".summary")).to_contain_text(re.compile("Interrupted.*first"))
        under_way.click()
        expect(page.locator(".timeline > li").last).to_contain_text("First check")


def test_it_opens_with_what_needs_a_person_and_each_figure_opens_its_advice(
    page, site, memory, session, store
):
    told = "Run `uv run pytest`."
    session.fail(MISSING, "pytest")
    memory.generate(failure_id=store.failures.all()[0].id, analysis={"lesson": told})
    for name in "abcd":
        (agent := session.another(name)).fail(MISSING, "pytest")
        if name == "a":
            agent.succeed("uv run pytest", "3 passed in 0.1s")
            continue
        for _ in range(2):
            agent.fail(MISSING, "pytest")
        agent.fail("bash: jq: command not found", "jq . a.json", code=127)
    page.goto(site.url())
    tiles = ["4failures", "1of 4", "Saved", "Cost", "repeats62%"]
    expect(page.locator(".tile")).to_contain_text(tiles)
    assert "62% of failures came back" in cli("stats").stdout
    failing = page.locator(".failing").filter(has_text=told)
    expect(failing).to_contain_text(re.compile("no help in 3 of 3 sessions.*ignored in 3"))
    expect(page.locator(".cause").first).to_contain_text(re.compile("yaml.*Has a lesson"))
    expect(page.locator(".waiting")).to_contain_text("jq: command not found")

    meetings = page.locator(".meeting")
    for figure, texts in {
        "Helped": [f"Applied{told}"],
        "Not helped": [f"Ignored{told}"] * 3,
        "Costly repeats": ["The agent was told nothing", "Ignored"] * 2 + ["Ignored"],
        "Cost": [told] * 4,
    }.items():
        page.get_by_role("link", name=figure, exact=True).first.click()
        expect(meetings).to_have_count(len(texts))
        expect(meetings).to_contain_text(texts)
    meetings.get_by_role("link", name=told).first.click()
    verified = page.locator(".timeline > li").filter(has_text="Verified")
    expect(verified).to_contain_text(re.compile("uv run pytest.*Passed"))

    tab(page, "Success rate")
    press(failing, "Retire")
    expect(page.locator(".waiting")).to_contain_text(["yaml", "jq"])
    expect(failing).to_have_count(0)


def test_a_rule_that_was_said_again_is_given_its_act_and_retired(page, site, session, server):
    rule, said = "Run make lint before you push.", "always run make lint before you push"
    for each in (session, session.another()):
        each.say(f"No, {said}.")
        each.answer("PreToolUse", tool_name="mcp__r__reflexion_remember", tool_input={"said": said})
        server.call("reflexion_remember", rule=rule, said=said)
    page.goto(site.url())
    expect(page.locator(".again")).to_contain_text("Said again 1 time")
    press(page.locator(".again"), "Edit")
    page.get_by_label("Tell it before").fill("git push\n\n  gh pr create\n")
    press(page, "Save")
    expect(page.locator(".again .chip:visible")).to_have_text(
        ["before git push", "before gh pr create"]
    )
    assert rule in session.another("three").held("git push")

    page.get_by_role("link", name="Held").click()
    page.locator(".meeting").get_by_role("link", name=rule).click()
    expect(page.locator("main")).to_contain_text(re.compile(f"You said{said}.*A call was held"))
    press(page, "Retire")
    expect(page.get_by_role("button", name="Restore")).to_be_visible()
    assert not session.another("four").held("git push")
