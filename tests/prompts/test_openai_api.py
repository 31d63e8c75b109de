import json
import socket
import sys

import pytest

from reflexion import Reflexion
from reflexion_prompts.models import ModelError, Reply
from reflexion_prompts.models.api import MAX_ATTEMPTS
from reflexion_prompts.models.openai_api import OpenAiApi
from tests.support.claude import FakeOpenAi
from tests.support.cli import cli_json
from tests.support.samples import ERROR, TASK

LESSON = "Install a package before importing it."
ANALYSIS = f"<root_cause>dependency_issue</root_cause><lesson>{LESSON}</lesson>"


@pytest.fixture
def local(monkeypatch, claude):
    """A server that needs no key. Claude's key is set too, and must not be used."""
    with FakeOpenAi() as fake:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{fake.url}/v1")
        monkeypatch.setenv("REFLEXION_BACKEND", "openai")
        monkeypatch.setenv("REFLEXION_MODEL", "tiny")
        yield fake
    assert not claude.requests


@pytest.fixture
def down(local, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{closed.getsockname()[1]}/v1")
        yield


def ask(timeout_s=30):
    return OpenAiApi("made-up", "tiny", 100, "low").ask(["Why?"], timeout_s=timeout_s)


def generate(error=ERROR, **settings):
    with Reflexion(**settings) as memory:
        return memory.generate(TASK, error)


def why_not(**settings):
    result = generate(**settings)
    assert result.status == "needs_analysis"
    assert result.failure_id
    assert result.prompt
    return result.notes[0]


def diagnosis(exit_code=0):
    findings = cli_json("doctor", exit_code=exit_code)["findings"]
    return next((each["health"], each["detail"]) for each in findings if each["part"] == "model")


def test_a_local_server_with_no_key_writes_the_reflection(local):
    local.will_say(f"<think><lesson>Hmm.</lesson><confidence>0</confidence></think>{ANALYSIS}")
    result = generate(f"{ERROR}\npassword=hunter2hunter2")
    assert (result.status, result.reflection.lesson) == ("stored", LESSON)
    [request] = local.requests
    assert request.keys() == {"model", "messages", "max_tokens"}
    assert request["model"] == "tiny"
    assert "hunter2" not in json.dumps(request)
    tokens = cli_json("stats")["tokens"]
    assert (tokens["input"], tokens["output"], tokens["calls"]) == (100, 20, 1)


def test_thinking_that_the_servers_template_opened_is_no_answer(local):
    local.will_say(f"Perhaps {ANALYSIS}, or not.</think>I cannot tell.", "Nor can I now.")
    assert "no <lesson>" in why_not()


def test_a_reply_may_come_in_parts(local):
    local.will_say([{"type": "thinking", "thinking": []}, {"type": "text", "text": ANALYSIS}])
    assert generate().reflection.lesson == LESSON


def test_auto_never_picks_it(local, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key-for-tests")
    assert "ANTHROPIC_API_KEY" in why_not(backend="auto")
    assert not local.requests


def test_a_reply_that_cannot_be_read_is_asked_for_once_more(local):
    local.will_say("It failed, I think.")
    assert "no <lesson>" in why_not()
    roles = [[each["role"] for each in request["messages"]] for request in local.requests]
    assert roles == [["user"], ["user", "assistant", "user"]]


@pytest.mark.parametrize(
    "lesson",
    [
        "one general principle, in a sentence that makes sense to someone who never saw this task.",
        "One general principle that makes sense to someone who never saw this task",
        "Name the cause, not the symptom.",
        "hiring_talent",
        "That reply could not be read: it has no complete element.",
        "misunderstood_requirements, missing_context, wrong_approach",
        *("dependency_issue", "N/A", "0.8", "Lesson 1", TASK, ERROR, ERROR.splitlines()[-1]),
    ],
)
def test_an_echo_or_a_placeholder_is_no_lesson(local, lesson):
    local.will_say(ANALYSIS.replace(LESSON, lesson))
    assert "no <lesson>" in why_not()


def test_the_prompt_handed_back_is_no_lesson(local):
    local.will_say(f"<root_cause>other</root_cause>\n{generate(backend='caller').prompt}")
    assert "no <lesson>" in why_not()


def test_a_lesson_in_the_prompts_layout_is_kept_without_the_echo_beside_it(local):
    local.will_say(
        f"- <lesson>: {LESSON}\n- <next_time_approach>: the concrete steps to take next.\n"
        "- <confidence>0.8</confidence>"
    )
    reflection = generate().reflection
    assert (reflection.lesson, reflection.next_time_approach) == (LESSON, "")


@pytest.mark.parametrize(("end", "said"), [("length", "MAX_TOKENS"), ("content_filter", "refused")])
def test_a_reply_that_ended_badly_is_not_used(local, end, said):
    local.will_say(ANALYSIS, stop_reason=end)
    assert said in why_not()


def test_the_daily_cap_holds(local):
    local.will_say("No.")
    assert "daily cap of 1" in why_not(daily_calls=1)
    assert len(local.requests) == 1


@pytest.mark.parametrize(
    ("status", "attempts", "said"),
    [
        (401, 1, "OPENAI_API_KEY"),
        (404, 1, "REFLEXION_MODEL and OPENAI_BASE_URL"),
        (429, MAX_ATTEMPTS, "rate limit"),
        (503, MAX_ATTEMPTS, "Try again"),
    ],
)
def test_only_a_passing_fault_is_retried_and_in_one_layer(local, status, attempts, said):
    local.will_fail(status)
    assert said in why_not()
    assert len(local.requests) == attempts


def test_waiting_ends_at_the_deadline(local):
    local.will_say("Too late.")
    local.may_answer.clear()
    with pytest.raises(ModelError, match="in time"):
        ask(timeout_s=0.3)


@pytest.mark.parametrize("body", [b"<html>Sign in</html>", b'{"choices": []}', b'{"error": {}}'])
def test_status_200_with_anything_but_a_completion_says_what_to_check(local, body):
    local.will_send(body)
    with pytest.raises(ModelError, match="not from the chat completions API"):
        ask()


@pytest.mark.parametrize("error", ["No model is loaded", {"message": "No model is loaded"}])
def test_an_error_that_comes_with_status_200_is_told(local, error):
    local.will_send(json.dumps({"error": error}).encode())
    assert "answered with an error (No model is loaded)" in why_not()


def test_a_server_that_tells_only_the_text_is_still_heard(local):
    local.will_send(b'{"choices": [{"message": {"content": "Yes."}}], "usage": null}')
    assert ask() == Reply("Yes.", 0, 0)


def test_its_key_is_kept_from_errors_and_from_commands(local, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "made-up-4f9a1c77e2")
    local.will_fail(400, kind=key)
    assert key not in why_not()
    local.will_send(json.dumps({"error": f"{key} has expired"}).encode())
    assert "has expired" in (said := why_not())
    assert key not in said
    echo = "terminal", "exec", "echo ${OPENAI_API_KEY:+set}"
    assert cli_json(*echo)["stdout"].strip() == ""
    monkeypatch.setenv("REFLEXION_BACKEND", "caller")
    assert cli_json(*echo)["stdout"].strip() == "set"


@pytest.mark.parametrize(
    ("variable", "value", "said"),
    [
        ("REFLEXION_MODEL", "", "Set REFLEXION_MODEL"),
        ("OPENAI_BASE_URL", "", "Set OPENAI_BASE_URL"),
        ("OPENAI_BASE_URL", "localhost:8080", "must begin with http://"),
        ("OPENAI_API_KEY", "“made-up”", "OPENAI_API_KEY holds a character"),
    ],
)
def test_a_wrong_set_up_is_named_by_doctor_too(local, monkeypatch, variable, value, said):
    monkeypatch.setenv(variable, value)
    assert said in why_not()
    assert said in diagnosis(exit_code=1)[1]
    assert not local.requests


def test_a_missing_extra_says_how_to_install_it(local, monkeypatch):
    monkeypatch.delitem(sys.modules, OpenAiApi.__module__)
    monkeypatch.setitem(sys.modules, "openai", None)
    assert "reflexion-mcp[openai]" in why_not()
    assert "reflexion-mcp[openai]" in diagnosis(exit_code=1)[1]


def test_a_server_that_is_down_loses_no_failure(down):
    assert "could not be reached. Check OPENAI_BASE_URL" in why_not()
    assert "could not be reached" in diagnosis(exit_code=1)[1]
    assert cli_json("list", "--pending")["total"] == 1


@pytest.mark.parametrize(
    ("offered", "health", "said"),
    [("tiny:latest", "ok", "its server lists it"), ("large", "warning", "one of: large")],
)
def test_doctor_asks_the_server_for_its_models_and_spends_nothing(local, offered, health, said):
    local.offered = offered
    found = diagnosis()
    assert (found[0], said in found[1], local.requests) == (health, True, [])


def test_a_server_that_lists_no_models_is_no_fault(local):
    assert "not called to check" in diagnosis()[1]
