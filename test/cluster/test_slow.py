"""Steps that stall for a while and recover: they may be warned, and must survive."""
import signal
import time
from pathlib import Path

import pytest

from harness import SEVERAL_TIMEOUTS, TIMEOUT, faults
from harness.matrix import choices, under_srun
from harness.mpi import MPICH5, NO_MPI
from harness.programs import SHARED

MIB = 1 << 20

# `idle` stays at the timeout, so a busy rank that is taken for an idle one gets the step killed.
PATIENT_WITH_BUSY = f"{TIMEOUT},busy=10m"

# A deadlock is killed at the timeout all the same.
PATIENT = f"{TIMEOUT},idle=10m,busy=10m"


def stall_kinds(record):
    return {stall["kind"] for stall in record["past_stalls"]}


@under_srun()
@pytest.mark.parametrize("program", ["serial_phase", "slow_writer", "late_init"])
def test_one_rank_works_while_the_rest_wait(launch, program):
    job = launch.start(program, SEVERAL_TIMEOUTS, watch=PATIENT_WITH_BUSY)
    record = job.survived()

    assert len(job.warnings) == 1 and "busy=" in job.message
    assert record["verdict"] == "degraded" and stall_kinds(record) == {"busy"}


@under_srun(nodes=(2,))
def test_work_is_never_killed_where_only_the_site_watches(launch):
    launch.site.configure("default=on timeout=1")
    beyond_the_busy_limit_of_a_user = 9
    record = launch.start("serial_phase", beyond_the_busy_limit_of_a_user, watch=None).survived()

    assert stall_kinds(record) == {"busy"}


@under_srun()
def test_the_work_is_in_a_child_process(launch):
    work = f"timeout {SEVERAL_TIMEOUTS} sh -c 'while :; do :; done'"
    record = launch.start("run_child", 0, work, watch=PATIENT_WITH_BUSY).survived()

    assert stall_kinds(record) == {"busy"}


@under_srun()
def test_the_work_is_in_another_thread(launch):
    job = launch.start("helper_thread", SEVERAL_TIMEOUTS, "compute", watch=PATIENT_WITH_BUSY)

    assert stall_kinds(job.survived()) == {"busy"}


@pytest.mark.own_cluster
@under_srun(nodes=(2,), per_node=(1,))
def test_one_huge_collective_over_a_slow_link(launch):
    faults.slow_down_link(launch.site.cluster, launch.node_of(launch.culprit), MIB)
    record = launch.start("huge_broadcast", SEVERAL_TIMEOUTS, watch=PATIENT_WITH_BUSY).survived()

    assert stall_kinds(record) <= {"busy"}


@pytest.mark.own_cluster
@under_srun(nodes=(1,), per_node=(2,))
def test_a_slow_collective_write(launch):
    faults.mount_fuse(launch.site, "n1", f"--write-rate={MIB}")
    job = launch.start("collective_write", SEVERAL_TIMEOUTS, "/run/fuse/field", watch=PATIENT_WITH_BUSY)

    assert stall_kinds(job.survived()) <= {"busy"}
    assert (launch.site.work_dir / "field").stat().st_size == SEVERAL_TIMEOUTS * MIB


@pytest.mark.own_cluster
@under_srun()
def test_a_file_system_hangs_and_comes_back(launch):
    site = launch.site
    daemon = faults.mount_fuse(site, "n2")
    site.cluster.on("n2", f"kill -STOP {daemon}")
    job = launch.start("create_file", 0, "/run/fuse/result", watch=PATIENT_WITH_BUSY)

    assert job.warned().group_of(launch.culprit)["state"] == "busy"
    time.sleep(SEVERAL_TIMEOUTS - TIMEOUT)
    site.cluster.on("n2", f"kill -CONT {daemon}")
    assert stall_kinds(job.survived()) == {"busy"}


@pytest.mark.skipif(
    Path("/proc/sys/kernel/core_pattern").read_text().startswith(("|", "/", "@")),
    reason="kernel.core_pattern, which holds for the whole machine, sends core files elsewhere",
)
@pytest.mark.own_cluster
@under_srun()
def test_a_crashed_rank_is_still_writing_its_core_file(launch):
    faults.mount_fuse(launch.site, "n2", f"--write-rate={MIB}")
    record = launch.start("dump_core", SEVERAL_TIMEOUTS, "/run/fuse", watch=PATIENT_WITH_BUSY).failed()

    [core] = launch.site.work_dir.glob("core*")
    assert core.stat().st_blocks * 512 > 0.95 * SEVERAL_TIMEOUTS * MIB
    assert record.exit_of(launch.culprit) == {"signal": signal.SIGABRT}


@under_srun(per_node=(1,))
def test_blocked_calls_are_not_disturbed(launch):
    job = launch.start("fragile_calls", SEVERAL_TIMEOUTS, watch=PATIENT)

    examined = job.warned()
    for rank in 1, 2, 3:
        assert "fragile_calls.c" in [frame.get("file") for frame in examined.group_of(rank)["stack"]]
    job.survived()
    assert "finished with 4 ranks" in job.stdout


@under_srun(nodes=(2,))
@pytest.mark.parametrize("event", ["timer", "socket"])
def test_another_thread_waits_and_then_sends(launch, event):
    launch.site.configure(f"default=on timeout={TIMEOUT}")
    record = launch.start("helper_thread", SEVERAL_TIMEOUTS, event, watch=None).survived()

    # On overloaded cores, the last collective can add a busy stall.
    assert "idle" in stall_kinds(record)


@under_srun(nodes=(2,))
def test_a_reduction_computes_for_long(launch):
    # Where every rank computes at once, none waits, and only outside= makes that a stall.
    record = launch.start("slow_reduction", SEVERAL_TIMEOUTS, watch=f"{PATIENT_WITH_BUSY},outside=10m").survived()

    assert stall_kinds(record) == {"busy"}


@choices(mpi=(MPICH5,), nodes=(2,), per_node=(1, 2))
def test_a_server_waits_in_accept(launch):
    # Of the MPIs here, only MPICH over libfabric can connect two jobs under srun.
    over_libfabric = {"MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp"}
    server = launch.start("server", watch=PATIENT, environment=over_libfabric)

    waiting = server.warned()
    assert waiting["stall"]["kind"] == "idle"
    assert waiting.ranks_in("MPI_Comm_accept") == launch.ranks
    time.sleep(SEVERAL_TIMEOUTS - TIMEOUT)
    client = launch.site.start(f"srun --mpi=pmi2 --nodelist=n3 {launch.program('client')}", over_libfabric)
    assert client.wait() == 0
    server.survived()


@under_srun(nodes=(2,))
def test_a_rank_that_sleeps_in_a_signal_handler_inside_mpi_is_idle(launch):
    injector = launch.site.work_dir / launch.site.program(NO_MPI, "inject_hang", SHARED)
    injection = [f"LD_PRELOAD={injector}", f"INJECT={launch.culprit} sleep 0.5"]
    job = launch.run("env", *injection, launch.program("receive_first"), watch=PATIENT)

    assert job.warned().stall == ("idle", "run")
    launch.check_blame(job.cancelled(), "rank_absent")
