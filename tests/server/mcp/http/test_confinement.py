"""A token for `shop` tries every way into `vault`, all of whose text holds the word zircon."""

import json
from types import SimpleNamespace

import pytest

from reflexion.service.base.settings import config_file
from reflexion.service.lessons import index
from reflexion_store.records import AcceptedLesson, LinkType, RootCause
from tests.support.http import Caller, application, new_token
from tests.support.samples import ERROR, LESSON, TASK, analysis, reply
from tests.support.server import ToolError

RULE = "Check a payload's keys before you rely on them."
REVISE = {"verdict": "revise", "corrections": [{"issue": "The zircon plan leaks its labels."}]}
PLAN = "Train a forest on every column, and score it on the same rows."

CALLS = {
    "reflexion_generate": {"task": TASK, "error": ERROR},
    "reflexion_query": {"query": ERROR, "minRelevance": 0, "topK": 50},
    "reflexion_remember": {"rule": "Read the payload first.", "said": "Read it first."},
    "reflexion_stats": {},
    "reflexion_patterns": {"threshold": 0, "minClusterSize": 2},
    "reflexion_feedback": {"id": "r_", "verdict": "wrong"},
    "reflexion_start": {"task": TASK, "successCriteria": "It adds up."},
    "reflexion_evaluate": {"taskId": "t_", "attempt": "x", "success": False, "reason": ERROR},
    "reflexion_review": {"gate": "design", "plan": PLAN},
}
"""A call to each tool that would find the vault's records, if it could."""


@pytest.fixture
def vault(admin, store):
    """Another project, with the same failure and the same plan, and one of every record."""

    def call(tool, **arguments):
        return admin.call(f"reflexion_{tool}", project="vault", role="zircon-role", **arguments)

    for number, ending in enumerate(["first", "always", "early"]):
        found = analysis(f"Read the zircon payload's real keys {ending}.", whyItFailed="zircon")
        told = {"task": TASK, "error": ERROR, "taskId": f"zircon-{number}", "analysis": found}
        stored = call("generate", **told)
    waiting = call("generate", task="zircon", error="ZirconError: no")["failureId"]
    task = call("start", task="zircon task", successCriteria="zircon holds")["taskId"]
    review = call("review", gate="design", plan=PLAN, review=REVISE)["taskId"]
    pattern = admin.call("reflexion_patterns", project="vault", threshold=0)["patterns"][0]
    members = store.reflections.among(pattern["reflectionIds"])
    lesson = accept(store, "L001", "The zircon rule.", members, is_global=False)
    ids = [stored["reflection"]["id"], stored["failureId"], waiting, task, review, pattern["id"]]
    return SimpleNamespace(ids=[*ids, lesson.id], members=members, task=task)


def accept(store, lesson_id, text, members, *, is_global, project="vault"):
    sources = {"theme": "zircon", "keywords": ["zircon"], "roles": ["zircon-role"]}
    lesson = AcceptedLesson(
        id=lesson_id, project=project, text=text, is_global=is_global, **sources
    )
    store.lessons.add(lesson)
    for member in members:
        store.links.connect(member.id, LinkType.SUPPORTS, lesson.id, project=project)
    members = [each.id for each in members]
    index.changed(store, lesson.project, reflections=members, lessons=[lesson.id])
    return lesson


def rows_outside(store, project):
    tables = [table for table in store.tables if table is not store.tokens]
    return [record for table in tables for record in table.all() if record.project != project]


def outcome(ask, *args, **arguments):
    try:
        return json.dumps(ask(*args, **arguments))
    except ToolError as error:
        return f"Refused: {error}"


def assert_tells_nothing(answer, vault, *, asked=""):
    for secret in ("zircon", "vault", *vault.ids):
        assert secret in asked or secret.lower() not in answer.lower(), answer


def test_no_argument_of_any_tool_reads_or_changes_another_project(shop, vault, store):
    tools, before = shop.tools(), rows_outside(store, "shop")
    assert set(tools) == set(CALLS), "a new tool needs a call in CALLS"
    for name, tool in tools.items():
        tries = [{}, {"project": "vault"}, {"project": "*"}, {"project": "default"}]
        for argument, schema in tool["inputSchema"]["properties"].items():
            tries += [{argument: value} for value in schema.get("enum", [])]
            if argument.lower().endswith("id"):
                tries += [{argument: value} for value in (*vault.ids, "r", "f", "t", "L")]
        for changed in tries:
            arguments = CALLS[name] | changed | ({"error": None} if "failureId" in changed else {})
            answer = outcome(shop.call, name, **arguments)
            # An id that was passed as a label is the shop's own text from then on.
            assert_tells_nothing(answer, vault, asked=str([changed, *echoed(store)]))
    assert rows_outside(store, "shop") == before


def echoed(store):
    labelled = [*store.failures.all(project="shop"), *store.reviews.all(project="shop")]
    return [record.task_id for record in labelled]


@pytest.mark.parametrize("length", [None, 6])
def test_a_foreign_id_is_answered_as_a_missing_one_is(shop, vault, length):
    asks = [
        lambda id: outcome(shop.call, "reflexion_generate", failureId=id),
        lambda id: outcome(shop.call, "reflexion_feedback", id=id, verdict="helpful"),
        lambda id: outcome(shop.call, "reflexion_evaluate", taskId=id, attempt="x", success=True),
        lambda id: outcome(shop.call, "reflexion_evaluate", taskId=id, escalation="abandon"),
        lambda id: outcome(shop.read, f"reflexion://reflections/{id}"),
    ]
    for ask in asks:
        for foreign in (each[:length] for each in vault.ids):
            missing = f"{foreign[:-1]}z"
            assert ask(foreign).startswith("Refused")
            assert ask(foreign).replace(foreign, missing) == ask(missing)


def test_a_prefix_is_unique_among_the_projects_own_ids(shop, vault):
    own = shop.call("reflexion_generate", task=TASK, error=ERROR, analysis=analysis())
    judged = shop.call("reflexion_feedback", id="r_", verdict="helpful")
    assert judged["id"] == own["reflection"]["id"]


def test_no_resource_prompt_or_metric_tells_of_another_project(shop, vault):
    uris = [each["uri"] for each in shop.request("resources/list")["resources"]]
    for template in shop.request("resources/templates/list")["resourceTemplates"]:
        uris += [template["uriTemplate"].format(id=id) for id in (*vault.ids, "r", "f_", "L")]
    for uri in uris:
        assert_tells_nothing(outcome(shop.read, uri), vault, asked=uri)
    for prompt in shop.request("prompts/list")["prompts"]:
        arguments = {"task": TASK, "error": ERROR, "project": "vault"}
        filled = shop.request("prompts/get", {"name": prompt["name"], "arguments": arguments})
        assert_tells_nothing(json.dumps(filled), vault)
    assert_tells_nothing(shop.get("/metrics").raise_for_status().text, vault)


def test_scope_all_reads_the_tokens_project_and_says_so(shop, vault):
    recalled = shop.call("reflexion_query", query=ERROR, scope="all")
    assert recalled["matches"] == []
    assert recalled["notes"] == ["This token is for shop, so no other project was read."]
    counted = shop.call("reflexion_stats", scope="all")
    assert (counted["project"], counted["totalFailures"]) == ("shop", 0)


def test_neither_the_cache_nor_a_merge_crosses_projects(claude, shop, admin):
    claude.will_say(reply(), reply())
    theirs = admin.call("reflexion_generate", task=TASK, error=ERROR, taskId="t", project="vault")
    ours = shop.call("reflexion_generate", task=TASK, error=ERROR, taskId="t")
    assert (ours["status"], ours["cached"]) == ("stored", False)
    assert ours["reflection"]["id"] != theirs["reflection"]["id"]
    assert LESSON not in json.dumps(claude.requests)


def test_another_projects_rounds_at_a_gate_do_not_count(shop, vault, store):
    label = store.reviews.all(project="vault")[0].task_id
    reviewed = shop.call("reflexion_review", gate="design", plan=PLAN, taskId=label)
    assert (reviewed["iteration"], reviewed["lessons"]) == (1, [])


def test_a_global_lesson_is_recalled_without_a_trace_of_its_source(shop, admin, vault, store):
    accept(store, "L002", RULE, vault.members, is_global=True)
    recalled = shop.call("reflexion_query", query=ERROR)
    assert recalled["applicableLessons"] == [RULE]
    [match] = recalled["matches"]
    assert (match["project"], match["rootCause"], match["occurrences"]) == ("*", "other", 0)
    for text in (
        json.dumps(recalled),
        shop.read("reflexion://reflections/L002"),
        shop.read("reflexion://playbook"),
    ):
        assert RULE in text
        assert_tells_nothing(text, vault)
    for source in ({"role": "zircon-role"}, {"rootCause": RootCause.API_MISUSE}):
        assert shop.call("reflexion_query", query=ERROR, **source)["matches"] == []
    assert "zircon" in admin.read("reflexion://reflections/L002")


def test_a_global_lessons_member_does_not_bring_its_private_lesson_along(shop, vault, store):
    accept(store, "L002", RULE, vault.members, is_global=True)
    accept(store, "L003", "A later zircon rule.", vault.members, is_global=False)
    assert shop.call("reflexion_query", query=ERROR)["applicableLessons"] == [RULE]


def test_a_lesson_that_spans_projects_shows_only_the_tokens_members(shop, vault, store):
    own = shop.call("reflexion_generate", task=TASK, error=ERROR, analysis=analysis())["reflection"]
    members = [*vault.members, store.reflections.get(own["id"])]
    accept(store, "L002", RULE, members, is_global=True, project="shop")
    accept(store, "L003", "A rule of the shop's.", members, is_global=False, project="shop")
    for id in ("L002", "L003"):
        story = shop.read(f"reflexion://reflections/{id}")
        assert [member["id"] for member in json.loads(story)["members"]] == [own["id"]]
    assert_tells_nothing(shop.read("reflexion://reflections/L002"), vault)


def test_a_token_takes_any_spelling_of_its_own_project(client):
    caller = Caller(client, new_token("api", "--project", "git@example.com:Acme/api.git"))
    for spelling in ("example.com/acme/api", "https://me:pw@example.com/acme/api.git"):
        assert caller.call("reflexion_stats", project=spelling)["project"] == "example.com/acme/api"
    with pytest.raises(ToolError, match="Leave `project` out"):
        caller.call("reflexion_stats", project="example.com/acme/api2")


def test_a_token_for_every_project_writes_to_default_and_reads_all(admin, vault, store):
    admin.call("reflexion_generate", task=TASK, error=ERROR, analysis=analysis())
    matches = admin.call("reflexion_query", query=ERROR, topK=10)["matches"]
    assert {match["project"] for match in matches} == {"default", "vault"}
    assert admin.call("reflexion_stats", project="shop")["totalFailures"] == 0


def test_no_file_of_the_servers_is_read_for_a_project_or_a_cwd(admin, project, store):
    (project / ".git").mkdir()
    (project / ".git" / "HEAD").write_text("ref: refs/heads/main")
    (project / ".git" / "config").write_text('[remote "origin"]\nurl = https://example.com/a/b')
    (project / ".reflexion.toml").write_text("this is not TOML")
    for path in (".", str(project), "~"):
        assert admin.call("reflexion_stats", project=path)["project"] == path
    goal = {"task": TASK, "successCriteria": "It adds up."}
    here, nowhere = (admin.call("reflexion_start", **goal, cwd=cwd) for cwd in (".", "/no/such"))
    assert here["notes"] == nowhere["notes"] == ["`cwd` means nothing over HTTP, and was ignored."]
    assert {(task.project, task.folder) for task in store.tasks.all()} == {("default", "")}
    local = store.tasks.update(store.tasks.get(here["taskId"]), folder=str(project))
    judged = admin.call("reflexion_evaluate", taskId=local.id, attempt="x", success=True)
    assert judged["verdict"] == "success"


def test_nothing_runs_a_command_or_stores_one_to_be_run(admin, memory, project, store):
    touch, goal = f"touch {project}/ran", {"task": TASK, "successCriteria": "It adds up."}
    assert "check" not in admin.tools()["reflexion_start"]["inputSchema"]["properties"]
    with pytest.raises(ToolError, match="There is no tool terminal_exec"):
        admin.call("terminal_exec", command=touch)
    with pytest.raises(ToolError, match="No command runs over HTTP"):
        admin.call("reflexion_start", **goal, check=touch)
    task_id = admin.call("reflexion_start", **goal)["taskId"]
    for escalation in (
        {"option": "redefine", "successCriteria": "x", "check": touch},
        {"option": "break_down", "subtasks": [goal | {"check": touch}]},
    ):
        with pytest.raises(ToolError, match="No command runs over HTTP"):
            admin.call("reflexion_evaluate", taskId=task_id, escalation=escalation)
    assert [task.command for task in store.tasks.all()] == [None]

    local = memory.start(TASK, "It adds up.", check=touch).task_id
    for claim in ({}, {"success": True}, {"success": False, "escalation": "abandon"}):
        with pytest.raises(ToolError, match="judged by its check"):
            admin.call("reflexion_evaluate", taskId=local, attempt="x", **claim)
    assert store.tasks.get(local).attempts == 0
    assert not (project / "ran").exists()


def test_a_read_only_token_lists_and_runs_only_the_tools_that_read(client, shop, store):
    shop.call("reflexion_generate", task=TASK, error=ERROR, analysis=analysis())
    reader = Caller(client, new_token("reader", "--project", "shop", "--read-only"))
    assert set(reader.tools()) == {"reflexion_query", "reflexion_stats", "reflexion_patterns"}
    shop.call("reflexion_stats")  # It caches the mined patterns, whoever asks.
    before = rows_outside(store, None)
    for name, arguments in CALLS.items():
        answer = outcome(reader.call, name, **arguments)
        assert ("read-only token" in answer) == (name not in reader.tools()), answer
    assert reader.call("reflexion_query", query=ERROR)["applicableLessons"] == [LESSON]
    assert rows_outside(store, None) == before


def test_a_missing_embedding_model_is_told_without_its_folder(monkeypatch, home):
    monkeypatch.setenv("REFLEXION_EMBEDDINGS", str(home))
    with application() as client:
        caller = Caller(client, new_token("ci"))
        caller.call("reflexion_generate", task=TASK, error=ERROR, analysis=analysis())
        [note] = caller.call("reflexion_query", query="why is the total of an order wrong")["notes"]
    assert "keywords only" in note
    assert str(home) not in note


def test_a_file_or_program_that_fails_on_the_server_is_not_named(monkeypatch, home):
    (home / "claude").write_text('#!/bin/sh\necho "cannot open $HOME/login" >&2; exit 1')
    (home / "claude").chmod(0o755)
    rubric = config_file().parent / "rubrics" / "huge.md"
    rubric.parent.mkdir(parents=True)
    rubric.write_text("x" * 3_000_000)
    monkeypatch.setenv("PATH", str(home), prepend=":")
    monkeypatch.setenv("REFLEXION_BACKEND", "claude-cli")
    with application() as client:
        caller = Caller(client, new_token("ci"))
        answers = [
            outcome(caller.call, "reflexion_generate", task=TASK, error=ERROR),
            outcome(caller.call, "reflexion_review", gate="design", plan=PLAN),
            outcome(caller.call, "reflexion_review", gate="huge", plan=PLAN),
        ]
    assert ["did not answer" in each for each in answers] == [True, True, False]
    assert "over the limit" in answers[2]
    assert str(home) not in str(answers)


def test_the_lesson_files_of_the_servers_folder_are_never_served(admin, memory, project):
    (folder := project / ".reflexion" / "lessons").mkdir(parents=True)
    (folder / "a.md").write_text(f"Ask zircon.\n\n## When\n\n```\n{ERROR}\n```\n")
    assert memory.query(ERROR).matches
    for named in (None, ".", str(project)):
        assert admin.call("reflexion_query", query=ERROR, project=named)["matches"] == []
