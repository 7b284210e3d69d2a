"""Steps that make progress, or are paused: pmix-watch stays silent."""
import time

import pytest

from harness import SEVERAL_TIMEOUTS, TIMEOUT
from harness.matrix import choices, under_srun
from harness.record import nodes_of


@under_srun()
def test_a_tight_allreduce_loop(launch):
    job = launch.start("allreduce_loop", SEVERAL_TIMEOUTS)
    record = job.healthy()

    assert f"finished with {len(launch.ranks)} ranks" in job.stdout
    assert record["rank_count"] == len(launch.ranks)
    assert nodes_of(record) == {"n1", "n2", "n3", "n4"}
    assert record["launcher"] == "srun"
    assert [record.exit_of(rank) for rank in launch.ranks] == [{"code": 0}] * len(launch.ranks)


@under_srun(nodes=(2,))
@pytest.mark.parametrize("program, seconds_between", [("compute_loop", 0.25), ("sleep_loop", TIMEOUT / 2)])
def test_ranks_are_rarely_inside_mpi(launch, program, seconds_between):
    launch.start(program, SEVERAL_TIMEOUTS, seconds_between).healthy()


@under_srun()
def test_the_first_node_waits_while_the_others_iterate(launch):
    first_rank_of_n2 = launch.per_node
    launch.run(launch.program("some_ranks_wait"), first_rank_of_n2, SEVERAL_TIMEOUTS).healthy()


@under_srun(nodes=(1,), per_node=(2,))
def test_only_nonblocking_calls_over_shared_memory(launch):
    launch.start("nonblocking_loop", SEVERAL_TIMEOUTS).healthy()


@under_srun(nodes=(2,))
@pytest.mark.parametrize("pause, resume", [
    ("scontrol suspend", "scontrol resume"), ("scancel --signal=STOP", "scancel --signal=CONT"),
], ids=["suspend", "scancel_stop"])
def test_the_step_is_paused(launch, pause, resume):
    site = launch.site
    job = launch.start("loop_until_file")
    job.wait_for_start()

    job_id = site.job_id()
    site.cluster.on("head", f"{pause} {job_id}")
    time.sleep(SEVERAL_TIMEOUTS)
    (site.work_dir / "stop").touch()
    assert job.is_running
    site.cluster.on("head", f"{resume} {job_id}")
    job.paused()


@under_srun(nodes=(2,))
def test_a_debugger_holds_one_rank(launch):
    job = launch.start("loop_until_file")
    job.wait_for_start()

    backtrace = launch.site.cluster.on("n2", f"""
        gdb --batch --nx --readnever --pid="$(pgrep --newest --exact loop_until_file)" \\
            -ex backtrace -ex 'shell sleep {SEVERAL_TIMEOUTS}'""")
    assert "#0 " in backtrace
    (launch.site.work_dir / "stop").touch()
    job.paused()
    assert len(job.messages) == 1


@under_srun()
@pytest.mark.parametrize("program", ["late_finalize", "post_process"])
def test_one_rank_computes_after_the_rest_are_done(launch, program):
    launch.start(program, SEVERAL_TIMEOUTS).healthy()


@choices()
def test_a_step_without_mpi_sleeps(launch):
    launch.run("sleep", SEVERAL_TIMEOUTS, watch=f"{TIMEOUT},idle={TIMEOUT},busy={TIMEOUT}").healthy()


@under_srun(nodes=(2,))
def test_a_limit_that_was_set_ends_at_finalize(launch):
    launch.start("post_process", SEVERAL_TIMEOUTS, watch=f"{TIMEOUT},busy={TIMEOUT}").healthy()
