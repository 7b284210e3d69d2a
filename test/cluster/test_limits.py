"""Raising a limit, or asking for the recorder, never kills a step that would have lived."""
import pytest

from harness import SEVERAL_TIMEOUTS, TIMEOUT
from harness.matrix import under_srun


@pytest.fixture
def nodes():
    return 2


@under_srun(per_node=(1,))
@pytest.mark.parametrize("how, limit, seconds", [("compute", "busy=7", 10), ("sleep", "idle=3", 6)])
def test_a_raised_limit_only_warns_where_no_rank_waits(launch, how, limit, seconds):
    job = launch.start("work_apart", seconds, how, watch=f"1,{limit}")
    job.survived()

    setting = "asleep" if how == "sleep" else "outside"
    assert job.message.count(f"it will not be killed unless {setting}= is set to a duration") == 1


@under_srun(per_node=(1,))
def test_outside_ends_a_step_in_which_no_rank_waits(launch):
    job = launch.start("work_apart", 3600, "sleep", watch=f"{TIMEOUT},outside={SEVERAL_TIMEOUTS}")

    assert job.killed(SEVERAL_TIMEOUTS)["settings"]["outside"] == f"{SEVERAL_TIMEOUTS}s"
    assert f"(outside={SEVERAL_TIMEOUTS}s)" in job.kills[0]
    assert f"as with --pmix-watch={TIMEOUT}s,outside={4 * SEVERAL_TIMEOUTS}s" in job.message


@under_srun()
def test_trace_alone_keeps_the_sites_limits(launch):
    launch.site.configure(f"default=on timeout={TIMEOUT}")
    job = launch.start("absent_rank", watch="trace")
    settings = job.warned()["settings"]

    assert (settings["idle"], settings["trace"], settings["asked_by"]) == ("never", "on", "site")
    job.cancelled()
