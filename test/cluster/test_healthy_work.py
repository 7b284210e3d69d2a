"""Work that would finish lives, however long it takes, and the hang that looks like it is still ended."""
import shlex
import time

import pytest

from harness import SEVERAL_TIMEOUTS, TIMEOUT
from harness.matrix import choices, under_srun
from harness.mpi import MPICH5, NO_MPI, OPENMPI4
from harness.programs import SHARED
from harness.waiting import wait_for

# Whatever the stall is taken for, it is killed at the timeout.
STRICT = f"{TIMEOUT},busy={TIMEOUT}"
SITE_DEFAULT = f"default=on timeout={TIMEOUT}"
SERVER = """import socket
client, _ = socket.create_server(("head", 27001)).accept()
while True:
    client.sendall(bytes(1 << 15))"""


@pytest.fixture
def nodes():
    return 2


def kinds_of(record):
    return {stall["kind"] for stall in record["past_stalls"]}


@under_srun(per_node=(1,))
@pytest.mark.parametrize("way, words", [
    ("write", "writes {}/data"), ("read", "reads {}/data"), ("offsets", "writes"), ("files", "writes"),
    ("mapped", "works through"), ("download", "moves data over the network")])
def test_no_limit_kills_a_rank_that_moves_new_data(launch, way, words):
    site = launch.site
    if way == "download":
        site.start(["/usr/bin/python3", "-c", SERVER])
        wait_for("the server", lambda: site.cluster.on("head", "ss --no-header --listening --tcp sport 27001"))
    job = launch.start("move_data", SEVERAL_TIMEOUTS, way, watch=STRICT)

    assert kinds_of(job.survived()) == {"busy"} and len(job.warnings) == 1
    assert f"Rank 1 {words.format(site.work_dir)}" in job.message and "B/s." in job.message


@under_srun(per_node=(1,))
def test_a_child_may_write_the_checkpoint(launch):
    child = f"for part in $(seq {5 * SEVERAL_TIMEOUTS}); do head -c 100000 /dev/zero >>data; sleep 0.2; done"

    assert kinds_of(launch.start("run_child", 0, child, watch=STRICT).survived()) == {"busy"}


@under_srun(per_node=(1,))
@pytest.mark.parametrize("way", ["same_position", "same_offset", "same_file", "log_file", "log_output"])
def test_a_loop_that_gets_nowhere_is_ended(launch, way):
    launch.check_blame(launch.start("move_data", 3600, way, watch=STRICT).killed(), "rank_absent")


@under_srun(per_node=(1,))
def test_a_loop_that_only_starts_a_script_again_is_ended(launch):
    child = "until /usr/bin/python3 -c 'import asyncio, json; exit(1)'; do sleep 0.2; done"

    launch.check_blame(launch.start("run_child", 0, child, watch=STRICT).killed(), "rank_absent")


@under_srun(per_node=(1,))
def test_a_deadlock_beside_a_logging_thread_is_ended(launch):
    launch.site.configure(SITE_DEFAULT)

    assert launch.start("deadlock_with_logger", watch=None).killed().stall == ("deadlock", "run")


@under_srun(per_node=(1,))
@pytest.mark.parametrize("seconds", [SEVERAL_TIMEOUTS, 3600], ids=["answers", "hangs"])
def test_a_wait_for_a_device_is_busy(launch, seconds):
    job = launch.start("wait_for_device", seconds, watch=f"{TIMEOUT},busy={'10m' if seconds < 3600 else 2 * TIMEOUT}")

    if seconds < 3600:
        assert kinds_of(job.survived()) == {"busy"}
    else:
        assert job.killed(2 * TIMEOUT).group_of(launch.culprit)["work"] == "device"


@under_srun(per_node=(1,))
def test_a_last_upload_gets_six_timeouts(launch):
    job = launch.start("last_upload", SEVERAL_TIMEOUTS)

    assert kinds_of(job.survived()) == {"idle"} and "A kill takes 6 timeouts here" in job.message


@under_srun(per_node=(1,))
@pytest.mark.parametrize("waker", ["timer", "alarm"])
def test_a_thread_may_make_the_missing_collective(launch, waker):
    launch.site.configure(SITE_DEFAULT)

    assert "idle" in kinds_of(launch.start("thread_broadcast", SEVERAL_TIMEOUTS, waker, watch=None).survived())


@under_srun(per_node=(1,))
def test_a_thread_that_never_makes_it_is_ended_by_the_users_limit(launch):
    assert launch.start("thread_broadcast", 3600, "alarm").killed().stall == ("idle", "run")


@under_srun(per_node=(1,))
def test_a_reduction_in_a_loaded_library_is_work(launch):
    launch.site.configure(SITE_DEFAULT)
    library = launch.site.program(NO_MPI, "reduction_library", SHARED)

    assert kinds_of(launch.start("loaded_reduction", SEVERAL_TIMEOUTS, library, watch=None).survived()) == {"busy"}


@choices(mpi=(MPICH5,))
def test_srun_is_stopped_while_the_ranks_wire_up(launch):
    site = launch.site
    site.configure(SITE_DEFAULT)
    task = site.script("task", f"touch began; until [ -e go ]; do sleep 0.1; done; exec {launch.program('hello')}")
    job = site.sbatch(launch.options(None), launch.line(task), launch.mpi.environment)
    job.wait_while_running("the tasks", (site.work_dir / "began").exists)
    site.cluster.on("n1", "pkill -STOP --exact srun")
    (site.work_dir / "go").touch()
    assert site.record(final=False).stall == ("idle", "wireup")
    time.sleep(TIMEOUT)
    site.cluster.on("n1", "pkill -CONT --exact srun")

    job.survived()


@under_srun(per_node=(1,))
def test_a_rank_that_is_starved_of_its_core_inside_mpi_is_busy(launch):
    site = launch.site
    site.configure(SITE_DEFAULT)
    job = launch.start("loop_until_file", watch=None)
    job.wait_for_start()
    site.cluster.on("n2", f"""
        rank=$(pgrep --exact loop_until_file)
        for rival in $(seq 8); do
            taskset 1 timeout {SEVERAL_TIMEOUTS} sh -c 'while :; do :; done' &
        done
        echo 19 >/proc/$rank/autogroup || true
        taskset --pid 1 $rank && chrt --idle --pid 0 $rank
        wait
        echo 0 >/proc/$rank/autogroup || true
        chrt --other --pid 0 $rank""")
    (site.work_dir / "stop").touch()

    assert kinds_of(job.survived()) <= {"busy"}


@choices(mpi=(OPENMPI4, MPICH5), nodes=(1, 2), per_node=(2,))
@pytest.mark.parametrize("variable", ["off", "action=warn"])
def test_the_variable_applies_to_the_mpirun_that_has_it(launch, variable):
    site = launch.site
    site.configure(SITE_DEFAULT)
    mpirun = launch.mpirun(launch.program("receive_first"))
    job = site.sbatch(launch.options(None), f"export SLURM_PMIX_WATCH={shlex.quote(variable)}\n{mpirun}",
                      launch.mpi.environment)
    job.wait_for_start()
    if variable == "off":
        time.sleep(SEVERAL_TIMEOUTS)
        assert job.is_running and job.messages == []
    else:
        job.wait_while_running("the warning", lambda: "but for action=warn" in job.message)
        assert job.cancelled()["settings"]["action"] == "warn"


@under_srun(per_node=(1,))
def test_asking_for_a_signal_leaves_the_sites_limits(launch):
    launch.site.configure(SITE_DEFAULT)
    record = launch.start("run_child", 0, f"sleep {SEVERAL_TIMEOUTS}", watch="signal=USR1@1").survived()

    assert (record["settings"]["idle"], record["settings"]["signal"]) == ("never", "SIGUSR1@1s")
