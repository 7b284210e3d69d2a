"""Kernels that lack the newest system calls."""
import os
import shutil
import signal

import pytest

from guest import PLATFORM, TIMEOUT, check_healthy_step_is_left_alone, check_sleeping_rank_is_named, two_ranks
from harness.programs import line_of, source_of


def test_the_guest_has_that_kernel():
    assert os.uname().release.startswith(PLATFORM.removeprefix("linux-") + ".")


def test_check_passes(site):
    shown = site.output("pmix-watch check --timeout=5m")

    assert "PASS  kernel" in shown and "FAIL" not in shown


def test_a_healthy_step_is_left_alone(site):
    check_healthy_step_is_left_alone(two_ranks(site))


@pytest.mark.parametrize("via, nodes", [("srun", 2), ("sbatch", 1)], ids=["srun", "mpirun"])
def test_a_hung_step_is_killed(site, via, nodes):
    check_sleeping_rank_is_named(two_ranks(site, via, nodes))


def test_a_rank_that_crashes_under_mpirun_is_named_every_time(site):
    count = int(os.environ["PMIX_WATCH_CRASHES"])
    assert count > 0
    launch = two_ranks(site, "sbatch", nodes=1)
    for _ in range(count):
        assert launch.start("die_midway", signal.SIGSEGV.value, watch="10m").wait() != 0

    records = site.records(count)
    assert [(each["verdict"], each.suspects) for each in records] == [("failed", {launch.culprit})] * count
    assert [each.exit_of(launch.culprit) for each in records] == [{"signal": signal.SIGSEGV}] * count


def test_python_is_read_where_yama_keeps_users_from_their_own_processes(site):
    site.cluster.on("n1", "echo 1 >/proc/sys/kernel/yama/ptrace_scope")
    shutil.copy(source_of("places.py"), site.work_dir)
    job = two_ranks(site, nodes=1).run("/usr/bin/python3", "places.py", "leaving_a_block", "asleep", watch=TIMEOUT)
    job.killed(TIMEOUT)

    assert "while handling KeyError" in job.message
    for text in "# waits", "# sleeps":
        assert f"places.py:{line_of('places.py', text)}" in job.message


def test_check_names_a_yama_that_forbids_reading_memory(site):
    """The setting holds until the guest ends, so this comes last."""
    site.cluster.on("n1", "echo 3 >/proc/sys/kernel/yama/ptrace_scope")
    check = site.start("pmix-watch check --timeout=5m")

    assert check.wait() != 0
    assert "kernel.yama.ptrace_scope=3 forbids" in check.stdout
