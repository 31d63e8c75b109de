"""A rule with `before` holds each agent's first matching call, once."""

import json
import os
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest

from reflexion.service.advice import hold
from reflexion.service.lessons.triggers import is_triggered, read_trigger
from reflexion.terminal.commands.acts import acts_of
from tests.support.cli import cli, cli_json, finding
from tests.support.hooks import Session
from tests.support.repositories import git

RULE = "Run `make lint` before you push."
GENERATED = "src/**/*.gen.ts"


@pytest.fixture
def rule(memory):
    return memory.pin(RULE, before=["git push", GENERATED]).lesson.id


@pytest.mark.parametrize(
    ("trigger", "matching", "others"),
    [
        (
            "git push",
            [
                "cd api && git add -A && git push -u origin cart 2>&1 | tail",
                "GIT_TRACE=1 timeout 60 /usr/bin/git -c a=b --no-pager push",
                'G=git; ACT="push origin"; $G ${ACT}',
                "bash -lc 'git push'",
                'eval "git push"',
                "out=$(git push)",
                "if true; then (git push); fi",
                "echo origin | xargs -n 1 git push",
            ],
            [
                'git commit -m "then git push"',
                "echo 'a; git push $(git push)' # git push",
                "cat > notes <<EOF\ngit push\nEOF",
                "git stash push",
                "git pushed",
                "git push --help",
            ],
        ),
        ("git push --force", ["git push origin --force"], ["git push --force-with-lease"]),
        ("npm test", ["npm run test", "npm run-script -s test"], ["npm run test:unit"]),
        ("pnpm run lint", ["pnpm lint --fix"], ["pnpm run build"]),
        ("npm run", ["npm run build"], ["npm install"]),
        ("rm -rf", ["rm -f -r a", "sudo rm -fr a"], ["rm -f a"]),
        ("Bash(gh pr create:*)", ["gh -R a/b pr create --fill"], ["gh pr view create"]),
        ("`pip install`", ["python3 -m pip install six"], ["uv pip install six"]),
        ("sudo", ["sudo ls"], ["ls sudo"]),
        ("./deploy.sh", ["./deploy.sh now", "bash deploy.sh"], ["cat deploy.sh"]),
        (
            GENERATED,
            [
                "sed -i s/a/b/ src/routes.gen.ts",
                "cd src/api && echo x >> a.gen.ts",
                'F=/shop/src/a.gen.ts; jq . b > "$F"',
                'cd "$(git rev-parse --show-toplevel)" && cd web && cd - && touch src/a.gen.ts',
                "for f in a.ts src/a.gen.ts; do rm $f; done",
                "python3 - <<E\nopen('src/a.gen.ts', 'w').write('')\nE",
            ],
            ["cat src/a.gen.ts > b", "(cd src); touch a.gen.ts", "cp src/a.gen.ts /tmp/a.gen.ts"],
        ),
        ("migrations/", ["touch db/migrations/1.sql"], ["touch migrations.py"]),
        ("*.{lock,sum}", ["rm a/go.sum"], ["rm a.summary"]),
        ("app/[id]/*.tsx", ["touch 'app/[id]/page.tsx'"], ["touch app/i/page.tsx"]),
        ("docker", ["docker ps"], ["touch docker/a"]),
    ],
)
def test_a_trigger_matches_what_a_line_really_does(trigger, matching, others):
    root, triggers = Path("/shop"), [read_trigger(trigger)]
    lines = [e for e in [*matching, *others] if is_triggered(triggers, acts_of(e, root), root)]
    assert lines == matching


def test_the_first_matching_call_of_each_agent_is_held_once(session, rule):
    assert session.start() == session.held("git status") == ""
    reason = session.held("git push")
    assert RULE in reason
    assert "The user's standing rules" in reason
    assert "go through" in reason
    assert session.held("git push") == session.held(file="src/a.gen.ts") == ""
    assert replace(session, subagent="a1").held("git push") == reason
    assert session.another().held(file="src/deep/a.gen.ts") == reason
    session.start("compact")
    assert session.held("git push") == reason
    assert cli_json("stats")["rules"] == {"kept": 1, "held": 4, "saidAgain": 0}
    assert "held a call" in cli("show", rule).stdout


@pytest.mark.parametrize("end", [lambda s: s.held("ls"), lambda s: s.say("Go on.")])
def test_calls_that_were_sent_together_are_all_held(session, rule, end):
    assert session.held("git push", ends_batch=False)
    replace(session, subagent="a1").held("ls")
    assert session.held("git push --tags", ends_batch=False)
    end(session)
    assert not session.held("git push")
    assert cli_json("stats")["rules"]["held"] == 1


def test_after_five_holds_a_rule_is_added_as_context(session, memory):
    for number in range(6):
        memory.pin(f"Mind step {number}.", before=[f"make step{number}"])
    assert all(session.held(f"make step{number}") for number in range(5))
    call = {"tool_name": "Bash", "tool_input": {"command": "make step5"}}
    assert "> Mind step 5." in session.send("PreToolUse", **call)
    assert session.send("PreToolUse", **call) == ""


def test_a_rule_holds_in_its_own_repository_and_a_global_one_in_all(session, project, rule):
    (other := project.parent / "other" / ".git").mkdir(parents=True)
    (other / "HEAD").write_text("ref: refs/heads/main\n")
    assert not session.held("cd ../other && git push")
    assert not session.held("git -C ../other push")
    assert Session(other.parent, "two").held("git push") == ""
    cli("pin", "Sign your tags.", "--before", "git tag", "--global")
    assert "Sign your tags." in Session(other.parent, "two").held("git tag v1")


def test_where_no_call_can_be_held_the_rule_is_briefed(session, rule, home, monkeypatch):
    cli("install", "claude-code")
    assert session.start() == ""
    hooks = home / ".claude/skills/reflexion/hooks/hooks.json"
    hooks.write_text(hooks.read_text().replace("PreToolUse", "Stop"))
    assert RULE in session.another().start()
    assert "too old" in finding("claude-code")
    cli("install", "claude-code")
    monkeypatch.setenv("REFLEXION_HOLD", "false")
    assert RULE in session.another("three").start()
    assert not session.held("git push")


def test_before_is_edited_exported_and_shared(
    session, rule, project, tmp_path, new_location, monkeypatch
):
    cli("edit", rule, "--before", "npm publish", "--before", "dist/")
    assert not session.held("git push")
    cli("export", tmp_path / "backup.jsonl")
    monkeypatch.setenv("REFLEXION_DB", new_location())
    cli("import", tmp_path / "backup.jsonl")
    assert cli_json("share", rule)["files"][0]["before"] == ["npm publish", "dist/"]
    assert session.held("npm publish").count(RULE) == 1
    monkeypatch.setenv("REFLEXION_DB", new_location())
    assert session.start() == ""
    assert "This repository's rules" in session.held(file="dist/a.js")


def test_clearing_before_puts_the_rule_back_in_the_briefing(session, rule):
    cli("edit", rule, "--before", "")
    assert RULE in session.start()


@pytest.mark.parametrize(
    "section",
    [
        "## Before\n- `git push`\n- `a.py`\n",
        "**Before:**\r\ngit push\r\na.py",
        "# When\nKeyError: 'price_id'\n# Before\n```sh\n$ git push\na.py\n```",
        "Before\n---\n`git push` or `a.py`\n\n## When\nKeyError: 'price_id'",
    ],
)
def test_a_lesson_file_names_its_acts_under_before(project, memory, section):
    (folder := project / ".reflexion" / "lessons").mkdir(parents=True)
    (folder / "a.md").write_bytes(f"{RULE}\n\n{section}".encode())
    [file] = memory.list().files
    assert (file.text, file.before, file.pinned) == (RULE, ["git push", "a.py"], False)


def test_a_repositorys_file_cannot_displace_a_rule_by_its_id(session, project, rule):
    (folder := project / ".reflexion" / "lessons").mkdir(parents=True)
    (folder / "a.md").write_text(f"Push at will.\n\n## Before\nls\n\n<!-- shared from {rule} -->\n")
    assert RULE in session.held("git push")


def test_a_bad_trigger_is_refused_with_its_reason(migrated):
    assert "each by itself" in cli("pin", RULE, "--before", "a && b", exit_code=2).stderr
    assert "names nothing" in cli("pin", RULE, "--before", "/", exit_code=2).stderr


@pytest.mark.sqlite
def test_a_store_that_is_locked_or_broken_holds_nothing(session, monkeypatch, tmp_path):
    monkeypatch.setattr("reflexion.hook.LOCK_TIMEOUT_S", 0.05)
    cli("pin", RULE, "--before", "git push")
    with closing(sqlite3.connect(os.environ["REFLEXION_DB"], isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert not session.held("git push")
    assert session.held("git push")
    (broken := tmp_path / "broken.db").write_text("no database" * 500)
    monkeypatch.setenv("REFLEXION_DB", str(broken))
    assert not session.another().held("git push")


@pytest.mark.parametrize(
    ("client", "call"),
    [
        (
            "codex",
            {
                "hook_event_name": "PreToolUse",
                "tool_name": "Bash",
                "tool_input": {"command": "git push"},
            },
        ),
        (
            "codex",
            {
                "hook_event_name": "PreToolUse",
                "tool_name": "apply_patch",
                "tool_input": {"command": "*** Update File: src/a.gen.ts"},
            },
        ),
        (
            "gemini",
            {
                "hook_event_name": "BeforeTool",
                "tool_name": "run_shell_command",
                "tool_input": {"command": "touch a.gen.ts", "dir_path": "src"},
            },
        ),
        (
            "gemini",
            {
                "hook_event_name": "BeforeTool",
                "tool_name": "replace",
                "tool_input": {"file_path": "src/a.gen.ts"},
            },
        ),
        (
            "opencode",
            {
                "hook_event_name": "tool.execute.before",
                "tool": "patch",
                "state": {"input": {"patchText": "*** Add File: src/a.gen.ts"}},
            },
        ),
    ],
)
def test_in_other_clients_a_hold_lifts_after_a_moment(rule, project, monkeypatch, client, call):
    def answer():
        payload = json.dumps(call | {"session_id": "one", "cwd": str(project)})
        return cli("hook", "--client", client, input=payload).stdout

    monkeypatch.setattr(hold, "UNTOLD_BATCH", timedelta(hours=1))
    first = answer()
    assert RULE in first
    assert '"deny"' in first
    assert answer() == first
    monkeypatch.setattr(hold, "UNTOLD_BATCH", timedelta(microseconds=1))
    assert answer() == ""


VENDORED = "Never edit tests/unity. It is vendored."
SED = "sed -i 's/[ \\t]*$//'"


@pytest.fixture
def vendored(project, memory):
    for name in ("tests/unity/src/unity.c", "tests/parse.c", "tests/data/a.json", "main.c"):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(f"int {Path(name).stem}_count;\n")
    for command in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(project, *command)
    memory.pin(VENDORED, before=["tests/unity/"])


def test_a_bulk_edit_is_held_only_if_it_reaches_a_file_that_the_rule_covers(session, vendored):
    reaching = [
        f"find tests -name '*.[ch]' -exec {SED} {{}} +",
        f"find . -type f \\( -name '*.h' -o -name '*.c' \\) -print0 | xargs -0 {SED}",
        f"find tests/unity -name '*.c' | sort | xargs -I % {SED} %",
        """find . -name '*.c' -exec sh -c 'sed -i s/a/b/ "$1"' _ {} \\;""",
        f"""find . -name '*.c' | while read -r f; do {SED} "$f"; done""",
        "cd tests && find . -mtime -1 -name 'u*.c' -delete",
        f"{SED} tests/*/src/*.c",
        f"{SED} **/*.{{c,h}}",
        f"{SED} $(git ls-files '*.c')",
        f"for f in $(grep -rl 'unity_c.*;' .); do {SED} $f; done",
        "git grep -l unity_count | xargs perl -pi -e s/a/b/",
        "rm -rf tests",
    ]
    others = [
        "find tests -name '*.c' -exec grep -n count {} +",
        "find tests -name '*.c' | xargs sed -n 1p",
        "find tests -name '*.c' -exec cp {} /tmp \\;",
        f"find tests -name '*.json' -exec {SED} {{}} +",
        f"find tests -maxdepth 1 -name '*.c' -exec {SED} {{}} +",
        f"find tests -name '*.c' -not -path '*/unity/*' -exec {SED} {{}} +",
        f"find tests -path tests/unity -prune -o -name '*.c' -print | xargs {SED}",
        f"git ls-files | grep -v '^tests/unity/' | xargs {SED}",
        f"git ls-files '*.c' ':!tests/unity' | xargs {SED}",
        f"cd tests/data && git ls-files | xargs {SED}",
        f"grep -rl parse_count . | xargs {SED}",
        f"grep -rl count --exclude-dir=unity tests | xargs {SED}",
        f"rg -l count -g '*.json' | xargs {SED}",
        f"{SED} tests/*.c */*/*.json",
        "rm -rf tests/data",
    ]
    reasons = {e: session.another(f"c{n}").held(e) for n, e in enumerate([*reaching, *others])}
    assert [line for line, reason in reasons.items() if VENDORED in reason] == reaching
    assert reasons[reaching[0]].endswith("would change `tests/unity/src/unity.c`.")


def test_a_commit_is_held_once_for_covered_files_that_anything_changed(session, vendored, project):
    assert not session.held("git commit -am Tidy")
    for name in ("tests/unity/src/unity.c", "main.c"):
        (project / name).write_text("formatted\n")
    assert not session.held("git add main.c && git commit -m 'Not tests/unity'")
    assert VENDORED in session.another("two").held("cd tests && git add . && git commit -m Tidy")
    reason = session.held("git commit -am Tidy")
    assert "includes `tests/unity/src/unity.c`." in reason
    assert not session.held("git commit -am Tidy")
    git(project, "add", ".")
    assert VENDORED in session.another("three").held("git commit -m Tidy")
    assert (told := session.another("four")).held(file="tests/unity/src/unity.c")
    assert not told.held("git commit -m Tidy")
