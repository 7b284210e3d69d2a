"""kills=off in plugstack.conf bars kills, also in steps that were running before."""
import pytest

from harness import TIMEOUT
from harness.release import needs_pmix

BARRED = "it would be killed now, but for"


@pytest.fixture
def nodes():
    return 2


def start_a_hang_after(launch, change, action):
    job = launch.start_held("absent_rank", watch=f"{TIMEOUT},action={action}")
    change()
    (launch.site.work_dir / "go").touch()
    job.wait_while_running("the limit", lambda: BARRED in job.message)
    record = launch.site.record(final=False)

    assert record.outcome == ("stalled", "warned") and record["stall"]["limit_reached"] and not job.kills
    return job


@pytest.mark.parametrize("line, reason, action", [
    ("kills=off", "the site's kills=off", "fail"),
    ("kils=off", "an error in plugstack.conf on n[1-2]", "kill"),
    (None, "plugstack.conf on n[1-2], which no longer names the plugin", "kill"),
], ids=["stop", "misspelt", "line_removed"])
def test_a_running_step_is_spared_until_the_stop_is_lifted(launch, line, reason, action):
    site = launch.site
    job = start_a_hang_after(
        launch, lambda: site.configure(line) if line else (site.cluster.dir / "plugstack.conf").write_text(""), action)
    assert f"{BARRED} {reason}" in job.message

    site.configure()
    assert job.wait() != 0 and len(job.kills) == 1 and job.record().outcome == ("stalled", "killed")


@pytest.mark.only_in_full
@pytest.mark.own_cluster()
def test_one_node_that_has_it_is_enough(launch):
    plugstack = launch.site.cluster.dir / "plugstack.conf"
    stop = f"sed 's/$/ kills=off/' {plugstack} >/run/stop; mount --bind /run/stop {plugstack}"

    start_a_hang_after(launch, lambda: launch.site.cluster.on("n2", stop), "kill").cancelled()


@needs_pmix
def test_a_job_is_not_failed_after_its_runtime_gave_up(launch):
    launch.site.configure("kills=off")
    job = launch.site.sbatch(launch.options("10m,action=fail"), f"{launch.line(launch.program('never_init'), 1)}\ntrue",
                             {"SLURM_PMIX_TIMEOUT": 2})

    assert job.wait() == 0
    assert (job.record()["verdict"], job.record()["job_action"]) == ("failed", "none")
