"""Large jobs and busy nodes. `test/bench/run growth` has the same at ten times the size."""
import pytest

from harness import SEVERAL_TIMEOUTS, TIMEOUT
from harness.crowds import leave_sockets, start_crowd
from harness.programs import source_of
from harness.usage import Peak


@pytest.fixture
def nodes():
    return 1


@pytest.fixture
def per_node():
    return 2


@pytest.mark.parametrize("kinds, count, per_node", [
    ("tickers", 200, 4), ("threads", 5000, 2), ("libraries", 5000, 2), ("children", 100, 2), ("sockets", 900, 2)])
@pytest.mark.variations
def test_a_crowded_job_is_watched_within_the_totals(launch, kinds, count, per_node):
    with Peak(launch.site.cluster) as peak:
        job = start_crowd(launch, kinds, count, watch=f"{TIMEOUT},busy={SEVERAL_TIMEOUTS}")
        (launch.site.work_dir / "hang").touch()
        assert job.wait() != 0
    record = launch.site.record()

    assert record.outcome == ("stalled", "killed") and record.suspects == {launch.culprit}
    assert peak.is_within_totals(per_node)


def test_heavy_debug_information_costs_the_lines_and_not_the_kill(launch):
    program = launch.program("absent_rank", ("-g0", "-DENTRIES=150000000", str(source_of("huge_unit.S"))))
    with Peak(launch.site.cluster) as peak:
        record = launch.run(program, launch.culprit).killed()
    frame = record.group_of(launch.culprit)["stack"][0]

    assert frame["function"] == "wait_for_licence" and not frame.get("line")
    assert peak.is_within_totals(2, mib_for_symbols=256)


@pytest.mark.own_cluster
def test_other_peoples_sockets_cost_no_memory_and_no_life(launch):
    leave_sockets(launch.site, "n1", 30_000)
    with Peak(launch.site.cluster) as peak:
        launch.start("work_apart", SEVERAL_TIMEOUTS, "sleep").survived()

    assert peak.is_within_totals(2)
