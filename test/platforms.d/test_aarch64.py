"""A cross build, on a processor that signs return addresses and a kernel with large pages."""
import os
from pathlib import Path

import pytest

from guest import OVER_TCP, TIMEOUT, check_healthy_step_is_left_alone, check_sleeping_rank_is_named, two_ranks
from harness.launch import Launch
from harness.programs import line_of
from harness.record import place_of, ranks_of

SIGNED = ("-mbranch-protection=standard",)
UNOPTIMIZED = ("-O0",)


def test_the_guest_has_large_pages_and_pointer_authentication():
    assert os.uname().machine == "aarch64"
    assert os.sysconf("SC_PAGESIZE") == 16384
    assert "paca" in Path("/proc/cpuinfo").read_text().split()


def test_check_passes(site):
    shown = site.output("pmix-watch check --timeout=5m")

    assert "PASS  kernel" in shown and "FAIL" not in shown


def test_a_healthy_step_is_left_alone(site):
    check_healthy_step_is_left_alone(two_ranks(site), SIGNED)


@pytest.mark.parametrize("via, nodes, flags", [("srun", 2, ()), ("sbatch", 1, SIGNED)], ids=["srun", "mpirun_signed"])
def test_a_sleeping_rank_is_named(site, via, nodes, flags):
    check_sleeping_rank_is_named(two_ranks(site, via, nodes), flags)


def test_a_spinning_rank_is_named(site):
    launch = two_ranks(site)
    job = launch.run(launch.program("watch_the_clock", SIGNED), launch.culprit, watch=f"{TIMEOUT},busy={2 * TIMEOUT}")
    record = job.killed(2 * TIMEOUT)

    spins_at = line_of("watch_the_clock", "clock_gettime")
    launch.check_blame(record, "rank_absent")
    assert record.stall == ("busy", "run")
    assert place_of(record.group_of(launch.culprit)["stack"][0]) == ("main", "watch_the_clock.c", spins_at)
    assert f"watch_the_clock.c:{spins_at}" in job.message


@pytest.mark.parametrize("flags", [SIGNED, UNOPTIMIZED], ids=["signed", "unoptimized"])
def test_stacks_are_read_without_the_link_register(site, flags):
    name = "sleep_in_many_ways"
    launch = Launch(site, OVER_TCP, "srun", nodes=1, per_node=6)
    record = launch.run(launch.program(name, flags), watch=TIMEOUT).killed(TIMEOUT)

    def lines_of_rank(rank):
        return [frame["line"] for frame in record.group_of(rank)["stack"] if frame.get("file") == f"{name}.c"]

    def lines(*texts):
        return [line_of(name, text) for text in texts]

    assert record.ranks_in("MPI_Barrier") == {0} and record.suspects == {1, 2, 3, 4, 5}
    assert lines_of_rank(1) == lines("the leaf", "directly")
    assert lines_of_rank(2) == lines("below an array", "100 *")
    # Nothing in memory tells which function the pointer led to.
    assert lines_of_rank(3) == lines("pointer();")
    assert lines_of_rank(4) == lines("in the handler", "raise")
    assert lines_of_rank(5) == lines("wait_for_licence")


def test_trace_says_that_there_is_no_recorder(site):
    launch = two_ranks(site)
    finding = launch.start("allreduce_loop", TIMEOUT, watch="1m,trace").healthy().finding("not_traced")

    assert ranks_of(finding) == launch.ranks
    assert "only for x86-64" in finding["summary"]


def test_the_mpi_that_a_program_needs_is_found(site):
    launch = two_ranks(site)
    record = launch.run("--mpi=none", launch.program("allreduce_loop"), watch="1m").failed()

    assert record.leading["code"] == "launcher_mismatch"
