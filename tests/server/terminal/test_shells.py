import shutil
import sys

import pytest

from reflexion.terminal import TerminalError, execute, find_shell
from reflexion.terminal.shells import available_shells, shell_version

posix = pytest.mark.skipif(sys.platform == "win32", reason="It needs a POSIX shell.")


@pytest.fixture(params=["bash", "zsh", "fish", "pwsh", "sh"])
def shell(request):
    if not shutil.which(request.param):
        pytest.skip(f"{request.param} is not on PATH.")
    return find_shell(request.param)


def test_each_shell_is_listed_and_reports_a_version(shell):
    assert shell in available_shells()
    version = shell_version(shell)
    assert version == "POSIX" if shell.name == "sh" else version[0].isdigit()


def test_each_shell_passes_on_text_and_a_programs_exit_code(shell, tmp_path):
    call = "& " if shell.name == "powershell" else ""
    command = f"echo 'Đường \"失败\"'; {call}'{sys.executable}' -c 'exit(7)' # comment"
    result = execute(command, cwd=tmp_path, shell=shell, timeout_s=60)
    assert (result.stdout, result.exit_code) == ('Đường "失败"\n', 7)


def test_each_shell_fails_on_an_unknown_program(shell, tmp_path):
    result = execute("no-such-program", cwd=tmp_path, shell=shell, timeout_s=60)
    assert result.failed
    assert "no-such-program" in result.stderr


@posix
def test_the_users_shell_is_preferred(monkeypatch):
    monkeypatch.setenv("SHELL", "/bin/sh")
    assert find_shell().path == "/bin/sh"


@pytest.mark.parametrize("value", ["/usr/sbin/nologin", "/gone/zsh", ""])
def test_an_unusable_login_shell_gives_way_to_the_usual_one(monkeypatch, value):
    monkeypatch.setenv("SHELL", value)
    assert find_shell() in available_shells()


@pytest.mark.parametrize(
    ("requested", "problem"), [("/gone/zsh", "was not found"), ("python", "is not supported")]
)
def test_a_shell_that_cannot_be_used_is_named_with_alternatives(requested, problem):
    with pytest.raises(TerminalError, match=f"'{requested}' {problem}. Use one of these"):
        find_shell(requested)


@posix
@pytest.mark.parametrize("body", ["exit 1", "echo hello"])
def test_a_program_that_only_has_a_shells_name_fails_validation(tmp_path, body):
    impostor = tmp_path / "zsh"
    impostor.write_text(f"#!/bin/sh\n{body}\n")
    impostor.chmod(0o755)
    with pytest.raises(TerminalError, match="zsh"):
        shell_version(find_shell(str(impostor)))
