"""The `reflexion` command. A hook, which an agent waits for, does not pay for the command line."""

# pathlib imports modules that a project could still replace at this point.
# ruff: noqa: PTH100, PTH109, PTH113, PTH118, PTH120

import gc
import os
import sys


def main() -> None:
    _demote_pythonpath()
    if sys.argv[1:2] == ["hook"] and not {"-h", "--help"} & {*sys.argv}:
        _hook(sys.argv[2:])
        os._exit(0)  # An orderly exit takes long, and would wait for whatever is stuck.
    else:
        if sys.argv[1:2] == ["serve"]:
            sys.meta_path.insert(0, _NoArraysForMigrations)
            gc.disable()  # Until its imports are done.
        from reflexion import cli

        cli.main(prog_name="reflexion")


def _hook(arguments: list[str]) -> None:
    """A running server answers if it can, since loading the code to answer here takes longer."""
    from reflexion import relay

    client, server = relay.client_in(arguments), relay.connect()
    payload = relay.read_stdin() if server else None
    if server and payload is not None and relay.hand_over(server, client, payload):
        return
    # The agent waits for this short process, so it collects no garbage and seeks no plugins.
    gc.disable()
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    from reflexion import hook

    if server and payload is None:
        hook.log_delay(relay.timeout_s())
    else:
        hook.main(arguments, payload)


class _NoArraysForMigrations:
    """sqlite-utils imports numpy and pandas if it can, and a server would hold them for good."""

    @staticmethod
    def find_spec(name: str, path: object, target: object = None) -> None:
        importer = sys.modules.get("sqlite_utils.db")
        if name in ("numpy", "pandas") and importer and not hasattr(importer, "Database"):
            raise ModuleNotFoundError(name, name=name)


def _demote_pythonpath() -> None:
    """Keep a project's `secrets.py` or `mcp/` from being imported in place of the real one.

    The project's folders go last, and others behind the standard library. The variable itself
    stays, for the commands that we run.
    """
    if not (variable := os.environ.get("PYTHONPATH")):
        return
    try:
        named = {os.path.abspath(entry) for entry in variable.split(os.pathsep)}
        project = _project_folder()
    except OSError:  # The working folder is gone.
        return
    given = [entry for entry in sys.path if entry in named or entry == os.getcwd()]
    rest = [entry for entry in sys.path if entry not in given]
    holds_us = os.path.dirname(os.path.dirname(__file__)) in given
    last = [entry for entry in given if not holds_us and _are_nested(entry, project)]
    packages = next((n for n, entry in enumerate(rest) if entry.endswith("-packages")), len(rest))
    rest[packages:packages] = [entry for entry in given if entry not in last]
    sys.path[:] = rest + last


def _project_folder() -> str:
    folder = os.getcwd()
    while not any(os.path.isfile(f"{folder}/{name}") for name in (".git", ".git/HEAD")):
        if folder == (folder := os.path.dirname(folder)):
            return os.getcwd()
    return folder


def _are_nested(*folders: str) -> bool:
    outer, inner = sorted((os.path.join(os.path.realpath(each), "") for each in folders), key=len)
    return inner.startswith(outer)


if __name__ == "__main__":
    main()
