import json
import os
import re
import shlex

import pytest

from tests.support.cli import cli, cli_json
from tests.support.samples import APPROACH, CHECKOUT, ERROR, LESSON, TASK, analysis, reply
from tests.support.themes import remember_theme


@pytest.fixture
def stored():
    args = ("--task", TASK, "--analysis", json.dumps(analysis()), "--attempt", "Reinstalled it")
    return cli_json("generate", *args, input=ERROR)["reflection"]["id"]


def test_generate_with_no_model_exits_3_and_takes_the_answer_on_stdin():
    asked = cli("generate", "--task", TASK, input=ERROR, exit_code=3)
    failure_id = cli_json("list", "--pending")["failures"][0]["id"]
    assert f"--failure-id {failure_id} --analysis -" in asked.stdout
    assert (
        LESSON
        in cli("generate", "--failure-id", failure_id, "--analysis", "-", input=reply()).stdout
    )


def test_an_analysis_with_no_lesson_is_told_so_and_not_given_the_prompt_again():
    asked = ("generate", "--task", TASK, "--error", ERROR)
    printed = cli(*asked, "--analysis", "Use the price.", exit_code=3).stdout
    assert printed.startswith("`analysis` has no complete <lesson>")
    assert "`failureId`" not in printed


def test_a_query_of_a_project_that_is_misspelt_says_that_it_is_empty(stored):
    assert "shopp has no reflection" in cli("query", ERROR, "--project", "shopp").stdout
    assert "Note" not in cli("query", "the GPU driver crashed").stdout


def test_generate_pending_needs_a_model_and_then_clears_the_backlog(request):
    cli("generate", "--task", TASK, "--error", ERROR, exit_code=3)
    assert "ANTHROPIC_API_KEY" in cli("generate", "--pending", exit_code=3).stdout
    request.getfixturevalue("claude").will_say(reply())
    assert [result["status"] for result in cli_json("generate", "--pending")] == ["stored"]
    assert "No failure is waiting" in cli("generate", "--pending").stdout


@pytest.mark.parametrize(
    ("args", "exit_code", "message"),
    [
        (["generate", "--task", TASK], 2, "`error` is required"),
        (["query", "x", "--top-k", "51"], 2, "50"),
        (["generate", "--lesson", "a", "--analysis", "b"], 2, "not both"),
        (["qurey"], 2, "Did you mean 'query'?"),
        (["query"], 2, "`query` is required"),
        (["show", "r_nothing"], 1, "reflexion list"),
        (["terminal", "exec", "--cwd", "nowhere", "true"], 2, "nowhere"),
    ],
)
def test_a_wrong_call_exits_2_and_an_error_exits_1(args, exit_code, message):
    assert message in cli(*args, exit_code=exit_code).stderr


def test_query_prints_the_three_lists_or_says_that_nothing_applies(stored):
    printed = cli("query", input=ERROR.encode("utf-16")).stdout
    assert all(text in printed for text in (LESSON, APPROACH, "Reinstalled it", stored))
    assert "No lesson applies" in cli("query", "the GPU driver crashed").stdout


def test_a_query_of_every_project_names_the_one_that_answered(stored, project):
    assert str(project) not in cli("query", ERROR).stdout
    assert str(project) in cli("query", ERROR, "--project", "other", "--scope", "all").stdout


def test_explain_shows_what_matched_and_what_was_held_back(stored):
    [matched] = cli_json("query", ERROR, "--explain")["candidates"]
    assert (matched["id"], matched["matched"]) == (stored, True)
    assert matched["reasons"]
    assert (
        "held back"
        in cli("query", "an order of pizza", "--explain", "--min-relevance", 0.99).stdout
    )


def test_json_is_what_the_tool_returns(stored, server):
    assert cli_json("query", ERROR) == server.call("reflexion_query", query=ERROR)
    assert cli_json("stats") == server.call("reflexion_stats")
    assert cli_json("patterns") == server.call("reflexion_patterns")


def test_stats_draws_a_bar_for_each_root_cause(stored):
    assert "api_misuse  " + "█" * 20 in cli("stats").stdout


def test_list_is_paged_and_show_takes_its_short_ids(stored):
    cli("note", "Tag before you release.")
    page = cli("list", "--limit", 1, "--offset", 1).stdout
    assert "1 of 2" in page
    story = cli("show", page.splitlines()[1].split()[0]).stdout
    assert all(text in story for text in (LESSON, "KeyError: 'cost'", "Reinstalled it"))


def test_retire_and_restore_keep_their_causes(stored):
    assert "retired" in cli("retire", stored, "--note", "Too vague.").stdout
    assert "unverified" in cli("restore", stored).stdout
    assert "now retired: retired by hand: Too vague." in cli("show", stored).stdout


def test_stored_text_is_never_markup_or_an_escape_code():
    cli("note", "[red]Literal[/red] \x1b[2J:smile:")
    assert "[red]Literal[/red] :smile:" in cli("list").stdout


def test_doctor_warns_of_a_misspelt_variable_and_of_none_that_is_read(monkeypatch):
    sources = "".join(file.read_text() for file in (CHECKOUT / "server").rglob("*.py"))
    for name in {*re.findall(r"\bREFLEXION_[A-Z_]+", sources)} - {*os.environ}:
        monkeypatch.setenv(name, "")
    monkeypatch.setenv("REFLEXION_TERMNAL", "off")
    [finding] = [each for each in cli_json("doctor")["findings"] if each["part"] == "settings"]
    assert finding["health"] == "warning"
    assert finding["detail"].startswith("Nothing reads REFLEXION_TERMNAL.")


@pytest.mark.parametrize("flag", ["--fixes", "--pending"])
def test_list_says_when_a_filter_does_not_apply(flag):
    assert "filter only reflections" in cli("list", flag, "--state", "retired").output
    assert cli_json("list", flag)["notes"] == cli_json("list", "--role", "qa")["notes"] == []


def test_doctor_counts_reflections_and_fixes():
    cli("note", "Run the linter first.")
    assert ", 1 reflection, 0 fixes, " in cli_json("doctor")["findings"][0]["detail"]


def test_doctor_shows_the_store_and_fails_on_a_broken_one(store, project, monkeypatch):
    assert store.db.location in cli_json("doctor")["findings"][0]["detail"]
    (project / "broken.db").write_text("Not a database. " * 100)
    monkeypatch.setenv("REFLEXION_DB", "broken.db")
    assert "It is damaged" in " ".join(cli("doctor", exit_code=1).stdout.split())


def test_a_pattern_goes_from_suggestion_to_playbook(memory, project):
    remember_theme(memory)
    assert "lower --threshold" in cli("patterns", "--threshold", 0.99).stdout
    [pattern] = cli_json("suggest", "--all")["patterns"]
    assert "cross-role" in cli("patterns", "--threshold", 0.5, "--max", 1).stdout
    assert pattern["suggestedLesson"] in cli("suggest", pattern["id"]).stdout
    assert (
        "L001 for every project"
        in cli("accept", pattern["id"], "--text", "Be atomic.", "--global").stdout
    )
    cli("playbook", "CLAUDE.md")
    assert "Be atomic." in (project / "CLAUDE.md").read_text()
    assert "withdrawn" in cli("reject", pattern["id"]).stdout


class TestTerminal:
    def test_exec_draws_five_zones_and_exits_as_its_command_did(self, monkeypatch):
        monkeypatch.setenv("COLUMNS", "50")
        printed = cli(
            "terminal", "exec", r"printf '\033[31mred'; exit 7", "--role", "qa", exit_code=7
        ).stdout
        zones = ["reflexion: role qa, cycle 1", "$ printf", "output", "\nred\n", "heat", "summary"]
        assert sorted(zones, key=printed.index) == zones
        assert max(map(len, printed.splitlines())) <= 50
        assert "\x1b" not in printed

    def test_exec_takes_a_command_as_separate_words(self):
        assert cli_json("terminal", "exec", "echo", "-n", "a  b")["stdout"] == "a  b"

    def test_a_fix_ends_with_the_command_that_reflects_on_it(self, project):
        (project / "run.sh").write_text("echo 'Error: no price'; exit 2")
        cli("terminal", "exec", "sh run.sh", exit_code=2)
        (project / "run.sh").write_text("true")
        *_, last = cli("terminal", "exec", "sh run.sh").stdout.splitlines()
        _, *words = shlex.split(last.replace("...", LESSON))
        assert cli_json(*words)["reflection"]["lesson"] == LESSON

    def test_a_time_out_names_its_flag(self):
        printed = cli("terminal", "exec", "sleep 30", "--timeout-ms", 50, exit_code=124).stdout
        assert "--timeout-ms" in printed

    def test_h_alone_asks_for_help(self, store):
        assert "Usage:" in cli("terminal", "exec", "-h").stdout
        assert store.runs.count() == 0

    def test_history_gives_each_commands_heat_and_each_cycles_summary(self):
        cli("terminal", "exec", "exit 2", exit_code=2)
        cli("terminal", "exec", "true")
        history = cli_json("terminal", "history")
        assert [each["command"] for each in history["commands"]] == ["true", "exit 2"]
        assert "2 commands (1 failed)" in cli("terminal", "history").stdout

    def test_detect_marks_the_shell_that_is_used(self):
        assert "bash (used)" in cli("terminal", "detect").stdout

    def test_the_demo_warms_up_and_leaves_the_store_alone(self, store):
        printed = cli("terminal", "demo").stdout
        assert printed.index("3 failed") < printed.index("1 failed") < printed.index(" hot")
        assert store.runs.count() == 0
