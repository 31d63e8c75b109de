"""`doctor`: checks each part that Reflexion depends on, and says how to mend what is broken."""

import math
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

from reflexion import terminal
from reflexion.service.advice.briefing import briefing
from reflexion.service.base.arguments import Intake, Request, Result
from reflexion.service.base.settings import Health, config_file, unknown_variables
from reflexion.service.base.workspace import SWITCHED_OFF, Workspace
from reflexion.service.lessons import index
from reflexion.service.lessons.files import FOLDER, files_of
from reflexion.service.lessons.model import backend_for, calls_today
from reflexion.service.lessons.upgrade import upgrade
from reflexion.service.runs.spool import count_waiting
from reflexion.service.sessions.conversation import last_capture
from reflexion.terminal.shells import shell_version
from reflexion.terminal.worktree import git
from reflexion.text.shorten import clip
from reflexion_prompts.models import Catalogue, ModelError
from reflexion_store import ReflexionError
from reflexion_store.records import Model, ModelCall
from reflexion_store.sqlite.files import network_file_system

SERVER_TIMEOUT_S = 5

Examination = Callable[[Workspace], tuple[Health, str]]


class Finding(Model):
    part: str
    health: Health
    detail: str


class Diagnosis(Result):
    healthy: bool
    findings: list[Finding]


def doctor(workspace: Workspace, more: Sequence[tuple[str, Examination]] = ()) -> Diagnosis:
    """`more` is what only a door knows how to examine."""
    parts = [
        ("store", _store),
        *([] if "://" in workspace.settings.db else [("sqlite", _sqlite)]),
        ("settings", _settings),
        ("project", _project),
        ("git", _git),
        ("embeddings", _embeddings),
        ("model", _model),
        ("shell", _shell),
        ("lesson files", _lesson_files),
        ("briefing", _briefing),
        ("last capture", _last_capture),
        *more,
    ]
    findings = []
    for part, examine in parts:
        try:
            health, detail = examine(workspace)
        except (ReflexionError, terminal.TerminalError) as error:
            health, detail = "error", str(error)
        findings.append(Finding(part=part, health=health, detail=detail))
    return Diagnosis(healthy=all(each.health != "error" for each in findings), findings=findings)


def _store(workspace: Workspace) -> tuple[Health, str]:
    store = workspace.store
    if problems := store.db.problems():
        return "error", problems[0]
    # Only a real write meets a full disk or a read-only file: a transaction begins on either.
    trial = ModelCall(project="", subject_id="", model="")
    with store.transaction():
        store.model_calls.add(trial)
        store.model_calls.delete([trial.id])
    reflections = store.reflections.count()
    megabytes = store.db.size_bytes() / 2**20
    held = f"{reflections:,} reflection{'s' * (reflections != 1)}"
    fixes = store.fixes.count()
    held += f", {fixes:,} fix{'es' * (fixes != 1)}"
    upgrade(store, math.inf)
    if rewritten := index.rebuild(store):
        held += f", {rewritten:,} indexed anew"
    return "ok", f"{store.db.location}, {held}, {megabytes:.1f} MB"


def _sqlite(workspace: Workspace) -> tuple[Health, str]:
    """Apart from `_store`, since the file system may be why the store does not open."""
    if kind := network_file_system(Path(workspace.settings.db)):
        return "warning", (
            f"The store is on a network file system ({kind}), where SQLite's locks are not safe. "
            "Set REFLEXION_DB to a path on a local disk, or share a store through PostgreSQL."
        )
    return "ok", "on a local disk"


def _settings(_: Workspace) -> tuple[Health, str]:
    if unknown := ", ".join(unknown_variables()):
        return "warning", f"Nothing reads {unknown}. Check the spelling against docs/settings.md."
    return "ok", str(config_file()) if config_file().is_file() else f"no {config_file()}"


def _project(workspace: Workspace) -> tuple[Health, str]:
    project = workspace.project()
    if not project.settings.enabled:
        return "warning", SWITCHED_OFF
    if notes := [*project.notes, *project.notes_on_strays()]:
        return "warning", f"{project.name}. {' '.join(notes)}"
    if not project.is_known:
        return "ok", f"none here: writes go to `{project.name}`, and queries search every project"
    return "ok", project.name


def _git(workspace: Workspace) -> tuple[Health, str]:
    if not (root := git.root_of(workspace.cwd)):
        return "ok", "no repository here"
    try:
        git.status(root)
        is_refused = git.is_refused(root)
    except git.Unknown:
        return "warning", (
            f"`git status` fails in {root}, or takes over {git.TIMEOUT_S} s, so fixes there have "
            "no diffs. Run it to see why."
        )
    if is_refused:
        trust = shlex.join(["git", "config", "--global", "--add", "safe.directory", str(root)])
        return "warning", (
            "Git refuses this repository, which another user owns. It is read without its own "
            f"settings, so edits inside submodules are not seen. If you trust it, run `{trust}`."
        )
    return "ok", str(root)


def _embeddings(workspace: Workspace) -> tuple[Health, str]:
    if workspace.settings.embeddings == "off":
        return "ok", "off: recall compares words only"
    search = workspace.search
    before = search.status()
    try:
        search.download()
    except ReflexionError as error:
        others = before.other_vectors
        stale = f" {others:,} vectors are another model's." if others else ""
        return "warning", f"{error} Until then, recall compares words only.{stale}"
    filled = search.embed_missing()
    detail = f"{before.model}, {search.status().vectors:,} vectors"
    if filled:
        detail += f" ({filled:,} made now, {before.other_vectors:,} in place of another model's)"
    return "ok", detail


def _model(workspace: Workspace) -> tuple[Health, str]:
    settings = workspace.settings
    try:
        backend = backend_for(settings)
        offered = (
            backend.models(timeout_s=SERVER_TIMEOUT_S) if isinstance(backend, Catalogue) else []
        )
    except ModelError as error:
        if settings.backend in ("auto", "caller"):
            return "ok", "none: the calling agent writes each analysis, and nothing is billed"
        return "error", f"{Intake().clean(str(error))} Mend that, or unset REFLEXION_BACKEND."
    # Only a warning, since llama.cpp answers to any name.
    if offered and not {backend.model, f"{backend.model}:latest"} & {*offered}:
        has = clip(", ".join(offered), 300)
        return (
            "warning",
            f"The server lists no {backend.model}. Set REFLEXION_MODEL to one of: {has}",
        )
    calls = calls_today(workspace.store)
    checked = "its server lists it" if offered else "not called to check"
    detail = f"{backend.model} ({checked}), {calls} of {settings.daily_calls} calls today"
    if calls >= settings.daily_calls:
        return "warning", f"{detail}. Raise REFLEXION_DAILY_CALLS, or wait until midnight UTC."
    return "ok", detail


def _shell(workspace: Workspace) -> tuple[Health, str]:
    if not workspace.settings.terminal:
        return "ok", "off: no command is run"
    shell = terminal.find_shell()
    return "ok", f"{shell.path}, {shell_version(shell)}"


def _lesson_files(workspace: Workspace) -> tuple[Health, str]:
    shelf = files_of(workspace.project())
    in_use = f"{len(shelf.lessons()) or 'none'} in {FOLDER}"
    if problems := shelf.problems():
        return "warning", "\n".join([f"{in_use}, and these are not used:", *problems])
    return "ok", in_use


def _briefing(workspace: Workspace) -> tuple[Health, str]:
    told = briefing(workspace, Request())
    if told.left_out:
        return "warning", told.notes[0]
    return "ok", f"{len(told.text)} characters" if told.text else "nothing to say yet"


def _last_capture(workspace: Workspace) -> tuple[Health, str]:
    if waiting := count_waiting(workspace):
        return "warning", f"Commands that wait until the store can be written: {waiting}."
    memo = last_capture(workspace.store)
    failure = memo and workspace.store.failures.get(memo.subject)
    if not memo or not failure:
        return "ok", "none: no hook has stored a failure lately"
    moment, command = memo.created_at.astimezone(), " ".join((failure.command or "").split())
    return "ok", f"{moment:%Y-%m-%d %H:%M}, `{clip(command, 60)}` in {memo.project} ({failure.id})"
