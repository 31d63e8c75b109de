"""What looks like a failure and is none, each beside its like that is one."""

import pytest

from reflexion.terminal.outcome import judge

LEGEND = "└ ○ /terms\n\n○  (Static)  prerendered as content\n●  (SSG)  prerendered as HTML"
ABSENT = "ls: cannot access 'docs': No such file or directory"
CRASH = 'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\nKeyError: 1'
OLD_LOG = f"Starting\nsh: 1: vite: not found\n{CRASH}\n1 failed, 2 passed in 0.1s"


@pytest.mark.parametrize(
    ("command", "exit_code", "output", "verdict"),
    [
        ("npm run build 2>&1 | tail", 0, LEGEND, "passed"),
        ("npm test 2>&1 | tail", 0, "● cart › adds an item", "failed"),
        ("bun test | grep -i error", 0, "app:test: (pass) throws KeyError: on a gap", "unknown"),
        ("gh pr checks 7", 8, "lint\tpass\t9s\ntest\tpending\t0", "no"),
        ("gh pr checks 7 --watch", 1, "no checks reported on the 'fix' branch", "no"),
        ("gh pr checks 7", 1, "lint\tfail\t9s\ntest\tpending\t0", "failed"),
        ("ls docs", 2, ABSENT, "no"),
        ("pwd && ls docs && echo there", 2, f"/app\n{ABSENT}", "no"),
        ("rm -r docs && ls docs", 2, ABSENT, "no"),
        ("ls docs/*.md", 1, "zsh:1: no matches found: docs/*.md", "no"),
        ("ls a.lock 2>/dev/null; cat b.lock 2>/dev/null", 1, "a.lock", "no"),
        ("mkdir -p a && ls a/*.md | wc -l", 0, "0\nzsh:1: no matches found: a/*.md", "unknown"),
        ("rm -f *.db && ls", 1, "zsh:1: no matches found: *.db", "failed"),
        ("cd api && cat a 2>/dev/null", 1, "bash: cd: api: No such file or directory", "failed"),
        ("ls --tree", 2, "ls: unrecognized option '--tree'", "failed"),
        ("ls docs && make", 2, ABSENT, "failed"),
        ("python a.py; ls docs", 2, f"{CRASH}\n{ABSENT}", "failed"),
        ("git config --global core.editor", 1, "", "no"),
        ("git config a.b", 128, "fatal: bad config line 1", "failed"),
        ('kill 7; lsof -i :80 && echo Busy || echo "Port is free"', 0, "Port is free", "no"),
        ('docker stop db 2>/dev/null || echo "Not running"', 0, "Not running", "no"),
        ('pytest 2>/dev/null || echo "Not green"', 0, "Not green", "failed"),
        ("./sync 2>/dev/null || echo FAILED", 0, "FAILED", "failed"),
        ("head -20 old.log", 0, OLD_LOG, "passed"),
        ("pytest -q && head -20 old.log", 0, OLD_LOG, "passed"),
        ("gh api repos/a/b/actions/jobs/1/logs | head", 0, OLD_LOG, "unknown"),
        ("pm2 logs api 2>&1 | head -20", 0, OLD_LOG, "unknown"),
        ("pm2 logs api 2>&1 | head -20", 0, "bash: pm2: command not found", "failed"),
        ("./test.sh && cat new.log", 0, OLD_LOG, "failed"),
        ("pytest > new.log; head -20 new.log", 0, OLD_LOG, "failed"),
    ],
)
def test_only_a_commands_own_trouble_is_a_failure(command, exit_code, output, verdict):
    assert judge(command, output, exit_code).verdict == verdict
