"""A model that is missing, slow to come, broken or changed never stops recall."""

import hashlib
import http.server
import os
import shutil
import socket
import subprocess
import sys
import threading
import tomllib

import numpy as np
import pytest
from packaging.requirements import Requirement

from reflexion.search import entries
from reflexion.search.embeddings import REVISIONS, import_runtime, locate
from reflexion.search.engine import EMBEDDING_BATCH
from reflexion_store.errors import ReflexionError
from tests.support.cli import cli_json
from tests.support.samples import CHECKOUT
from tests.support.waiting import eventually

LOCKED = "sqlite3.OperationalError: database is locked"
TYPES = "src/client.ts(4,7): error TS2339: Property 'data' does not exist on type 'unknown'."

PRELUDE = """
import sys, time
from reflexion_store import open_store
from reflexion.search import Document
from reflexion.search import Filter
from reflexion.search.engine import Search
from reflexion.search.entries import add
index = open_store("script.db").index
search = Search(index, sys.argv[1], lasting=True)
add(index, [
    Document(f"d{n}", f"s{n}", "p", "agent", "other", 0.7, "unverified", "", "", "disk full", None)
    for n in range(int(sys.argv[2]))
])
def find(**options):
    return search.find("disk full", Filter(), top_k=1, min_relevance=None, **options)
"""


def run_script(code, model, *, documents=1, **variables):
    command = [sys.executable, "-c", PRELUDE + code, model, str(documents)]
    done = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, timeout=30, check=False
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def hub_at(port, cache):
    return {"HF_ENDPOINT": f"http://127.0.0.1:{port}", "HF_HOME": str(cache), "NO_PROXY": "*"}


@pytest.fixture
def folder(model, tmp_path):
    """A copy of the model, with other weights of the same size."""
    files, copy = locate(model), tmp_path / "other-model"
    copy.mkdir()
    shutil.copy(files.tokenizer, copy)
    weights = bytearray(files.weights.read_bytes())
    weights[len(weights) // 4] ^= 1
    (copy / "model.onnx").write_bytes(weights)
    return copy


@pytest.fixture
def hub(model):
    """The port of a model hub on loopback, with `made/up`, and the default model's one revision."""
    files = locate(model)
    served = {"tokenizer.json": files.tokenizer, "onnx/model.onnx": files.weights}
    pinned = REVISIONS[model.lower()]

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path.removeprefix("/made/up/resolve/main/")
            file = served.get(name.removeprefix(f"/{model}/resolve/{pinned}/"))
            body = file.read_bytes() if file else b""
            self.send_response(200 if file else 404)
            self.send_header("X-Repo-Commit", pinned)
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            if not file:
                self.send_header("X-Error-Code", "EntryNotFound")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        def do_HEAD(self):
            self.do_GET()

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_port
        server.shutdown()


def test_a_stalled_download_holds_up_neither_recall_nor_exit(tmp_path):
    code = """
search.embed_later()
time.sleep(0.5)
found = find()
print(len(found.hits), found.semantic, search.embed_missing(), *found.notes)
"""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hub = hub_at(silent.getsockname()[1], tmp_path / "cache")
        said = run_script(code, "made/up", HF_HUB_ETAG_TIMEOUT="600", **hub)
    assert said.startswith("1 False 0 Searched by keywords only.")


def test_a_model_is_downloaded_in_the_background_and_vectors_follow(hub, tmp_path):
    code = """
search.embed_later()
while not search.status().vectors:
    time.sleep(0.05)
print(find().semantic)
"""
    assert run_script(code, "made/up", **hub_at(hub, tmp_path / "cache")) == "True\n"


def test_a_failed_download_says_what_to_do(hub, tmp_path):
    code = """
from reflexion_store.errors import ReflexionError
try:
    search.download()
except ReflexionError as error:
    print(error)
"""
    said = run_script(code, "no/such", **hub_at(hub, tmp_path / "cache"))
    assert "Cannot download the embedding model no/such" in said
    assert "REFLEXION_EMBEDDINGS" in said


def test_a_hub_address_that_is_no_url_leaves_recall_working(tmp_path):
    code = "found = find(); print(len(found.hits), *found.notes)"
    said = run_script(code, "made/up", **hub_at("no-number", tmp_path / "cache"))
    assert "1 Searched by keywords only." in said


@pytest.mark.parametrize("pause_s", [0, 1])
def test_a_process_ends_cleanly_in_the_middle_of_background_work(model, pause_s):
    assert run_script(f"search.embed_later(); time.sleep({pause_s})", model, documents=1000) == ""


def test_only_a_doubtful_query_that_can_wait_loads_the_model(model):
    run_script("", model, documents=0)  # A migration may import numpy.
    code = """
def ask(text, **options):
    found = search.find(text, Filter(**options), top_k=1, min_relevance=None)
    print(len(found.hits), found.semantic, "numpy" in sys.modules)
error = "sqlite3.OperationalError: no such table: orders"
add(index, [Document("d", "s", "p", "agent", "other", 0.7, "unverified", "", error, "Go.", None)])
search.embed_later(load=False)
assert find(wait=False).hits
ask(f"app.py:3: {error}")
ask("error[E0382]: borrow of moved value: `name`")
ask("disk full", project="empty")
ask("disk full")
"""
    said = run_script(code, model).splitlines()
    assert said == ["1 False False", "0 False False", "0 False False", "1 True True"]


def test_prose_finds_a_lesson_whose_vector_an_earlier_process_never_made(open_shelf, model):
    writer = open_shelf()
    writer.add("types", TYPES, "Validate the response of an outside service before using it.")
    writer.add("locked", LOCKED, "Use WAL mode.")
    found = open_shelf(model).find("TypeScript type error calling external API", min_relevance=0)
    assert (found.hits[0].subject_id, found.semantic, found.notes) == ("types", True, [])


def test_a_query_answers_by_words_while_vectors_cannot_be_stored(open_shelf, model, monkeypatch):
    monkeypatch.setattr("reflexion.search.engine.VECTORS_WAIT_S", 0.05)
    writer, shelf = open_shelf(), open_shelf(model)
    writer.add("locked", LOCKED, "Use WAL mode.")
    with writer.db.transaction():
        found = shelf.find("database locked")
    assert (len(found.hits), found.semantic) == (1, False)
    assert "no vector yet" in found.notes[0]
    eventually(lambda: shelf.find("database locked").semantic)


@pytest.mark.parametrize("plugin", ["", "1"])
def test_a_server_embeds_after_a_write_unless_it_is_a_coding_agents(
    start_server, store, model, plugin
):
    server = start_server(REFLEXION_EMBEDDINGS=model, REFLEXION_PLUGIN=plugin)
    server.call("reflexion_generate", task="Save", error=LOCKED, analysis={"lesson": "Use WAL."})
    if plugin:
        assert not server.call("reflexion_query", query=LOCKED)["semantic"]
        assert store.index.count_by_model() == {"": 1}
        assert server.call("reflexion_query", query="the store is busy")["semantic"]
        server.call("reflexion_generate", task="Save", whatWorked="Write in batches.")
    eventually(lambda: "" not in store.index.count_by_model())


def test_a_change_of_model_keeps_keywords_working_until_vectors_are_remade(
    open_shelf, model, folder
):
    open_shelf(model).add("locked", LOCKED, "Use WAL mode.")
    changed = open_shelf(folder)
    status = changed.search.status()
    assert (status.ready, status.vectors, status.other_vectors) == (True, 0, 1)
    [hit] = changed.find("database locked", wait=False).hits
    assert "meaning" not in str(hit.reasons)

    assert changed.search.embed_missing() == 1
    assert "meaning" in str(changed.find("database locked").hits[0].reasons)

    shutil.rmtree(folder)
    lost = open_shelf(folder)
    assert lost.subjects("database locked") == ["locked"]
    assert (lost.search.status().ready, lost.search.status().other_vectors) == (False, 1)


def test_vectors_of_another_size_are_never_compared(open_shelf, model, monkeypatch, folder):
    import_runtime()
    with monkeypatch.context() as patch:
        patch.setattr("reflexion.search.encoder.Encoder.run", lambda *_: np.ones(100) / 10)
        open_shelf(folder).add("locked", LOCKED, "Use WAL mode.")
    shelf = open_shelf(model)
    shelf.search.download()
    assert shelf.subjects("database locked", min_relevance=0, wait=False) == ["locked"]
    shelf.add("disk", "No space left on device")
    assert shelf.subjects("database locked", min_relevance=0) == ["locked", "disk"]


@pytest.mark.parametrize("broken", ["model.onnx", "tokenizer.json"])
def test_a_damaged_model_is_reported_and_recall_goes_on(open_shelf, folder, broken):
    (folder / broken).write_text("nonsense")
    shelf = open_shelf(folder)
    shelf.add("locked", LOCKED, "Use WAL mode.")
    found = shelf.find("database locked")
    assert (len(found.hits), found.semantic) == (1, False)
    assert "Cannot load the embedding model" in found.notes[0]
    assert shelf.search.embed(["text"]) is None
    with pytest.raises(ReflexionError, match="Cannot load"):
        shelf.search.download()


def test_a_model_that_this_processor_cannot_run_is_reported(open_shelf, model, monkeypatch):
    class Unsupported(Exception):
        """As onnxruntime's own errors do, it derives from nothing more specific."""

    def refuse(*_, **__):
        raise Unsupported("Could not find an implementation for ConvInteger")

    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    monkeypatch.setattr("onnxruntime.InferenceSession", refuse)
    shelf = open_shelf(model)
    shelf.add("locked", LOCKED, "Use WAL mode.")
    found = shelf.find("database locked")
    assert (len(found.hits), found.semantic) == (1, False)
    assert "ConvInteger" in found.notes[0]


def test_an_interrupted_reindex_keeps_its_work_and_resumes(open_shelf, model, monkeypatch):
    shelf = open_shelf(model)
    keep = shelf.index.set_vectors

    def interrupt(*batch):
        keep(*batch)
        raise KeyboardInterrupt

    entries.add(
        shelf.index, [shelf.document(f"s{n}", lesson="Wait.") for n in range(EMBEDDING_BATCH + 5)]
    )
    with monkeypatch.context() as patch:
        patch.setattr(shelf.index, "set_vectors", interrupt)
        with pytest.raises(KeyboardInterrupt):
            shelf.search.embed_missing()
    assert shelf.search.embed_missing() == 5


def test_embedded_texts_are_unit_vectors_that_follow_meaning(open_shelf, model):
    vectors = open_shelf(model).search.embed(["the disk is full", "no space left", "a red button"])
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2]


def test_embeddings_that_are_off_are_no_problem(shelf):
    shelf.search.embed_later()
    shelf.search.download()
    status = shelf.search.status()
    assert (status.model, status.problem, shelf.find("disk").notes) == (None, None, [])


def test_the_default_model_is_fetched_at_the_revision_that_was_measured(hub, model, tmp_path):
    code = "search.download(); print(find().semantic)"
    assert run_script(code, model, **hub_at(hub, tmp_path / "cache")) == "True\n"


@pytest.mark.parametrize("package", ["onnxruntime", "tokenizers"])
@pytest.mark.parametrize("fault", [None, "ImportError('DLL load failed')", "OSError()"])
def test_without_a_working_runtime_recall_goes_on_and_doctor_says_why(
    open_shelf, model, monkeypatch, tmp_path, package, fault
):
    monkeypatch.delitem(sys.modules, package, raising=False)
    if fault:
        (tmp_path / f"{package}.py").write_text(f"raise {fault}")
        monkeypatch.syspath_prepend(tmp_path)
    else:
        monkeypatch.setattr("reflexion.search.embeddings.find_spec", lambda name: name != package)
    expected = f"{package} {'cannot be loaded' if fault else 'is not installed'}"
    monkeypatch.setenv("REFLEXION_EMBEDDINGS", model)
    [part] = (each for each in cli_json("doctor")["findings"] if each["part"] == "embeddings")
    assert (part["health"], part["detail"][: len(expected)]) == ("warning", expected)

    shelf = open_shelf(model)
    shelf.search.embed_later()
    shelf.add("locked", LOCKED, "Use WAL mode.")
    found = shelf.find("database locked")
    assert (len(found.hits), found.semantic) == (1, False)
    assert expected in found.notes[0]


@pytest.mark.parametrize(
    ("system", "machine", "newest"),
    [
        ("linux", "x86_64", 14),
        ("linux", "aarch64", 14),
        ("linux", "armv7l", 0),
        ("darwin", "arm64", 14),
        ("darwin", "x86_64", 13),
        ("win32", "AMD64", 14),
        ("win32", "ARM64", 14),
        ("freebsd14", "amd64", 0),
    ],
)
def test_the_runtime_is_required_only_where_it_has_wheels(system, machine, newest):
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    [runtime] = (Requirement(each) for each in project["dependencies"] if "onnxruntime" in each)
    for minor in range(11, 17):
        here = {"sys_platform": system, "platform_machine": machine, "python_version": f"3.{minor}"}
        assert runtime.marker.evaluate(here) == (minor <= newest)
