"""Ranks that start steps, ranks or MPI programs of their own, and launchers that start nothing."""
import os
import re

import pytest

from harness import SEVERAL_TIMEOUTS, TIMEOUT
from harness.job import text_of
from harness.matrix import choices
from harness.mpi import INTEL, MPICH5, OPENMPI4
from harness.record import nodes_of

OWN_STEP = "srun --overlap --mpi=none --nodes=1 --ntasks=1"
PATIENT_WITH_BUSY = f"{TIMEOUT},busy=10m"


@pytest.fixture
def nodes():
    return 2


def spawn(launch, seconds):
    command = [launch.mpi.mpirun, "-n", 1, launch.program("spawn_ranks"), 0, seconds]
    return launch.site.start(["salloc", *launch.options(PATIENT_WITH_BUSY), *command], launch.mpi.environment)


def test_a_rank_waits_for_its_own_step_which_works(launch):
    work = f"{OWN_STEP} sh -c 'timeout {SEVERAL_TIMEOUTS} awk \"BEGIN {{ while (1); }}\"; true'"
    job = launch.start("run_child", 0, work, watch=PATIENT_WITH_BUSY)

    assert job.wait() == 0 and not job.kills
    parent, child = launch.site.records(2)
    assert [stall["kind"] for stall in parent["past_stalls"]] == ["busy"] and child["verdict"] == "healthy"


def test_a_rank_waits_for_its_own_step_which_sleeps(launch):
    job = launch.start("run_child", 0, f"{OWN_STEP} sleep 1h", watch=PATIENT_WITH_BUSY)

    assert job.wait() != 0
    parent, _ = launch.site.records(2)
    job.check_kill(parent)
    launch.check_blame(parent, "rank_absent")


@choices(mpi=(INTEL,), nodes=(3,))
def test_spawned_ranks_that_work_are_part_of_their_parents_launch(launch):
    record = spawn(launch, SEVERAL_TIMEOUTS).survived()

    assert record["rank_count"] == 3 and [stall["kind"] for stall in record["past_stalls"]] == ["busy"]


@choices(mpi=(OPENMPI4,), nodes=(3,))
def test_spawned_ranks_are_numbered_after_their_parents(launch):
    job = spawn(launch, 0)
    record = job.killed()

    assert record.suspects == {1} and record.ranks_in("MPI_Barrier") == {0, 2}
    assert record.finding("ranks_spawned")["summary"] in job.message


@choices()
@pytest.mark.parametrize("mpi", [OPENMPI4, MPICH5], ids=lambda mpi: mpi.name)
def test_a_rank_starts_another_mpi_program(launch):
    job = launch.start("run_child", 1, launch.program("hello"))

    assert job.failed().codes(["error"]) == ["init_twice"]


@choices(mpi=(OPENMPI4,), via=("sbatch",), nodes=(1,), per_node=(2,))
def test_an_mpirun_whose_shell_has_left(launch):
    command = launch.mpirun(launch.program("absent_rank"), launch.culprit)
    job = launch.site.sbatch(launch.options(), f"for run in 1; do {command} & done | cat; exit 1")

    launch.check_blame(job.killed(), "rank_absent")


@choices(mpi=(OPENMPI4,), via=("sbatch",), nodes=(1,), per_node=(2,))
def test_an_mpirun_that_is_held_up_before_its_first_rank(launch):
    os.mkfifo(launch.site.work_dir / "hosts")
    job = launch.run("--hostfile", "hosts", launch.program("hello"))

    assert job.killed().codes() == ["blocked_outside"] and re.search(r"opening \S*hosts", job.message)


def test_a_node_whose_task_slurm_cannot_start_is_named(launch):
    output = launch.site.work_dir / "output.1"
    os.mkfifo(output)
    output.chmod(0o666)
    job = launch.run("--output=output.%n", launch.program("hello"))
    try:
        job.wait_while_running("a warning", lambda: "tasks on n2" in text_of(output.with_suffix(".0")))
        record = launch.site.record(final=False)
    finally:
        output.read_text()

    assert record.leading["code"] == "rank_not_connected" and nodes_of(record.leading) == {"n2"}
    job.survived()
