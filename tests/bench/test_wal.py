import pytest

from bench import wal


@pytest.mark.slow
def test_our_checkpoints_lose_no_commit_in_a_widened_race(tmp_path):
    assert wal.round_of_loss(wal.OURS, tmp_path / "race.db", rounds=10) is None
