"""Hangs in which nobody is seen to wait, or whose ranks are hard to see."""
import pytest

from harness import CONDA, SEVERAL_TIMEOUTS, TIMEOUT, conda
from harness.launch import Launch
from harness.mpi import MULTIARCH, NO_MPI, OPENMPI4
from harness.programs import SHARED

full = pytest.mark.only_in_full
ASLEEP = f"--pmix-watch={TIMEOUT},asleep={TIMEOUT}"


@pytest.fixture
def nodes():
    return 3


def test_ranks_that_all_sleep_are_warned_of_and_live(launch):
    job = launch.start("work_apart", SEVERAL_TIMEOUTS, "sleep")

    job.survived()
    assert len(job.warnings) == 1 and "unless asleep= is set to a duration" in job.warnings[0]
    assert "work_apart.c:" in job.message or "support.c:" in job.message


def test_asleep_ends_a_program_without_a_runtime(site):
    job = site.start(["srun", "-N2", ASLEEP, "sleep", 3600])

    assert job.killed().stall == ("idle", "run") and f"(asleep={TIMEOUT}s)" in job.kills[0]


def test_asleep_spares_a_step_in_which_one_process_works(site):
    script = f"end=$((SECONDS + {SEVERAL_TIMEOUTS})); until ((SECONDS > end)); do ((SLURM_PROCID)) || sleep 1; done"
    record = site.start(["srun", "-N2", ASLEEP, "bash", "-c", script]).healthy()

    assert "only asleep= could have ended this step" in site.output(["pmix-watch", "show", record["job_id"]])


def test_asleep_ends_a_batch_script_only_once_the_job_runs_no_other_step(site):
    job = site.sbatch(["-N1", ASLEEP], "echo started; until [[ -e step ]]; do :; done; sleep 3600")
    job.wait_for_start()
    other = site.start(["srun", "--overlap", f"--jobid={site.job_id()}", "sh", "-c",
                        f"touch step; sleep {SEVERAL_TIMEOUTS + TIMEOUT}"])

    assert other.wait() == 0
    assert job.killed()["step_id"] == "batch"


def test_asleep_leaves_a_scripts_launch_to_its_own_limits(site):
    launch = Launch(site, OPENMPI4, "sbatch", 1, 2)

    launch.start("sleep_loop", SEVERAL_TIMEOUTS, watch=f"{2 * TIMEOUT},asleep={2 * TIMEOUT}").healthy()


def test_asleep_never_ends_a_terminal(site):
    job = site.start(["script", "--quiet", "--return", "--command", f"srun --pty {ASLEEP} sleep {SEVERAL_TIMEOUTS}",
                      "/dev/null"])

    assert job.wait() == 0 and job.record()["verdict"] == "healthy"


@full
def test_a_hang_after_many_evaluations_is_told_and_their_repeats_are_not(launch):
    job = launch.start("stall_then_hang", 2, watch="1,idle=never,busy=never")
    job.wait_while_running("the hang's warning", lambda: "wait_for_licence" in job.message)

    assert len(job.warnings) < 6 and job.cancelled()["past_stall_count"] > 10


def test_a_call_from_generated_code_is_seen(launch):
    record = launch.start("generated_caller").killed()

    launch.check_blame(record, "collective_mismatch")
    assert record.ranks_in("MPI_Barrier") == {launch.culprit}


@full
@pytest.mark.parametrize("turn, code", [("none", None), ("sleep", "rank_absent"), ("barrier", "collective_mismatch")])
def test_julia(site, turn, code):
    conda.require("julia")
    launch = Launch(site, OPENMPI4, "srun", 3, 1)
    job = launch.run(CONDA / "julia/bin/julia", "--startup-file=no", launch.program("reduce.jl"), launch.culprit, turn,
                     watch="4,busy=60", environment={"MPI_LIBRARY": f"/usr/lib/{MULTIARCH}/libmpi.so.40"})
    if code is None:
        assert all(stall["phase"] == "wireup" for stall in job.survived()["past_stalls"])
        return
    record = job.killed()

    launch.check_blame(record, code)
    assert record.ranks_in("MPI_Allreduce") == launch.others


def test_a_stopped_helper_pauses_nothing(launch):
    wrapper = launch.site.script("with_helper", 'sh -c \'kill -STOP $$\' &\nexec "$@"')
    record = launch.run(wrapper, launch.program("mismatch"), launch.culprit).killed()

    launch.check_blame(record, "collective_mismatch")
    assert record["stall"]["kind"] == "deadlock"


def test_an_allocator_in_mpis_library_is_no_progress(launch):
    library = launch.site.program(NO_MPI, "allocating_mpi", SHARED)
    job = launch.run("env", f"LD_PRELOAD={library}", launch.program("endless_allocation"), launch.culprit,
                     watch=f"{TIMEOUT},busy=4")

    launch.check_blame(job.killed(), "rank_absent")
