import pytest

from reflexion import NotFound
from reflexion.service.lessons import patterns
from reflexion.service.stats.totals import Counts
from tests.support.cli import cli_json
from tests.support.histories import live_a_past
from tests.support.samples import ERROR, LESSON, TASK, analysis
from tests.support.themes import forget_what_was_mined, remember_theme, remember_unrelated
from tests.support.waiting import eventually


def test_a_folder_with_no_records_shows_the_projects_that_have_some(site, memory, project):
    assert site.read("overview")["isEmpty"]
    memory.generate(TASK, ERROR, project="shop")
    assert site.read("overview")["project"] == "shop"
    memory.start("Parse the feed", "It parses", project="feeds")
    overview = site.read("overview")
    assert (overview["project"], overview["projects"]) == (None, ["feeds", "shop"])
    assert site.read("overview", project="new")["isEmpty"]
    memory.generate(TASK, ERROR)
    assert site.read("overview")["project"] == str(project)


def test_the_current_task_is_the_one_last_worked_on(site, memory):
    assert site.read("task")["task"] is None
    first = memory.start("Parse the feed", "It parses", check="false").task_id
    second = memory.start("Ship it", "It is shipped").task_id
    assert site.read("task")["task"]["id"] == second

    judged = memory.evaluate(first, "Opened it as ASCII", analysis=analysis())
    tab = site.read("task")
    assert (tab["task"]["id"], tab["attemptsLeft"], tab["buffer"]) == (first, 2, judged.buffer)
    [attempt] = tab["attempts"]
    assert (attempt["check"]["heat"]["tier"], attempt["reflection"]["lesson"]) == ("cool", LESSON)
    assert site.read("task", id=second)["others"][0]["id"] == first


def test_the_history_has_verdicts_commands_and_reviews(site, memory):
    live_a_past(memory)
    tab = site.read("attempts")
    assert [each["attempt"]["verdict"] for each in tab["attempts"]] == ["success", "retry"]
    assert [each["runs"] for each in tab["commands"]] == [2, 1]
    assert tab["reviews"][0]["corrections"][0]["recommendation"] == "Fit on train only."
    failed = tab["attempts"][1]["attempt"]
    for wanted in ({"verdict": "retry"}, {"verdict": "failed"}, {"failureId": failed["failureId"]}):
        assert site.read("attempts", taskId=failed["taskId"], **wanted)["total"] == 1
    assert site.read("pending")["failures"][0]["task"] == "Reach the database"


def test_reflections_are_filtered_and_paged_newest_first(site, memory):
    for number in range(23):
        memory.generate("Task", what_worked=f"Used v{number}.", role=("qa", "ops")[number % 2])
    last_page = site.read("reflections", offset=20)
    assert [each["lesson"] for each in last_page["reflections"]][::2] == ["Used v2.", "Used v0."]
    assert (last_page["total"], last_page["roles"]) == (23, ["ops", "qa"])
    assert site.read("reflections", role="ops")["total"] == 11
    assert site.read("reflections", state="retired")["reflections"] == []


def test_search_is_recalls_and_says_when_it_shows_only_the_nearest(site, memory):
    memory.generate(TASK, ERROR, analysis=analysis())
    remember_unrelated(memory)
    found = site.read("reflections", query=ERROR)
    assert found["told"]["matches"]
    assert found["relevance"] == {each.id: each.relevance for each in memory.query(ERROR).matches}
    nearest = site.read("reflections", query="CUDA driver is too old")
    assert nearest["reflections"]
    assert not nearest["told"]["matches"]


def test_search_finds_what_no_agent_is_told_by_its_words_its_error_or_its_id(site, memory, session):
    def found(text, **filters):
        return site.change("search", query=text, **filters)["ids"]

    unsure = memory.generate(TASK, ERROR, analysis=analysis("Use 100% of it.", confidence=0.1))
    session.fail("ModuleNotFoundError: No module named 'shop'", "pytest")
    session.succeed("uv run pytest", "3 passed in 0.1s")
    [fix], pin = memory.list(fixes=True).fixes, memory.pin("Never push to main.").lesson
    for each in (fix, pin):
        memory.retire(each.id)
    for text in (ERROR, "OF 100%", unsure.reflection.id[:7]):
        assert found(text) == [unsure.reflection.id]
    assert found(fix.id) == found(fix.text) == found("pytest", state="retired") == [fix.id]
    assert found("push never") == found(pin.id) == [pin.id]
    assert found(fix.failure_id) == [fix.failure_id, fix.id]
    assert found("1_0") == found("pytest", state="verified") == []


def test_a_story_of_a_success_says_where_it_was_drawn(site, memory):
    noted = memory.generate("Release 2.0", what_worked="Tagged first.").reflection
    assert site.read("story", id=noted.id)["otherSources"][0]["task"] == "Release 2.0"


def test_the_page_the_command_and_the_tool_agree(site, memory, server):
    live_a_past(memory)
    printed = cli_json("stats", "--since", "7d")
    assert printed["trend"]["periods"][-1]["successRate"] == 1
    shown = site.read("success", since="7d")
    assert all(shown[key] == printed[key] for key in Counts.model_json_schema()["properties"])
    assert site.read("causes", since="7d")["totalWaiting"] == printed["waitingCauses"]
    assert sum(site.read("pending")["times"].values()) == printed["waitingFailures"]
    assert server.call("reflexion_stats", since="7d") == printed


def test_a_reflection_is_edited_retired_restored_and_forgotten(site, memory, store):
    target = memory.generate(TASK, ERROR, analysis=analysis()).reflection.id
    site.change("edit", id=target, lesson="Inspect the zanzibar payload.")
    assert memory.query(ERROR).applicable_lessons == ["Inspect the zanzibar payload."]
    site.change("retire", id=target)
    assert not memory.query(ERROR).matches
    site.change("restore", id=target)
    assert site.read("loss", id=target)["removed"]["failures"] == 1
    assert memory.query(ERROR).matches
    site.change("forget", id=target)
    with pytest.raises(NotFound):
        memory.show(target)
    assert store.failures.all() == []


def test_pages_answer_at_once_while_patterns_are_mined_elsewhere(site, memory, store, monkeypatch):
    remember_theme(memory)
    remember_unrelated(memory)
    forget_what_was_mined(store)
    monkeypatch.setattr(patterns, "mine_store", lambda *_, **__: pytest.fail("a page mined"))
    assert site.read("success")["totalReflections"] == 8
    waiting = site.read("patterns")
    assert (waiting["stale"], waiting["patterns"]) == (True, [])

    mined = site.mined()
    [pattern] = mined["patterns"]
    assert set(mined["members"]) == set(pattern["reflectionIds"])
    assert site.read("patterns", status="accepted")["total"] == 0


def test_a_mining_that_fails_is_reported(site, memory, store, monkeypatch):
    remember_theme(memory)
    forget_what_was_mined(store)
    monkeypatch.setattr("sys.executable", "false")
    assert "Mining failed" in eventually(lambda: site.read("patterns")["notes"])[0]


def test_what_is_forgotten_during_a_mining_is_not_written_back(memory, store, monkeypatch):
    last = remember_theme(memory).reflection
    forget_what_was_mined(store)
    mine_store = patterns.mine_store

    def mine_then_forget(*arguments, **options):
        mined = mine_store(*arguments, **options)
        memory.forget(last.id)
        return mined

    monkeypatch.setattr(patterns, "mine_store", mine_then_forget)
    assert patterns.survey(store, None, min_confidence=0.5)
    assert store.surveys.all() == []


def test_a_project_with_only_lessons_is_not_empty(site, memory, project):
    (folder := project / ".reflexion" / "lessons").mkdir(parents=True)
    (folder / "style.md").write_text("Write short commits.")
    memory.pin("Never push to main.", project="shop")
    overview = site.read("overview")
    assert (overview["isEmpty"], overview["projects"]) == (False, [str(project), "shop"])
    assert [site.read("lessons", project=name)["total"] for name in overview["projects"]] == [1, 1]


def test_a_failure_is_given_a_lesson_only_by_the_person(site, memory, claude, session):
    session.fail()
    [failure] = site.read("pending")["failures"]
    assert (
        site.request("POST", "/api/reflect", json={"failureId": failure["id"]}).status_code == 400
    )
    assert not claude.prompts
    session.fix()
    assert site.read("pending")["total"] == 0


def test_an_error_is_pending_only_while_its_project_has_no_lesson_on_it(site, memory, session):
    memory.generate(TASK, ERROR, analysis=analysis(), project="elsewhere")
    for name in "abc":
        session.another(name).fail()
    assert list(site.read("pending")["times"].values()) == [3]
    written = memory.generate(TASK, ERROR, analysis=analysis()).reflection
    assert site.read("pending")["total"] == 0
    memory.retire(written.id)
    assert list(site.read("pending")["times"].values()) == [2]
