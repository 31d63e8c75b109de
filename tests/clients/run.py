#!/usr/bin/env python3
"""Run the real Codex, Gemini CLI or OpenCode against a scripted model, with no key or network.

Arguments after `--` go to the client unchanged. README.md describes the script format.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from models import Json, ScriptedModel

sys.path.append(str(Path(__file__).resolve().parents[1]))
from support import sandbox


@dataclass(frozen=True)
class Launch:
    """How to start a client so that it talks to the scripted model, and to nothing else."""

    command: list[str]
    env: dict[str, str] = field(default_factory=dict)
    home: Json = field(default_factory=dict)


def codex(url: str) -> Launch:
    profile = f"""\
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
model_providers.scripted = {{ name = "scripted", base_url = "{url}/v1" }}
"""
    return Launch(
        ["codex", "exec", "--profile=scripted", "--skip-git-repo-check", "--json"],
        home={".codex/scripted.config.toml": profile},
    )


def gemini(url: str) -> Launch:
    settings = {
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
    }
    env = {"GEMINI_API_KEY": "dummy-key", "GOOGLE_GEMINI_BASE_URL": url}
    # Naming a model skips the extra request that would choose one.
    command = ["gemini", "--model=gemini-2.5-pro", "--output-format=stream-json"]
    return Launch(command, env, {".gemini/settings.json": settings})


def opencode(url: str) -> Launch:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "dummy-key"},
        "models": {"model": {}},
    }
    settings = {"provider": {"scripted": provider}, "model": "scripted/model", "share": "disabled"}
    unwanted = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
    env = {f"OPENCODE_DISABLE_{name}": "1" for name in unwanted}
    env["OPENCODE_CONFIG_CONTENT"] = json.dumps(settings)
    # With a plugin present it first waits for an npm install, which would retry for 70 s.
    env["npm_config_offline"] = "true"
    # Giving a title skips the extra request that would write one.
    return Launch(["opencode", "run", "--title=scripted", "--format=json"], env)


def opencode2(url: str) -> Launch:
    """It reads the settings of version 1. Without `--standalone` it leaves a service running."""
    launch = opencode(url)
    return Launch(["opencode2", *launch.command[1:], "--standalone"], launch.env)


CLIENTS = {"codex": codex, "gemini": gemini, "opencode": opencode, "opencode2": opencode2}


def absolute(text: str) -> Path:
    return Path(text).absolute()


def parse_args() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--client", choices=CLIENTS, required=True)
    add("--script", type=absolute, required=True, help="the set-up, and what the model does")
    add("--out", type=absolute, required=True, help="for the home, project and results")
    add("--path", type=absolute, action="append", default=[], help="put a folder first on PATH")
    add("--timeout", type=float, default=120, help="seconds, for each command (default 120)")
    add("--inside", action="store_true", help=argparse.SUPPRESS)
    add("client_args", nargs="*")
    return parser.parse_args()


def merged(base: Json, extra: Json) -> Json:
    both = [key for key in base if isinstance(base[key], dict) and key in extra]
    return base | extra | {key: merged(base[key], extra[key]) for key in both}


def write_files(folder: Path, files: Json) -> None:
    """Text is written as it is, and any other value as JSON."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else json.dumps(content, indent=2)
        (folder / name).write_text(text, encoding="utf-8")


def run_client(args: argparse.Namespace) -> int:
    out: Path = args.out
    text = args.script.read_text(encoding="utf-8")
    script = json.loads(text.replace("{{out}}", json.dumps(str(out))[1:-1]))
    write_files(out / "project", script.get("files", {}))
    write_files(out / "temp", {})
    for name in ("requests.jsonl", "setup.txt", "stdout.txt"):
        (out / name).unlink(missing_ok=True)

    with ScriptedModel(script, out / "requests.jsonl") as model:
        launch = CLIENTS[args.client](model.url)
        write_files(out / "home", merged(launch.home, script.get("home", {})))
        env = {
            **sandbox.environment(args.out, args.path),
            **launch.env,
            **script.get("env", {}),
        }

        def run(command: list[str], stdin: str, log: str) -> int:
            with (out / log).open("ab") as stdout:
                return subprocess.run(
                    command,
                    input=stdin.encode(),
                    cwd=out / "project",
                    env=env,
                    stdout=stdout,
                    timeout=args.timeout,
                ).returncode

        for line in script.get("setup", []):
            if status := run(["bash", "-c", line], "", "setup.txt"):
                return status
        command = [*launch.command, *script.get("args", []), *args.client_args]
        return run(command, script["prompt"], "stdout.txt")


def main() -> int:
    args = parse_args()
    sandbox.enter(args.inside)
    try:
        return run_client(args)
    except subprocess.TimeoutExpired as late:
        print(f"run.py: stopped {late.cmd[0]} after {late.timeout:g} s", file=sys.stderr)
        return sandbox.TIMED_OUT


if __name__ == "__main__":
    sys.exit(main())
