"""A step that ends by itself is told by its cause, and not by what followed from that."""
import signal
import sys

import pytest

from harness import TIMEOUT
from harness.matrix import choices
from harness.mpi import INTEL, MPICH5, OPENMPI4, OPENMPI5
from harness.programs import line_of
from harness.release import needs_pmix


@pytest.fixture
def nodes():
    return 2


@needs_pmix
def test_a_rank_starts_after_slurms_pmix_has_given_up(launch):
    late = launch.site.script("late", f'[ $SLURM_PROCID != {launch.culprit} ] || sleep 6; exec "$@"')
    job = launch.run(late, launch.program("hello"), watch=f"{TIMEOUT},idle=1m", environment={"SLURM_PMIX_TIMEOUT": 2})

    assert job.wait() != 0
    record = launch.site.record()
    launch.check_blame(record, "rank_not_connected")
    assert "SLURM_PMIX_TIMEOUT" in record.leading["advice"] and record.leading["summary"] in job.message


@choices(mpi=(OPENMPI4, MPICH5))
def test_a_waiting_rank_that_is_ended_by_its_own_timeout_is_not_the_suspect(launch):
    job = launch.run("--kill-on-bad-exit", launch.program("absent_rank"), launch.culprit, watch=f"{TIMEOUT},idle=never")
    job.warned()
    launch.site.cluster.on("n1", "kill -ALRM $(pgrep --exact absent_rank)")
    record = job.failed()

    launch.check_blame(record, "rank_absent")
    assert record.finding("rank_exited")["ranks"] == "0"
    assert f"absent_rank.c:{line_of('absent_rank', 'MPI_Allreduce')}" in job.message


@choices(mpi=(MPICH5,), via=("sbatch", "salloc"))
def test_an_abort_under_hydra(launch):
    # mpiexec kills its srun. Where mpiexec is not seen, this keeps Slurm's kill from overtaking every proxy.
    shield = {"HYDRA_LAUNCHER_EXEC": launch.site.script("srun", 'srun "$@" <&0 &>srun.log & wait')}
    job = launch.start("abort_midway", 3, environment=shield if launch.via == "salloc" else {})

    assert job.failed().codes() == ["rank_aborted"] and "memory" not in job.message


@choices(mpi=(OPENMPI4,), via=("sbatch",))
def test_an_abort_with_code_0_under_mpirun(launch):
    launch.check_blame(launch.start("abort_midway", 0, watch="1m").explained(), "rank_aborted")


@choices(mpi=(OPENMPI5,), via=("sbatch", "salloc"), nodes=(1,), per_node=(3,))
def test_a_step_that_survives_the_loss_of_a_rank_is_degraded(launch):
    # After a loss, the fence in MPI_Finalize can wait for ever, also without the plugin.
    tolerant = ("--with-ft", "ulfm", "--mca", "async_mpi_finalize", 1)
    record = launch.run(*tolerant, launch.program("survive_loss"), launch.culprit, watch="1m").completed()

    assert (record["verdict"], record.codes()) == ("degraded", ["rank_exited"])
    assert record.exit_of(launch.culprit) == {"signal": signal.SIGKILL}


@pytest.mark.parametrize("mpi", [OPENMPI4, OPENMPI5, MPICH5, INTEL], ids=lambda mpi: mpi.name)
@choices(via=("sbatch",))
def test_an_mpirun_that_timeout_ends_is_cancelled(launch):
    job = launch.site.sbatch(launch.options("1m"), f"""
        timeout 1h {launch.mpirun(launch.program("loop_until_file"))} &
        until [ -e expire ]; do sleep 0.1; done
        kill -ALRM $!; wait""", launch.mpi.environment)
    job.wait_for_start()
    (launch.site.work_dir / "expire").touch()

    job.wait()
    assert launch.site.record().outcome == ("cancelled", "none") and job.messages == []


def test_a_job_that_was_cancelled_says_so(launch):
    job = launch.start("loop_until_file")
    job.wait_for_start()
    record = job.cancelled()

    assert record["ended_by"] == "cancel"
    assert "time limit" not in launch.site.output(f"pmix-watch show {record.path}")


def test_a_refused_call_that_later_got_through_is_no_firewall(launch):
    job = launch.run(sys.executable, launch.program("early_dial.py"))

    assert job.wait() != 0
    assert launch.site.record().codes() == ["rank_exited"]


@choices(mpi=(MPICH5,), nodes=(1,), per_node=(2,))
def test_ranks_in_user_namespaces_of_their_own_cannot_copy_from_each_other(launch):
    job = launch.run("unshare", "--user", "--map-current-user", launch.program("huge_broadcast"), 0, 1)

    assert "single_copy_denied" in job.failed().codes()
