"""Ways in which sites set Slurm up, which change where the plugin and its monitor find themselves."""
import time
from pathlib import Path

import pytest

from harness import SEVERAL_TIMEOUTS
from harness.matrix import choices
from harness.release import LIBRARIES

PRIVATE_TMP = "PrologFlags=Contain", (
    "NamespaceType=namespace/tmpfs" if (LIBRARIES / "slurm-wlm/namespace_tmpfs.so").exists()
    else "JobContainerType=job_container/tmpfs")
CONTAIN_SPANK = "SlurmdParameters=config_overrides,contain_spank"
CGROUP_V1 = pytest.mark.own_cluster("--cgroup-v1"), pytest.mark.skipif(
    ":freezer:" not in Path("/proc/self/cgroup").read_text(), reason="this machine has no cgroup v1 freezer")

has_contain_spank = any(b"contain_spank" in file.read_bytes() for file in LIBRARIES.glob("slurm-wlm/libslurmfull.so"))


@pytest.fixture
def nodes():
    return 2


@choices(proctrack=("cgroup",))
@pytest.mark.parametrize("via", ["srun", "sbatch"])
@pytest.mark.parametrize("layout", [
    pytest.param("private_tmp", marks=pytest.mark.own_cluster(*PRIVATE_TMP)),
    pytest.param("cgroup_v1", marks=CGROUP_V1),
    *([pytest.param("contain_spank", marks=pytest.mark.own_cluster(*PRIVATE_TMP, CONTAIN_SPANK))] * has_contain_spank),
])
@pytest.mark.variations
def test_a_healthy_step_is_left_alone_and_a_hung_one_is_ended(launch, layout):
    # PMIx 5 clients do not find their store from within a private /tmp.
    no_store = {"PMIX_MCA_gds": "hash"}
    assert launch.start("hello", environment=no_store).wait() == 0
    job = launch.start("absent_rank", environment=no_store)
    assert job.wait() != 0
    healthy, hung = launch.site.records(2)

    assert healthy.outcome == ("healthy", "none") and healthy.codes() == []
    job.check_kill(hung)
    launch.check_blame(hung, "rank_absent")
    assert "wait_for_licence" in job.message


@pytest.mark.parametrize("layout", [pytest.param("cgroup_v1", marks=CGROUP_V1)])
def test_a_frozen_step_is_paused(launch, layout):
    site = launch.site
    job = launch.start("loop_until_file")
    job.wait_for_start()
    site.cluster.on("head", f"scontrol suspend {site.job_id()}")
    time.sleep(SEVERAL_TIMEOUTS)
    (site.work_dir / "stop").touch()
    site.cluster.on("head", f"scontrol resume {site.job_id()}")

    job.paused()


@pytest.mark.own_cluster
def test_the_cgroup_hierarchy_is_mounted_elsewhere(launch):
    cluster = launch.site.cluster
    with open(cluster.dir / "cgroup.conf", "a") as configuration:
        configuration.write("CgroupMountpoint=/run/cgroup\n")
    for node in "n1", "n2":
        cluster.on(node, "mkdir /run/cgroup && mount -t cgroup2 cgroup2 /run/cgroup")
        cluster.restart_daemon(node)
        cluster.on(node, "umount /sys/fs/cgroup")

    launch.check_blame(launch.start("absent_rank").killed(), "rank_absent")


@pytest.mark.own_cluster("--dynamic-nodes")
def test_nodes_that_are_not_in_slurm_conf(launch):
    site = launch.site
    assert "NodeName" not in (site.cluster.dir / "slurm.conf").read_text()
    job = launch.start("loop_until_file")
    job.wait_for_start()
    status = site.start(["pmix-watch", "status", site.job_id()])
    assert status.wait() == 0 and "2 ranks on n[1-2]" in status.stdout

    site.cluster.on("n2", "kill -STOP $(pgrep --exact loop_until_file)")
    record = job.killed()
    launch.check_blame(record, "rank_stopped")
    assert record["missing_nodes"] == ""
