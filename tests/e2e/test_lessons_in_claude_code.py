"""A fix that one person shares and commits reaches another's real Claude Code."""

import json
import subprocess

from reflexion import Reflexion, hook
from tests.support.claude_code import NEEDS_CLAUDE_CODE, bash, run_claude
from tests.support.samples import CHECKOUT

pytestmark = NEEDS_CLAUDE_CODE

GIT = "git -c user.name=Dev -c user.email=dev@example.com"
RELEASE = bash("python3 release.py")
SCRIPT = {"release.py": 'import os\nprint(os.environ["CHANNEL"])\n'}


def test_a_shared_fix_is_told_in_a_fresh_clone_until_its_file_changes(tmp_path, home, new_location):
    def converse(person, *steps, files=None, **env):
        (tmp_path / person).mkdir(exist_ok=True)
        script = {"prompt": "Release it.", "steps": steps, "files": files or {}}
        plugin = f"--plugin-dir={CHECKOUT / 'plugin'}"
        env = {"HOME": home, "REFLEXION_HOOK_TIMEOUT_S": "4.5"} | env
        return run_claude(tmp_path / person, plugin, script=script, **env)

    converse(
        "ann", bash("git init"), RELEASE, bash("CHANNEL=beta python3 release.py"), files=SCRIPT
    )
    anns = tmp_path / "ann" / "out" / "project"
    with Reflexion(cwd=anns) as memory:
        [file] = memory.share(memory.list().fixes[0].id).files
    subprocess.run(f"git add . && {GIT} commit -qm Share", shell=True, cwd=anns, check=True)

    # Words are said once in a conversation, so the file is reworded before it is removed.
    steps = [
        bash(f"git clone -q {anns} ."),
        RELEASE,
        bash(f"sed -i s/beta/stable/ {file.file}"),
        RELEASE,
        bash(f"sed -i s/stable/nightly/ {file.file} && mv {file.file} .."),
        RELEASE,
    ]
    (bobs_home := tmp_path / "bobs-home").mkdir()
    bob = converse("bob", *steps, HOME=bobs_home, REFLEXION_DB=new_location())
    told = [json.dumps(each).count(f"({file.file})") for each in bob.requests]
    assert told == [0, 0, 1, 1, 2, 2, 2]
    assert "use `CHANNEL=beta`" in json.dumps(bob.requests[2])
    assert "use `CHANNEL=stable`" in json.dumps(bob.requests[4])
    assert "nightly" not in bob.added_context
    assert hook.last_error() is None
    assert not list(bobs_home.rglob("hooks.log"))
