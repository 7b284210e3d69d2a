"""With `trace`, a hung step's record says exactly what each rank waits for."""
import pytest

from harness import SEVERAL_TIMEOUTS, TIMEOUT
from harness.applications import YIELDING, intel_benchmarks, write_hpcc_input
from harness.matrix import choices
from harness.mpi import INTEL, MPICH4, MPICH5, OPENMPI4, OPENMPI5
from harness.record import nodes_of, ranks_of
from harness.release import needs_pmix

TRACE = f"{TIMEOUT},trace"

with_every_mpi = choices(mpi=(OPENMPI4, OPENMPI5, MPICH5, INTEL), via=("srun", "sbatch"))
with_both_interfaces = choices(mpi=(OPENMPI4, MPICH5))


@pytest.fixture
def nodes():
    return 3


def check_mismatch(launch, record, number, odd_call, usual_call, communicator="MPI_COMM_WORLD"):
    launch.check_blame(record, "collective_mismatch")
    evidence = record.leading["evidence"]
    assert (evidence["communicator"], evidence["operation"]) == (communicator, str(number))
    assert (evidence[odd_call], evidence[usual_call]) == ("1", "0,2")


@pytest.mark.parametrize("mpi", [OPENMPI4, OPENMPI5, MPICH5, INTEL], ids=lambda mpi: mpi.name)
@choices(via=("srun", "sbatch"))
@pytest.mark.variations
def test_a_ring_of_blocking_sends(launch):
    job = launch.start("send_ring", watch=TRACE)
    record = job.killed()

    assert record.stall == ("deadlock", "run")
    assert record.codes() == ["wait_cycle"] and record.suspects == set()
    assert record.leading["evidence"]["cycle"] == "0 -> 1 -> 2 -> 0"
    assert "rank 2 waits in MPI_Send to rank 0 with tag 7 on MPI_COMM_WORLD" in job.message
    assert record.ranks_in("MPI_Send") == launch.ranks
    assert record["settings"]["trace"] == "on"


@with_every_mpi
def test_two_communicators_entered_in_opposite_orders(launch):
    job = launch.start("opposite_orders", watch=TRACE)
    record = job.killed()

    launch.check_blame(record, "wait_cycle")
    assert "waits in MPI_Barrier #1 on ocean, which rank 1 has not entered" in job.message
    assert "rank 1 waits in MPI_Barrier #1 on atmosphere" in job.message


@with_both_interfaces
@pytest.mark.parametrize("then", ["allreduce", "finalize"])
def test_a_receive_whose_tag_nobody_sends(launch, then):
    job = launch.start("wrong_tag", 0, then, watch=TRACE)
    record = job.killed()

    assert record.codes() == ["wait_cycle"] and 1 in record.suspects
    assert record.leading["evidence"]["cycle"] == "0 -> 1 -> 0"
    assert "MPI_Recv from rank 0 with tag 2 on MPI_COMM_WORLD, but was last sent tag 1" in job.message


@with_both_interfaces
def test_the_same_collective_with_another_root(launch):
    record = launch.start("wrong_root", watch=TRACE).killed()

    check_mismatch(launch, record, 2, "MPI_Bcast with root 1", "MPI_Bcast with root 0")


@with_both_interfaces
def test_a_collective_write_that_one_rank_skips(launch):
    record = launch.start("skip_file_write", watch=TRACE).killed()

    check_mismatch(launch, record, 1, "MPI_File_close", "MPI_File_write_at_all", "restart.dat")


@pytest.mark.parametrize("mpi", [OPENMPI4, MPICH4], ids=lambda mpi: mpi.name)
@choices(binding=("-DUSE_MPIF_H", "-DUSE_MPI", "-DUSE_MPI_F08"))
@pytest.mark.variations
def test_a_mismatch_in_fortran(launch, binding):
    record = launch.run(launch.program("solver_fortran", (binding,)), 1, 0, "mismatch", watch=TRACE).killed()

    check_mismatch(launch, record, 2, "MPI_Barrier", "MPI_Allreduce")
    assert record.group_of(1)["stack"][0]["function"].startswith("solver::step")


@choices(via=("srun", "sbatch"))
@needs_pmix
def test_a_mismatch_in_mpi4py(launch):
    record = launch.start("solver.py", 0, "mismatch", watch=TRACE).killed()

    check_mismatch(launch, record, 2, "MPI_Barrier", "MPI_Allreduce")


@choices(mpi=(OPENMPI4, MPICH5), nodes=(3,), per_node=(2,))
def test_a_chain_of_waits_leads_to_one_of_many_sleepers(launch):
    record = launch.start("wait_chain", watch=TRACE).killed()

    assert record.stall == ("idle", "run")
    assert record.codes() == ["rank_absent"]
    assert (record.suspects, nodes_of(record["suspects"])) == ({2}, {"n2"})
    assert record.leading["evidence"]["chain"] == "0 -> 1 -> 2"


@with_both_interfaces
@pytest.mark.parametrize("program, code", [("poll_ring", "wait_cycle"), ("endless_poll", "deadlock")])
def test_a_polling_deadlock_is_ended_at_the_timeout(launch, program, code):
    job = launch.start(program, watch=f"{TRACE},busy=never")
    record = job.killed()

    assert "timeout=" in job.kills[0]
    assert record.stall == ("deadlock", "run")
    assert record.codes() == [code]
    assert {group["state"] for group in record["groups"]} == {"polling"}


@with_both_interfaces
@pytest.mark.parametrize("way_out", ["deadline", "thread"])
def test_polling_that_can_end_by_itself_is_not_a_deadlock(launch, way_out):
    launch.start("poll_ring", SEVERAL_TIMEOUTS, way_out, watch=f"{TRACE},busy=never").survived()


@choices(mpi=(OPENMPI4, MPICH5), nodes=(4,), via=("srun", "sbatch"))
def test_a_cycle_among_some_ranks_warns_once_and_does_not_kill(launch):
    job = launch.start("partial_cycle", watch=TRACE)
    job.wait_while_running("the warning", lambda: "Details" in job.message)
    record = launch.site.record(final=False)

    assert record.outcome == ("running", "warned")
    cycle = record.finding("wait_cycle")
    assert (cycle["severity"], ranks_of(cycle), nodes_of(cycle)) == ("warning", {2, 3}, {"n3", "n4"})
    assert "rank 2 waits in MPI_Recv from rank 3 with tag 5" in job.message

    assert job.cancelled()["verdict"] == "cancelled"
    assert job.message.count("has deadlocked ranks") == 1


@choices(mpi=(OPENMPI4, MPICH5), nodes=(2,), per_node=(2,), way=("wildcard", "waitall", "intercomm", "thread"))
@pytest.mark.variations
def test_what_only_looks_like_a_cycle_is_left_in_peace(launch, way):
    record = launch.start("look_alike_cycle", SEVERAL_TIMEOUTS, way, watch=TRACE).healthy()

    assert "4 ranks completed" in record.finding("calls_completed")["summary"]


@with_both_interfaces
def test_a_job_that_scribbles_on_its_recording_is_unharmed(launch):
    record = launch.start("scribble", 2 * TIMEOUT, watch=TRACE).healthy()

    assert ranks_of(record.finding("not_traced")) == {launch.culprit}


@with_every_mpi
def test_a_healthy_record_counts_calls_and_names_the_rank_that_others_waited_for(launch):
    barriers = 30
    record = launch.start("imbalanced", barriers, watch="trace").healthy()

    two_allreduces_and_finalize = 3
    evidence = record.finding("calls_completed")["evidence"]
    assert evidence["calls_of_0-2"] == str(barriers + two_allreduces_and_finalize)
    assert float(evidence["calls_per_second"]) > 0
    assert ranks_of(record.finding("most_awaited")) == {launch.culprit}


@choices(nodes=(2,), per_node=(1,))
@needs_pmix
def test_hpcc_passes_its_own_checks(launch):
    write_hpcc_input(launch.site.work_dir)
    record = launch.run("hpcc", watch=TRACE, environment=YIELDING).healthy()

    assert "Success=1" in (launch.site.work_dir / "hpccoutf.txt").read_text()
    assert "2 ranks completed" in record.finding("calls_completed")["summary"]


@choices(mpi=(INTEL,), nodes=(2,))
def test_the_intel_mpi_benchmarks_run(launch):
    job = launch.run(*intel_benchmarks(seconds_each=0.1), watch=TRACE, environment=YIELDING)

    assert "2 ranks completed" in job.healthy().finding("calls_completed")["summary"]
    assert "All processes entering MPI_Finalize" in job.stdout
