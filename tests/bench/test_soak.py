import pytest

from bench.soak import WRITE, report, soak


@pytest.mark.slow
@pytest.mark.usefixtures("postgres")
def test_no_write_is_lost_or_doubled_when_a_replica_dies_and_the_database_crashes():
    soaked = soak(clients=8, seconds=18, embeddings=False)
    assert any(call.setbacks for call in soaked.calls)
    assert any(call.tool == WRITE and call.ended > soaked.restarted for call in soaked.calls)
    assert (soaked.lost, soaked.doubled) == (0, 0)
    assert report(soaked) == 0
