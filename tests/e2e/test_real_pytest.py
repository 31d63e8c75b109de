"""Which passes of a real test suite verify a lesson, through the real server."""

import shlex
import subprocess
import sys

import pytest

from tests.support.samples import LESSON, analysis

PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {shlex.quote(sys.executable)} -B -m pytest -q"
TEST_EMPTY = "import os\nfrom prices import total\n\ndef test_empty():\n    assert total([]) == 0\n"
TEST_SUM = "\ndef test_sum():\n    assert total([{'price': 2}]) == 2\n"


@pytest.fixture
def shop(server, project):
    (project / "prices.py").write_text(
        "def total(items):\n    return sum(i['cost'] for i in items)\n"
    )
    (project / "test_prices.py").write_text(TEST_EMPTY + TEST_SUM)
    subprocess.run(["git", "init", "-q"], check=True)
    return Shop(server)


class Shop:
    def __init__(self, server):
        self.server = server

    def run(self, command=PYTEST, **options):
        return self.server.call("terminal_exec", command=command, **options)

    def fail_and_reflect(self, command=PYTEST):
        failed = self.run(command)
        counts = {signal["type"]: signal["count"] for signal in failed["signals"]}
        assert counts == {"test_pass": 1, "test_fail": 1}
        self.server.call("reflexion_generate", failureId=failed["failureId"], analysis=analysis())

    def state(self):
        [state] = [name for name, n in self.server.call("reflexion_stats")["byState"].items() if n]
        return state


def test_fail_reflect_edit_pass_verifies_the_lesson_even_behind_a_pipe(shop, project):
    shop.fail_and_reflect(f"{PYTEST} | tail -30")
    (project / "prices.py").write_text((project / "prices.py").read_text().replace("cost", "price"))
    assert shop.run()["heat"]["tier"] == "hot"
    assert shop.state() == "verified"


def test_a_flaky_test_does_not_verify_it_nor_does_an_ls_in_between(shop, project, tmp_path):
    luck = tmp_path / "luck"
    flaky = f"\ndef test_luck():\n    assert os.path.exists({str(luck)!r})\n"
    (project / "test_prices.py").write_text(TEST_EMPTY + flaky)
    shop.fail_and_reflect()
    shop.run("ls -la")
    luck.touch()
    assert "flaky" in shop.run()["notes"][0]
    assert shop.state() == "unverified"


def test_deleting_the_test_does_not_verify_it(shop, project):
    shop.fail_and_reflect()
    (project / "test_prices.py").write_text(TEST_EMPTY)
    assert "Only 1 of the 2 tests ran" in shop.run()["notes"][0]
    assert shop.state() == "unverified"


def test_a_lesson_that_keeps_not_helping_becomes_disputed(shop):
    shop.fail_and_reflect()
    for task_id in "abc":
        assert shop.run(taskId=task_id)["lessons"] == [LESSON]
    assert shop.state() == "disputed"
