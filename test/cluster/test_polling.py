"""Loops that only poll are told from work, and long calls that work from waits."""
import sys

import pytest

from harness import SEVERAL_TIMEOUTS, TIMEOUT
from harness.matrix import choices
from harness.mpi import MPICH5, OPENMPI4
from harness.programs import SHARED, line_of
from harness.record import place_of
from harness.release import needs_open_mpi_4, needs_pmix

BUSY_LIMIT = 2 * TIMEOUT
SOON = f"{TIMEOUT},busy={BUSY_LIMIT}"


@pytest.fixture
def nodes():
    return 2


def run_script(launch, name, *arguments, **how):
    return launch.run(sys.executable, launch.program(name), *arguments, **how)


@needs_pmix
def test_a_script_polls_and_sleeps_for_a_rank_that_hangs(launch):
    record = run_script(launch, "poll_and_sleep.py", launch.culprit, 0, watch=SOON).killed(BUSY_LIMIT)

    launch.check_blame(record, "rank_absent")
    assert (record.group_of(0)["state"], record.group_of(0)["call"]) == ("polling", "MPI_Iprobe")


@needs_pmix
def test_a_script_polls_and_sleeps_for_a_rank_that_works(launch):
    launch.site.configure(f"default=on timeout={TIMEOUT}")
    run_script(launch, "poll_and_sleep.py", launch.culprit, SEVERAL_TIMEOUTS, watch=None).healthy()


@needs_pmix
def test_a_script_deadlocks_beside_a_library_that_binds_its_calls_lazily(launch):
    site = launch.site
    site.configure(f"default=on timeout={TIMEOUT}")
    library = site.program(launch.mpi, "inject_deadlock", SHARED)
    script = sys.executable, launch.program("monte_carlo.py"), 3600
    record = launch.run("env", f"LD_PRELOAD={library}", "INJECT=1 deadlock 0", *script, watch=None).killed()

    assert record["stall"]["kind"] == "deadlock"


@needs_pmix
def test_children_that_keep_dying_in_init_are_neither_progress_nor_doubt(launch):
    launch.site.add_plugin("patient_pmix")
    record = run_script(launch, "failing_pool.py", launch.culprit, watch=SOON).killed()

    assert record.leading["code"] in ("rank_absent", "init_twice")
    assert record.leading["ranks"] == str(launch.culprit)


@needs_open_mpi_4
def test_such_children_on_every_rank_are_a_stall_though_no_rank_waits(launch):
    launch.site.add_plugin("patient_pmix")
    assert run_script(launch, "failing_pool.py", *launch.ranks, watch=TIMEOUT).killed().codes() == ["init_twice"]


@choices(mpi=(OPENMPI4, MPICH5), nodes=(1,), per_node=(2,))
def test_a_loop_of_flushes_is_polling(launch):
    job = launch.start("wait_on_window", 0.01, "polls", watch=SOON)
    record = job.killed(BUSY_LIMIT)

    assert record.group_of(launch.culprit)["state"] == "polling"
    assert "the value that is polled for" in job.message


@choices(mpi=(MPICH5,), nodes=(3,))
def test_a_rank_waits_for_a_windows_lock(launch):
    record = launch.start("wait_on_window", 0, "lock").killed()

    launch.check_blame(record, "deadlock")
    assert "a window's lock" in record.leading["summary"] and "receive" not in record.leading["advice"]


@choices(mpi=(MPICH5,))
def test_each_part_of_a_message_is_progress(launch):
    launch.start("slow_partitions", SEVERAL_TIMEOUTS).healthy()


@choices(mpi=(OPENMPI4,), nodes=(1,), per_node=(2,))
def test_one_call_packs_data_for_longer_than_the_timeout(launch):
    launch.site.configure(f"default=on timeout={TIMEOUT}")
    record = launch.start("pack_slowly", 2 * TIMEOUT, watch=None).survived()

    assert {stall["kind"] for stall in record["past_stalls"]} <= {"busy"}


@choices(mpi=(OPENMPI4, MPICH5))
def test_a_main_thread_that_sleeps_is_shown_beside_the_thread_in_mpi(launch):
    job = launch.start("listener_thread")
    group = job.killed().group_of(0)

    assert group["call"] == "MPI_Recv"
    assert place_of(group["main_stack"][0]) == ("wait_for_licence", "support.c", line_of("support.c", "pause()"))
    assert "its main thread is in wait_for_licence()" in job.message
