"""What is recalled, and when recall is silent."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bench.relevance.cases import documents
from bench.relevance.suites import everyday, one_project
from reflexion.text.errors import read


def traceback(path, function, code, message):
    frame = f'  File "{path}", line 4, in {function}\n    {code}'
    return f"Traceback (most recent call last):\n{frame}\n{message}"


COST = traceback("/w/billing.py", "total", "return row['cost']", "KeyError: 'cost'")
LOCKED = "sqlite3.OperationalError: database is locked"


def test_everyday_failures_are_found_and_unrelated_ones_are_not(either):
    suite = everyday()
    either.add_all(documents(suite))
    lessons = {memory.group: memory.lesson for memory in suite.memories}
    answers = [(lessons.get(q.group), either.subjects(q.query)[:1]) for q in suite.questions]

    found = [answer == [lesson] for lesson, answer in answers if lesson]
    wrong = [answer not in ([], [lesson]) for lesson, answer in answers]
    assert sum(found) / len(found) > 0.8
    assert sum(wrong) / len(wrong) < 0.05


@pytest.mark.parametrize("suite", one_project(), ids=["python", "typescript"])
def test_a_projects_only_lesson_is_not_given_for_the_other_errors_of_its_tools(shelf, suite):
    wrong = 0
    for memory, document in zip(suite.memories, documents(suite), strict=True):
        shelf.add_all([document])
        wrong += sum(bool(shelf.subjects(m.error)) for m in suite.memories if m is not memory)
        shelf.remove([document.subject_id])
    assert wrong / len(suite.memories) ** 2 < 0.03


def vitest(test, complaint):
    banner = "> shop@1.0.0 test\n> vitest run\n RUN  v3.2.7 /home/dev/shop\n ✓ adds 1ms"
    failure = f" FAIL  src/cart.test.ts > {test}\nAssertionError: {complaint} // Object.is equality"
    return f"{banner}\n{failure}\n ❯ src/cart.test.ts:4:40\n Test Files  1 failed (1)"


def test_a_gpu_error_finds_nothing_among_lessons_on_packaging(either):
    errors = ["pip: no matching distribution for {}", "docker: failed to build the {} image"]
    either.add_all(
        either.document(f"s{n}", errors[n % 2].format(f"lib{n}x"), f"Pin the version of lib{n}x.")
        for n in range(200)
    )
    found = either.find("RuntimeError: CUDA driver version is insufficient; failed to use the GPU")
    assert found.hits == []
    assert found.held_back[0].relevance < found.threshold


def test_a_store_of_one_knows_a_match_from_a_near_miss(either):
    either.add("cost", COST, "Supplier rows may lack a cost; read it with a default.")
    elsewhere = traceback("/ci/export.py", "run", "price = item['cost']", "KeyError: 'cost'")

    assert either.subjects(elsewhere) == ["cost"]
    assert either.subjects("supplier rows lacking defaults") == ["cost"]
    assert either.subjects(traceback("/w/geo.py", "leg", "stop['lat']", "KeyError: 'lat'")) == []
    assert either.subjects("npm error Missing script: lint") == []


@pytest.mark.parametrize(
    ("stored", "lesson", "asked"),
    [
        (LOCKED, "Use WAL mode.", "sqlite3.OperationalError: no such table: jobs"),
        ("HTTPError: 429 Client Error for /a", "Back off.", "HTTPError: 401 Client Error for /a"),
        ("ImportError: No module named 'yaml'", "Add yaml.", "ImportError: No module named 'cv2'"),
        (
            "src/a.ts(6,1): error TS2532: Object is possibly 'undefined'.",
            "Handle a missing element.",
            "src/a.ts(3,1): error TS2304: Cannot find name 'foo'.",
        ),
        (
            "src/a.js\n  1:7  error  'a' is never reassigned  prefer-const",
            "Declare it once.",
            "src/a.js\n  1:7  error  'a' is never used  no-unused-vars",
        ),
        (
            vitest("total", "expected 0.30000000000000004 to be 0.3"),
            "Round money to cents.",
            vitest("count", "expected 1 to be 3"),
        ),
    ],
)
def test_a_look_alike_that_is_about_something_else_is_held_back(shelf, stored, lesson, asked):
    shelf.add("stored", stored, lesson)
    found = shelf.find(asked)
    assert found.hits == []
    assert any(reason.startswith("conflict") for reason in found.held_back[0].reasons)


@pytest.mark.parametrize(
    ("error", "stored", "asked"),
    [
        ("Error: the gateway rejected invoice {} as it has no currency", "INV1001", "INV1002"),
        ("psql: error: [Errno {}] Connection refused by the billing database", 111, 61),
    ],
)
def test_an_id_or_another_systems_errno_is_no_other_code(shelf, error, stored, asked):
    shelf.add("stored", error.format(stored), "Check the settings first.")
    assert shelf.subjects(error.format(asked)) == ["stored"]


@pytest.mark.parametrize("line", ["✖ Cannot find module 'sharp'", "!!! Error: the disk is full"])
def test_an_error_that_starts_like_a_test_runners_line_is_the_message(line):
    assert read(f"Loading the configuration\n{line}").message[-1] == line


def test_a_lesson_that_names_no_module_applies_to_any(shelf):
    shelf.add("venv", "ModuleNotFoundError: No module named 'yaml'", "Activate the virtualenv.")
    assert shelf.subjects("ModuleNotFoundError: No module named 'cv2'") == ["venv"]


def test_a_paraphrase_with_no_word_in_common_is_the_nearest(open_shelf, model):
    shelf = open_shelf(model)
    shelf.add("disk", "No space left on device", "Prune old images when the disk fills.")
    shelf.add_all(documents(everyday()))
    assert shelf.subjects("storage volume is full", min_relevance=0)[0] == "disk"


def test_an_english_model_does_not_take_all_chinese_for_alike(open_shelf, model):
    shelf = open_shelf(model)
    shelf.add("timeout", "数据库连接超时", "请增加重试次数")
    assert shelf.subjects("按钮颜色显示不对") == []
    assert shelf.subjects("连接超时") == ["timeout"]


@pytest.mark.parametrize(
    ("query", "subject"),
    [
        ("KeyError: 'user-id'", "key"),
        ("src/app.py", "path"),
        ("can't", "quote"),
        ("retry OR", "retry"),
        ("NEAR(retry*", None),
        ("连接超时", "chinese"),
        ("超时", "chinese"),
        ("max_pool", "chinese"),
        ("ĐƯỜNG", "accents"),
        ("'", None),
        ('"\0\ud800', None),
    ],
)
def test_a_few_words_find_the_lesson_that_has_them(shelf, query, subject):
    shelf.add("key", "KeyError: 'user-id'", "Headers are optional.")
    shelf.add("path", traceback("src/app.py", "main", "go()", "OSError: busy"), "Close it first.")
    shelf.add("quote", lesson="A sandboxed worker can't write outside its own folder.")
    shelf.add("retry", lesson="Retry only those requests that are idempotent, near or far.")
    shelf.add("chinese", lesson="如果数据库连接超时就增加max_pool的大小并且重新启动服务")
    shelf.add("accents", lesson="Đường dẫn phải là tuyệt đối.")
    found = shelf.subjects(query)
    assert found == [subject] if subject else set(found) <= {"retry"}


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(text=st.text())
def test_any_text_can_be_stored_and_asked(shelf, text):
    shelf.add(f"s{text.encode().hex()}", text, text, task=text)
    assert shelf.find(text, min_relevance=0).hits


def test_an_error_is_found_in_two_megabytes_of_log(either):
    either.add("locked", LOCKED, "Use WAL mode.")
    noise = "copying static/logo.png\n" * 43_000
    assert either.subjects(f"{noise}{LOCKED}\n{noise}") == ["locked"]


def test_an_equal_signature_always_matches_and_names_its_document(shelf):
    shelf.add("port", "listen failed on port 80", "Use a high port.")
    second = shelf.add("port", "listen failed on port 443", "Use a high port.")
    [hit] = shelf.find("listen failed on port 443", min_relevance=1).hits
    assert (hit.document_id, hit.reasons[0]) == (second, "equal signature")


def test_an_error_that_says_nothing_matches_nothing(either):
    either.add("vague", "Exit code 1", "Read the log.")
    assert either.subjects("Exit code 1") == []


def test_every_lesson_drawn_from_one_error_is_returned(shelf):
    for subject in "abc":
        shelf.add(subject, LOCKED, f"Remedy {subject}.")
    assert sorted(shelf.subjects(f"while saving: {LOCKED} again")) == ["a", "b", "c"]


def test_evidence_breaks_ties(shelf):
    for state in ("verified", "disputed", "unverified", "retired"):
        shelf.add(state, LOCKED, "Use WAL mode.", state=state)
    for query in (LOCKED, "database locked"):
        assert shelf.subjects(query, top_k=5) == ["verified", "unverified", "disputed"]


def test_no_threshold_gives_the_nearest_however_far(either):
    assert either.subjects("anything", min_relevance=0) == []
    either.add("a", LOCKED, "Use WAL mode.")
    either.add("b", COST, "Use a default.")
    for query in ("zebra", ""):
        assert sorted(either.subjects(query, min_relevance=0)) == ["a", "b"]


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        ("E   ModuleNotFoundError: No module named 'go'", "bash: go: command not found"),
        (
            "/srv/ci/shopkit/lib/cart.js:3:1: error: the shopkit bundle is too large",
            "Error: totals differ\n    at sum (/srv/ci/shopkit/lib/tax.js:8:4)",
        ),
    ],
)
def test_a_shared_folder_or_short_word_makes_no_match_in_a_store_of_one(either, stored, asked):
    either.add("only", stored, "Build shopkit with the script.")
    assert either.subjects(asked) == []


WRAPPED = {
    "npm": "{}\nnpm ERR! code ELIFECYCLE\nnpm ERR! errno 1\nnpm ERR! shop@2.4.1 build: `node b.js`",
    "go": "--- FAIL: TestRun (0.01s)\n    run_test.go:4: {}\nFAIL\texample.com/shop/run\t0.4s",
    "cargo": "   Compiling shop v0.3.0\nerror: failed to run custom build command for `shop`\n{}",
    "pip": "error: subprocess-exited-with-error\n× setup.py did not run successfully.\n{}",
    "maven": "[ERROR] Failed to execute goal a:b:1.0:c on project shop: {}\n[ERROR] Re-run Maven",
    "gradle": "FAILURE: Build failed with an exception.\nExecution failed for task ':a:b'.\n> {}",
    "docker": "#1 [internal] load build definition\n#8 [builder 4/7] RUN ./setup\n#8 1.204 {}",
    "github": "lint\tRun\t2026-03-02T10:11:12Z shell: bash -e\nlint\tRun\t2026-03-02T10:11:13Z {}",
    "shell": "scripts/deploy_shop.sh: line 12: {}",
}


@pytest.mark.parametrize("log", WRAPPED.values(), ids=WRAPPED)
def test_a_runners_own_lines_make_no_match_in_a_store_of_one(either, log):
    either.add("only", log.format("the schema is stale: 4 types differ"), "Regenerate it.")
    assert either.subjects(log.format("the schema is stale: 9 types differ")) == ["only"]
    assert either.subjects(log.format("x509: certificate has expired")) == []
    assert either.subjects(log.format("Error: EMFILE: too many open files")) == []


@pytest.mark.parametrize(
    "message",
    [
        "TypeError: {}() got an unexpected keyword argument 'page_size'",
        "worker panicked: {} holds no lease",
    ],
)
def test_the_very_error_comes_before_look_alikes_whose_logs_are_more_alike(either, message):
    chatter = "\n".join(f"loaded plugin {name}" for name in ("oak", "elm", "fir", "yew", "ash"))
    either.add("same", f"src/a.py:9: {message.format('list_user_orders')}", "Upgrade it.")
    others = [f"list_user_{a}{b}_orders" for a in "bcdfgh" for b in ("an", "el", "ix", "or", "um")]
    either.add_all(either.document(e, f"{chatter}\n{message.format(e)}", "Pin it.") for e in others)
    assert either.subjects(f"{chatter}\n{message.format('list_user_orders')}")[0] == "same"


def test_an_error_that_gives_its_exit_code_is_found_in_another_log(either):
    error = "Error: pod vote-job terminated: OOMKilled, exit code 137"
    either.add("memory", f"{error}\n  in step limit of deploy/ingest.yml:42", "Raise its limit.")
    assert either.subjects(f"{error}\n  in step report of ops/album.yml:7") == ["memory"]
    assert either.subjects(f"2025-03-14T06:20:17Z {error}") == ["memory"]


def test_a_cause_counts_for_more_than_the_runner_s_last_words(either):
    def log(finding):
        return f"[lint] $ golangci-lint run ./...\n{finding}\n[lint] ERROR: task failed"

    either.add("const", log("a.go:4:9: string `on` has 3 occurrences (goconst)"), "Name it.")
    either.add("switch", log("b.go:7:2: no case for Draft in switch (exhaustive)"), "List all.")
    assert either.subjects(log("c.go:1:1: no case for Paid in switch (exhaustive)")) == ["switch"]
    assert either.subjects(log("d.go:2:6: func `old` is never called (unused)")) == []


IN_ONE_FILE = {
    "pytest": (
        "ImportError while importing test module 'tests/test_ledger_export.py'.\n"
        "tests/test_ledger_export.py:2: in <module>\n    import ledger\n"
        "E   ModuleNotFoundError: No module named 'ledger'\nERROR tests/test_ledger_export.py"
    ),
    "mypy": (
        "tests/test_ledger_export.py:9: error: Missing return statement\n"
        "    def test_ledger_export_totals(rows) -> int:\nFound 1 error in 1 file"
    ),
    "ruff": "F841 Local variable `n` is never used\n  --> tests/test_ledger_export.py:7:5",
    "black": "error: cannot format tests/test_ledger_export.py: Cannot parse: 4:0",
    "format": "Would reformat: tests/test_ledger_export.py\n1 file would be reformatted",
    "isort": "ERROR: tests/test_ledger_export.py Imports are incorrectly sorted.",
    "git": "CONFLICT (content): Merge conflict in tests/test_ledger_export.py",
    "pylint": "tests/test_ledger_export.py:1:0: C0114: Missing module docstring",
}


@pytest.mark.parametrize("tool", IN_ONE_FILE)
def test_a_lesson_about_one_tool_is_not_given_for_another_in_the_same_file(either, tool):
    task = f"Run `{tool} tests/test_ledger_export.py`"
    either.add(tool, IN_ONE_FILE[tool], f"Run the {tool} of .venv on the tests.", task=task)
    answered = [name for name, error in IN_ONE_FILE.items() if either.subjects(f"{error}\nexit 1")]
    assert answered == [tool]
    assert either.subjects("test_ledger_export.py") == [tool]


def test_the_very_error_ends_the_search_but_not_before_others_of_its_cause(shelf):
    elsewhere = traceback("/w/report.py", "render", "print(line['cost'])", "KeyError: 'cost'")
    shelf.add("here", COST, "Read the schema.")
    shelf.add("elsewhere", elsewhere, "Use `price`.")
    shelf.add("alike", lesson="Work out the total cost of a row in billing.")
    found = shelf.find(COST)
    assert [hit.subject_id for hit in found.hits + found.held_back] == ["here", "elsewhere"]
    assert shelf.subjects(COST, min_relevance=0) == ["here", "elsewhere", "alike"]


@pytest.mark.parametrize("program", [".venv/bin/ruff", "tools/.venv/bin/mypy"])
def test_an_error_does_not_match_a_lesson_by_its_folders_alone(either, program):
    either.add("format", "", "Format with `tools/.venv/bin/black`.", task="Tidy up")
    assert either.subjects(f"bash: line 1: {program}: No such file or directory") == []
    assert either.subjects("format with black") == ["format"]
