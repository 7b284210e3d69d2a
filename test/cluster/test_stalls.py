"""Steps that hang under srun: each is killed, and the right rank is named."""
import signal

import pytest

from harness import TIMEOUT, faults
from harness.cluster import output_of
from harness.matrix import choices, under_srun
from harness.mpi import MPICH4, MPICH5, NO_MPI, OPENMPI4
from harness.programs import SHARED, line_of, pmix_flags
from harness.record import nodes_of, place_of
from harness.release import needs_pmix

BUSY_LIMIT = 2 * TIMEOUT


@under_srun(mpi=(OPENMPI4, MPICH4, MPICH5))
def test_one_rank_sleeps_instead_of_entering_an_allreduce(launch):
    job = launch.start("absent_rank")
    record = job.killed()

    sleeps_at = line_of("support.c", "pause()")
    waits_at = line_of("absent_rank", "MPI_Allreduce")
    for words in (
        f"rank {launch.culprit}", "n2", "wait_for_licence", f"support.c:{sleeps_at}",
        "MPI_Allreduce", f"absent_rank.c:{waits_at}",
    ):
        assert words in job.message

    assert record.stall == ("idle", "run")
    launch.check_blame(record, "rank_absent")
    sleeper, waiter = record.group_of(launch.culprit), record.group_of(0)
    assert (sleeper["state"], sleeper["call"]) == ("idle", None)
    assert place_of(sleeper["stack"][0]) == ("wait_for_licence", "support.c", sleeps_at)
    assert waiter["state"] == "waiting"
    assert place_of(waiter["stack"][0]) == ("main", "absent_rank.c", waits_at)
    assert record.ranks_in("MPI_Allreduce") == launch.others


@under_srun(per_node=(2,))
@pytest.mark.parametrize("nodes", [1, 4], ids=["one_node", "four_nodes"])
def test_one_rank_never_calls_init(launch):
    record = launch.start("never_init").killed()

    assert record.stall == ("idle", "wireup")
    launch.check_blame(record, "rank_not_connected")
    assert record.ranks_in("MPI_Init") == launch.others
    if launch.mpi.slurm_plugin == "pmix":
        assert record["wireup"]["connected"] == len(launch.others)


@choices(mpi=(MPICH5,), nodes=(3,))
def test_ranks_fall_asleep_in_init_just_after_it_has_called_other_code(launch):
    library = launch.site.work_dir / launch.site.program(NO_MPI, "slow_requests", SHARED)
    # On crowded cores the slow requests can outlast the usual limit for a busy stall.
    record = launch.run("env", f"LD_PRELOAD={library}", launch.program("never_init"), launch.culprit,
                        watch=f"{TIMEOUT},busy=10m").killed()

    launch.check_blame(record, "rank_not_connected")
    assert [record.group_of(rank)["state"] for rank in launch.others] == ["waiting"] * 2


@under_srun()
def test_one_task_exits_before_init(launch):
    record = launch.start("exit_before_init").killed()

    # PMI-2 goes through srun, which somebody may have stopped.
    assert record.stall == ("deadlock" if launch.mpi.slurm_plugin == "pmix" else "idle", "wireup")
    launch.check_blame(record, "rank_exited")
    leaver = record.group_of(launch.culprit)
    assert (leaver["state"], leaver["exit"]) == ("gone", {"code": 0})


@under_srun()
def test_one_rank_finalizes_early(launch):
    record = launch.start("early_finalize").killed()

    assert record.stall == ("deadlock", "run")
    has_left = record.group_of(launch.culprit)["state"] == "gone"
    launch.check_blame(record, "rank_exited" if has_left else "early_finalize")


@under_srun()
def test_one_rank_calls_another_collective(launch):
    job = launch.start("mismatch")
    record = job.killed()

    assert "MPI_Barrier" in job.message and "MPI_Allreduce" in job.message
    assert record.stall == ("deadlock", "run")
    launch.check_blame(record, "collective_mismatch")
    assert record.ranks_in("MPI_Barrier") == {launch.culprit}
    assert record.ranks_in("MPI_Allreduce") == launch.others


@under_srun()
def test_every_rank_receives_first(launch):
    record = launch.start("receive_first").killed()

    assert record.stall == ("deadlock", "run")
    assert record.codes() == [launch.site.code_for_a_cycle]
    assert record.suspects == set()
    assert record.ranks_in("MPI_Recv") == launch.ranks


@under_srun()
def test_every_rank_polls_for_ever(launch):
    job = launch.start("endless_poll", watch=f"{TIMEOUT},busy={BUSY_LIMIT}")
    limit, kind, warnings = (TIMEOUT, "deadlock", 0) if launch.site.traces else (BUSY_LIMIT, "busy", 1)
    record = job.killed(limit)

    assert len(job.warnings) == warnings
    assert record.stall == (kind, "run")
    assert record.codes() == ["deadlock"]
    assert {group["state"] for group in record["groups"]} == {"polling"}


@under_srun()
def test_one_rank_loops_for_ever(launch):
    job = launch.start("endless_loop")
    record = job.killed(limit=6 * TIMEOUT)

    assert len(job.warnings) == 1 and "busy=" in job.kills[0]
    assert record.stall == ("busy", "run")
    launch.check_blame(record, "rank_absent")
    looper = record.group_of(launch.culprit)
    assert looper["state"] == "busy"
    assert "compute_for" in [frame.get("function") for frame in looper["stack"]]


@under_srun()
@pytest.mark.parametrize("program", ["stop_outside_mpi", "stop_inside_mpi"])
def test_one_rank_is_stopped(launch, program):
    record = launch.start(program).killed()

    assert record.stall == ("idle", "run")
    launch.check_blame(record, "rank_stopped")


@under_srun(mpi=(MPICH5,))
@pytest.mark.parametrize("program, how, number", [
    ("exit_midway", "code", 3), ("die_midway", "signal", int(signal.SIGKILL)),
])
def test_one_rank_ends_in_mid_run_under_pmi2(launch, program, how, number):
    record = launch.start(program, number).killed()

    assert record.stall == ("deadlock", "run")
    launch.check_blame(record, "rank_exited")
    assert record.group_of(launch.culprit)["exit"] == {how: number}


@under_srun()
def test_one_rank_never_finalizes(launch):
    record = launch.start("never_finalize").killed()

    assert record.stall == ("idle", "finalize")
    launch.check_blame(record, "rank_absent")


@under_srun()
def test_one_process_never_exits(launch):
    job = launch.start("never_exit")
    record = job.killed()

    assert f"finished with {len(launch.ranks)} ranks" in job.stdout
    assert record.stall == ("idle", "exit")
    launch.check_blame(record, "exit_hang")


@choices(per_node=(1, 2))
@needs_pmix
def test_a_pmix_client_skips_a_fence(launch):
    client = launch.program("pmix_skip_fence", pmix_flags())
    assert "libmpi" not in output_of("ldd", launch.site.work_dir / client)
    record = launch.run(client, launch.culprit).killed()

    assert record["stall"]["kind"] == "idle"
    launch.check_blame(record, "rank_absent")
    assert record.ranks_in("PMIx_Fence") == launch.others


@choices(per_node=(1, 2))
@pytest.mark.parametrize("via", ["srun", "sbatch"])
@needs_pmix
def test_one_python_rank_raises(launch):
    job = launch.start("solver.py", 0, "raise")
    record = job.killed()

    assert "ValueError" in job.stderr
    assert record.stall == ("deadlock", "run")
    launch.check_blame(record, "rank_exited", "early_finalize")


@pytest.mark.own_cluster
@under_srun(nodes=(2,))
def test_a_link_fails_in_mid_run(launch):
    job = launch.start("loop_until_file")
    job.wait_for_start()
    faults.cut_link(launch.site.cluster, "n1", "n2")
    record = job.killed()

    assert record.stall == ("deadlock", "run")
    assert record.codes() == ["link_stalled"]
    assert nodes_of(record.leading) == {"n1", "n2"}
    assert record.suspects == set()
