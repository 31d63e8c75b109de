"""The memories that are timed: how each is installed, loaded, started, asked and written to."""

import json
import shutil
import sqlite3
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from huggingface_hub import hf_hub_download

from bench.client import Client, ServerError, environment, serve
from bench.corpus.failures import Case, cases
from bench.stores import CACHE, CORPUS, build_once, cached_store, fingerprint

SERVER_MEMORY = "@modelcontextprotocol/server-memory@2026.8.31"
MEMORY_SERVICE = ("mcp-memory-service[sqlite]==12.4.0", "tokenizers<1")
MODEL = "Xenova/all-MiniLM-L6-v2"
TOP_K = 3
SERVICE_HOME = CACHE / "memory-service"
LOAD_NOTES = """
import asyncio, json, os, sys
from mcp_memory_service.models.memory import Memory
from mcp_memory_service.storage.sqlite_vec import SqliteVecMemoryStorage
from mcp_memory_service.utils.hashing import generate_content_hash

async def load(notes):
    storage = SqliteVecMemoryStorage(os.environ["MCP_MEMORY_SQLITE_PATH"])
    await storage.initialize()
    for start in range(0, len(notes), 16):
        batch = [
            Memory(note, generate_content_hash(note), ["mistake-note", "error-replay"], "mistake")
            for note in notes[start : start + 16]
        ]
        for stored, message in await storage.store_batch(batch):
            assert stored, message
    await storage.close()

asyncio.run(load(json.load(sys.stdin)))
"""
"""Stores what `mistake_note_add` would, many times faster, and without merging similar notes."""


@dataclass(frozen=True)
class Memory:
    name: str
    store: Callable[[int], Path]
    """The cached file that holds so many cases."""
    start: Callable[[Path], Client]
    query: Callable[[Client, str], list[str]]
    """Returns the lessons, or whatever holds them."""
    write: Callable[[Client, Case], None]


def _reflexion_query(client: Client, text: str) -> list[str]:
    answer = client.call("reflexion_query", query=text)
    if any("keywords only" in note for note in answer["notes"]):
        raise ServerError("Recall ran without embeddings. Run `reflexion doctor` to fetch them.")
    client.asked_model.append(answer["semantic"])
    return list(answer["applicableLessons"])


def _reflexion_write(client: Client, case: Case) -> None:
    if (status := client.call("reflexion_generate", **case.arguments())["status"]) != "stored":
        raise ServerError(f"{case.id} was not stored as a new reflection: {status}.")


def _graph(name: str, observations: Callable[[Case], list[str]]) -> Memory:
    """server-memory, with one entity for each case."""

    def entity(case: Case) -> dict[str, object]:
        return {"name": case.id, "entityType": "failure", "observations": observations(case)}

    def store(size: int) -> Path:
        def load(folder: Path) -> None:
            # Written directly, since the server rewrites the whole file for each call.
            rows = ({"type": "entity", **entity(case)} for case in islice(cases(), size))
            (folder / "memory.jsonl").write_text("\n".join(map(json.dumps, rows)), "utf-8")

        return build_once(f"{name}-{size}", fingerprint(CORPUS), load) / "memory.jsonl"

    def write(client: Client, case: Case) -> None:
        client.call("create_entities", entities=[entity(case)])

    return Memory(name, store, _graph_start, _graph_query, write)


def _graph_start(store: Path) -> Client:
    folder = CACHE / "server-memory"
    script = folder / "node_modules" / SERVER_MEMORY.rpartition("@")[0] / "dist" / "index.js"
    if not script.exists():
        _run("npm", "install", "--silent", "--prefix", folder, SERVER_MEMORY)
    return Client(["node", str(script)], {"MEMORY_FILE_PATH": str(store)}, store.parent)


def _graph_query(client: Client, text: str) -> list[str]:
    return [str(entity) for entity in client.call("search_nodes", query=text)["entities"]]


def _service_programs() -> Path:
    """It needs a Python whose sqlite3 loads extensions, as conda-forge's does."""
    prefix = SERVICE_HOME / "python"
    if not (prefix / "bin" / "memory").exists():
        if hasattr(sqlite3.Connection, "enable_load_extension"):
            _run(sys.executable, "-m", "venv", prefix)
        else:
            _run("micromamba", "create", "-qyp", prefix, "-c", "conda-forge", "python=3.12", "pip")
        _run(prefix / "bin" / "python", "-m", "pip", "install", "--quiet", *MEMORY_SERVICE)
    # The model that it would download for itself, taken from the hub as ours is.
    model = SERVICE_HOME / ".cache" / "mcp_memory" / "onnx_models" / "all-MiniLM-L6-v2" / "onnx"
    if not (model / "model.onnx").exists():
        model.mkdir(parents=True, exist_ok=True)
        for name in ("tokenizer.json", "onnx/model.onnx"):
            shutil.copy(hf_hub_download(MODEL, name), model / Path(name).name)
    return prefix / "bin"


def _service_settings(store: Path) -> dict[str, str]:
    off = ("MDNS_ENABLED", "HTTP_ENABLED", "BACKUP_ENABLED", "QUALITY_SYSTEM_ENABLED")
    return {f"MCP_{name}": "false" for name in off} | {
        "HOME": str(SERVICE_HOME),
        "HF_HUB_OFFLINE": "1",
        "MCP_MEMORY_ONNX_ALLOW_DOWNLOAD": "0",
        "MCP_MEMORY_USE_ONNX": "1",
        "MCP_MEMORY_STORAGE_BACKEND": "sqlite_vec",
        "MCP_MEMORY_BASE_DIR": str(store.parent),
        "MCP_MEMORY_SQLITE_PATH": str(store),
    }


def _service_start(store: Path) -> Client:
    command = [str(_service_programs() / "memory"), "server"]
    return Client(command, _service_settings(store), store.parent)


def _service_store(size: int) -> Path:
    def load(folder: Path) -> None:
        notes = [
            f"Pattern: {each.error}\nContext: {each.task}\nWrong: {each.why}\nRight: {each.lesson}"
            for each in islice(cases(), size)
        ]
        subprocess.run(
            [_service_programs() / "python", "-c", LOAD_NOTES],
            input=json.dumps(notes).encode(),
            env=environment(_service_settings(folder / "memory.db")),
            cwd=folder,
            stdout=sys.stderr,
            check=True,
        )

    return build_once(f"memory-service-{size}", fingerprint(CORPUS), load) / "memory.db"


def _service_query(client: Client, text: str) -> list[str]:
    answer = json.loads(client.call("mistake_note_search", query=text, limit=TOP_K)["text"])
    if "error" in answer:
        raise ServerError(answer["error"])
    return [note["content"] for note in answer["notes"]]


def _service_write(client: Client, case: Case) -> None:
    answer = client.call(
        "mistake_note_add",
        error_pattern=case.error,
        context_signature=case.task,
        incorrect_action=case.why,
        correct_action=case.lesson,
    )
    if json.loads(answer["text"])["status"] == "error":
        raise ServerError(answer["text"])


def _run(*command: str | Path) -> None:
    if not shutil.which(command[0]):
        sys.exit(f"The peers cannot be installed without `{command[0]}`. Put it on the PATH.")
    subprocess.run(command, check=True, stdout=sys.stderr)


REFLEXION = Memory(
    "Reflexion", cached_store, lambda db: serve(db, db.parent), _reflexion_query, _reflexion_write
)
GRAPH = _graph("server-memory", lambda case: [case.task, case.error, case.lesson, case.approach])
BRIEF_GRAPH = _graph("server-memory-brief", lambda case: [case.error[-100:], case.lesson])
"""Its time follows the size of its file, so this is about the best that it can do."""
SERVICE = Memory(
    "mcp-memory-service", _service_store, _service_start, _service_query, _service_write
)
