"""Slurm as Debian's units run it, with limits on memory and devices. Each scenario ends by looking for leftovers."""
from pathlib import Path

import pytest

from guest import PLATFORM, PREFIX, check_healthy_step_is_left_alone, check_sleeping_rank_is_named, two_ranks
from harness.cluster import Cluster, output_of
from harness.waiting import wait_for

CGROUPS = Path("/sys/fs/cgroup")


class SystemdCluster(Cluster):
    def __init__(self):
        self.nodes = ["n1"]
        self.script = [Path(__file__).with_name("systemd-cluster")]
        self.dir = Path(output_of(*self.script, "dir").strip())
        self.finished_jobs = self.dir / "state/finished-jobs"
        self.prefix = self.dir / "prefix"
        output_of(*self.script, "up")
        output_of("cp", "--recursive", PREFIX, self.prefix)
        wait_for("the node to register", lambda: self.on("n1", "sinfo --noheader --format=%t", check=False) == "idle\n")


@pytest.fixture(scope="session")
def cluster():
    return SystemdCluster()


def cgroups():
    """Under v1, Slurm may keep one for each user."""
    return {path.parent for path in CGROUPS.glob("**/cgroup.procs") if not path.parent.name.startswith("uid_")}


def processes():
    return set(output_of("ps", "--deselect", "--pid=2", "--ppid=2", "--format=comm=").split())


@pytest.fixture(scope="session")
def without_the_plugin(cluster):
    """The cgroups and processes that Slurm alone leaves after a job."""
    cluster.on("n1", "srun true")
    cluster.settle()
    wait_for("the job's cgroups to go", lambda: not list(CGROUPS.glob("**/job_*")))
    return cgroups(), processes()


@pytest.fixture
def site(without_the_plugin, site):
    yield site
    site.cluster.settle()
    slurms_cgroups, slurms_processes = without_the_plugin
    wait_for("slurmstepd to exit", lambda: not output_of("pgrep", "--full", "^slurmstepd: ", check=False))
    assert cgroups() - slurms_cgroups == set()
    wait_for("the processes to end", lambda: processes() <= slurms_processes)
    assert "pmix-watch" not in output_of("ss", "--all", "--unix", "--tcp", "--processes")


def test_the_limits_hold_in_a_watched_step(site):
    assert (CGROUPS / "cgroup.controllers").exists() == (PLATFORM == "systemd-v2")
    assert output_of("systemctl", "is-active", "munge", "slurmctld", "slurmd").split() == ["active"] * 3

    srun = "srun --pmix-watch=10m --mem=32M"
    device = site.start(f"{srun} head --bytes=1 /dev/scarce")
    assert device.wait() != 0 and "Operation not permitted" in device.stderr
    memory = site.start(f"{srun} dd if=/dev/zero of=/dev/null bs=64M count=1")
    assert memory.wait() != 0 and "Out Of Memory" in memory.stderr
    site.records(2)


def test_a_healthy_step_is_left_alone(site):
    check_healthy_step_is_left_alone(two_ranks(site, nodes=1))


@pytest.mark.parametrize("via", ["srun", "sbatch"], ids=["srun", "mpirun"])
def test_a_hung_step_is_killed(site, via):
    check_sleeping_rank_is_named(two_ranks(site, via, nodes=1))
