import runpy

import pytest

from tests.support.samples import CHECKOUT


def run_example(name):
    runpy.run_path(str(CHECKOUT / "examples" / name), run_name="__main__")


def test_the_self_healing_loop_heals_at_its_second_attempt(capsys):
    with pytest.raises(SystemExit, match="0"):
        run_example("self_healing.py")
    assert capsys.readouterr().out.endswith("success after 2 attempts\n")


def test_the_pipelines_gates_stop_both_leaks(capsys):
    run_example("ml_pipeline.py")
    printed = capsys.readouterr().out
    assert (
        "post-feature-engineering: approved in round 2\n  {'features': ['area', 'age']}" in printed
    )
    assert "post-preprocessing: approved in round 2" in printed
    assert "post-training: approved in round 1" in printed
    assert "test MAE" in printed
