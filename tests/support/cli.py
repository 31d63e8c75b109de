"""The command line: in this process where speed counts, and as a process where that matters."""

import json
import os
import subprocess
from tempfile import TemporaryFile

from click.testing import CliRunner

from reflexion.cli import main
from tests.support.forks import fork
from tests.support.server import PATIENCE_S, REFLEXION


def cli(*args, input=None, exit_code=0):
    result = CliRunner().invoke(main, [str(arg) for arg in args], input, catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def cli_json(*args, **options):
    return json.loads(cli(*args, "--json", **options).stdout)


def finding(part, **options):
    """What `doctor` says of a part."""
    [found] = (each for each in cli_json("doctor", **options)["findings"] if each["part"] == part)
    return f"{found['health']}: {found['detail']}"


def cli_forked(*args, **options):
    """In a process of its own. Keywords are `stdin`, `stdout`, `cwd` and environment variables."""
    with TemporaryFile() as stdin, TemporaryFile() as stdout, TemporaryFile() as stderr:
        process = fork(*args, **{"stdin": stdin, "stdout": stdout, "stderr": stderr} | options)
        try:
            process.wait(PATIENCE_S)
        finally:
            process.kill()
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(args, process.returncode, stdout.read(), stderr.read())


def cli_process(*args, input=b"", cwd=None, **env):
    """In a new interpreter, for a test of how the command starts."""
    return subprocess.run(
        [*REFLEXION, *map(str, args)],
        input=input,
        capture_output=True,
        cwd=cwd,
        env=os.environ | env,
        timeout=PATIENCE_S,
    )
