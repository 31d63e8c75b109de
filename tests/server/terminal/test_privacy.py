import subprocess

import pytest

from reflexion.service.base.arguments import Intake
from reflexion.terminal.commands import check_of
from reflexion.terminal.worktree.privacy import Privacy, is_secret

SECRET = """.env .env.local prod.env .vault_pass .vault-token token.txt github_token key.txt
    secrets/db_password deploy/.secrets/db.yaml config/credentials.yml.enc .git-credentials
    apiKey.json deploy_key id_ed25519_work secrets.py passwords.csv kubeconfig .ssh/config"""
ORDINARY = """token.py auth/password_reset.html tokenizer.json src/secrets/manager.go passport.json
    docs/secrets.md bypass.txt keyboard.json src/app.env.ts design-tokens.json package.json"""
WRITES = [
    "echo @ > .vault_pass",
    "echo  'A=1'  B=@ >>.env && ./deploy.sh",
    "echo >.env A=@",
    "printf '%s\\n' \"@\" > ~/.config/app/token",
    "cat > .env <<'EOF'\nA=1\nB=@\nEOF\n./deploy.sh",
    "cat <<-EOF | envsubst > .env\n\tB=@\n\tEOF",
    "echo @ | sudo tee -a /etc/app/.env > /dev/null",
    "echo @ | tee .env",
    "echo @ | base64 -d > deploy.pem",
    "tee .env <<< 'B=@'",
    "sed -i 's/old/@/' .env",
    "sed -i.bak -e 's/a/b/' -e 's/old/@/' .env",
    "sed s/old/@/ template > .env",
    "perl -pi -e 's/old/@/' .env",
    "jq -n --arg v @ '{v: $v}' > credentials.json",
    "{ echo A=@; echo B=1; } > .env",
    "(echo A=@; echo B=1) >> .env",
    "cd secrets && echo @ > db",
    "D=secrets; cd $D && echo @ > db",
    'V=@; F=.env; echo "A=$V" > "$F"',
    "echo @ > draft && mv draft .env",
    "bash -c 'echo @ > .env'",
    'ssh web "echo \\"A=@\\" >> .env"',
    "bash <<EOF\necho A=@ > .env\nEOF",
    "python3 -c \"open('.env', 'w').write('@')\"",
    "node -e \"require('fs').writeFileSync('token.txt', '@')\"",
    "apply_patch <<EOF\n*** Add File: .env\n+A=@\nEOF",
    "Set-Content -Path .env -Value 'A=@'",
]


def test_a_name_or_a_folder_says_that_a_file_holds_a_secret():
    assert [path for path in SECRET.split() if not is_secret(path)] == []
    assert [path for path in ORDINARY.split() if is_secret(path)] == []


@pytest.mark.parametrize("value", ["plum", "Zq1x7" + "Lm2Vb9Tr4Kw"])
@pytest.mark.parametrize("line", WRITES)
def test_what_a_command_writes_into_a_secret_file_is_not_kept(line, value):
    line = line.replace("@", value)
    kept = Intake().keep("command", line)
    assert value not in kept + Intake(line).keep("command", check_of(line))
    assert Intake().keep("command", kept) == kept


def test_the_rest_of_the_line_stays_and_its_output_does_not_repeat_the_text():
    line = "echo 1 > .pin.key && echo A=open-sesame >> .env && sleep 1 && echo done > state"
    intake = Intake(line)
    assert intake.clean(line) == (
        "echo [REDACTED] > .pin.key && echo [REDACTED] >> .env && sleep 1 && echo done > state"
    )
    assert intake.clean("Refused open-sesame") == "Refused [REDACTED]"


@pytest.mark.parametrize(
    "line",
    [
        "cp .env.example .env && echo copied",
        "echo .env >> .gitignore",
        "openssl rand -hex 24 > token.txt",
        "sed -n 1,5p .env",
        "10:01 cat > .env <<EOF\n10:01 EOF\n10:02 Error: no such table",
        "cat > token.py <<EOF\nKIND = 1\nEOF",
        "Run `echo PORT=3000 >> .env` first.",
    ],
)
def test_a_line_that_spells_out_no_secret_file_stays_whole(line):
    assert Intake(line).clean(line) == line


def test_a_line_with_too_many_writes_to_follow_is_not_kept():
    assert Intake().clean("".join(f"echo {n} >> .env\n" for n in range(200))) == "[REDACTED]\n"


def test_git_says_what_is_ignored_even_of_a_file_that_is_gone(project):
    subprocess.run(["git", "init", "-q"], check=True)
    (project / ".gitignore").write_text("*.cfg\n!shared.cfg\ndata/\n")
    (project / ".git/info/exclude").write_text("mine.py\n")
    (project / "tracked.cfg").touch()
    subprocess.run(["git", "add", "-f", "tracked.cfg"], check=True)
    paths = ["a.cfg", "data/old/a.csv", "mine.py", "shared.cfg", "tracked.cfg", "app.py"]
    assert [path for path in paths if Privacy().is_private(project, path)] == paths[:3]


def test_every_file_is_private_where_git_cannot_say(project):
    (project / ".git").write_text("gitdir: gone")
    assert Privacy().is_private(project, "app.py")
