"""A hang is told in the words of the calls that the program makes, in OpenSHMEM and in MPI's files too."""
import pytest

from harness import SEVERAL_TIMEOUTS
from harness.matrix import choices
from harness.mpi import MPICH5, OPENMPI4
from harness.release import needs_pmix


@pytest.fixture
def nodes():
    return 3


def start_shmem_ring(launch, *arguments):
    # With its own memory hooks beside UCX's, Open MPI 4 crashes in shmem_finalize.
    return launch.run(launch.program("shmem_ring", ("-loshmem",)), launch.culprit, *arguments,
                      environment={"OMPI_MCA_memory": "^patcher"})


@needs_pmix
def test_a_pe_waits_for_a_value_that_nobody_puts(launch):
    job = start_shmem_ring(launch, 0, "wait")
    record = job.killed()

    launch.check_blame(record, "deadlock")
    assert "waiting in shmem_long_wait_until" in job.message and "waiting in shmem_barrier_all" in job.message
    assert record.ranks_in("shmem_barrier_all") == launch.others


@needs_pmix
def test_pes_go_on_while_another_waits_in_shmem_finalize(launch):
    job = start_shmem_ring(launch, SEVERAL_TIMEOUTS)

    job.healthy()
    assert f"counted to {10 * SEVERAL_TIMEOUTS}" in job.stdout


@choices(mpi=(OPENMPI4, MPICH5))
def test_one_rank_resizes_a_file_alone(launch):
    record = launch.start("resize_file_alone").killed()

    launch.check_blame(record, "collective_mismatch")
    assert record.ranks_in("MPI_File_set_size") == {launch.culprit}
    assert record.ranks_in("MPI_File_close") == launch.others
