"""What real sites have: other PMIx and PMI libraries, shared fabrics, user namespaces and file systems that hang."""
import os
import signal
import time

import pytest

from harness import SEVERAL_TIMEOUTS, TIMEOUT
from harness.matrix import choices, under_srun
from harness.mpi import INTEL, MPICH5, MULTIARCH, NO_MPI, OPENMPI4
from harness.programs import line_of
from harness.record import nodes_of, place_of
from harness.release import needs_open_mpi_4, needs_pmix

pytestmark = pytest.mark.old_kernel

CRASHES = 30


@pytest.fixture
def nodes():
    return 2


def statuses_can_be_lost():
    """In containers, as here, the monitor races a parent on another processor, unless a pidfd keeps the status."""
    try:
        os.close(os.pidfd_open(os.getpid()))
        is_kept = [int(part) for part in os.uname().release.split(".")[:2]] >= [6, 15]
    except OSError:
        is_kept = False
    return os.cpu_count() > 1 and not is_kept


def check_sleeper_is_named(launch, job):
    record = job.killed()
    launch.check_blame(record, "rank_absent")
    assert place_of(record.group_of(launch.culprit)["stack"][0]) == (
        "wait_for_licence", "support.c", line_of("support.c", "pause()"),
    )
    return record


@pytest.mark.parametrize("mpi", [pytest.param(OPENMPI4, marks=needs_pmix), MPICH5], ids=lambda mpi: mpi.name)
def test_every_crash_under_mpirun_names_the_rank_and_its_signal(site, mpi):
    crash = f"{mpi.mpirun} -n 2 {site.program(mpi, 'die_midway')} 1 {signal.SIGSEGV.value}"
    script = f"for _ in $(seq {CRASHES}); do {crash}; done"
    # Open MPI would pause for two seconds after each.
    environment = {**mpi.environment, "OMPI_MCA_odls_base_sigkill_timeout": 0}
    job = site.sbatch("--nodes=1 --ntasks=2 --pmix-watch", script, environment)
    for crashes in range(1, CRASHES):
        job.wait_while_running(f"{crashes} crashes", lambda: job.stdout.count("started") > crashes)
    assert job.wait() != 0

    seen = [(each["verdict"], each.suspects, each.exit_of(1)) for each in site.records(CRASHES)]
    lost = [each for each in seen if each != ("failed", {1}, {"signal": signal.SIGSEGV})]
    assert len(lost) <= (CRASHES // 3 if statuses_can_be_lost() else 0), lost
    for verdict, suspects, status in lost:
        assert verdict in ("failed", "unknown") and suspects != {0} and status == {}


@needs_pmix
def test_a_hang_at_exit_under_a_pmix_that_has_dropped_an_old_variable(launch):
    site = launch.site
    site.add_plugin("drop_pmix_2")
    checked = site.script("checked", '[ -z "$PMIX_SERVER_URI2" ] && exec "$@"')
    record = launch.run(checked, launch.program("never_exit"), launch.culprit).killed()

    launch.check_blame(record, "exit_hang")


@choices(mpi=(INTEL,), per_node=(1, 2))
# Nothing shows that such a rank has finalized, so one that never exits is only known to be absent.
@pytest.mark.parametrize("name, code", [("hello", None), ("absent_rank", "rank_absent"), ("never_exit", "rank_absent")])
def test_a_pmi_library_that_needs_no_plugin_of_slurm(launch, name, code):
    environment = launch.mpi.environment | {"I_MPI_PMI_LIBRARY": f"/usr/lib/{MULTIARCH}/libpmi.so.0"}
    command = ["srun", "--mpi=none", *launch.options(), launch.program(name), launch.culprit]
    job = launch.site.start(command, environment)

    if code:
        launch.check_blame(job.killed(), code)
    else:
        job.survived()
        assert f"finished with {len(launch.ranks)} ranks" in job.stdout


@choices(mpi=(MPICH5, INTEL), via=("sbatch",))
def test_a_hang_at_exit_under_hydra(launch):
    record = launch.start("never_exit").killed()

    launch.check_blame(record, "exit_hang")


@needs_open_mpi_4
@pytest.mark.own_cluster("TmpFS=/dev/shm")
def test_the_clients_directory_is_looked_for_where_slurm_puts_it(launch):
    site = launch.site
    held_back = site.script("held_back", 'echo held; until [ -e go ]; do sleep 0.05; done; exec "$@"')
    job = launch.run(held_back, launch.program("never_exit"), launch.culprit)
    job.wait_while_running("the tasks to start", lambda: job.stdout.count("held") == 2)
    site.cluster.on("n2", "cd /dev/shm/spmix_appdir_*; mkdir --mode=700 left_by_root")
    (site.work_dir / "go").touch()

    finding = job.killed().finding("pmix_dir_owner")
    assert finding["evidence"]["path"].startswith("/dev/shm/spmix_appdir_")


@pytest.mark.own_cluster
@under_srun()
def test_rdma_traffic_does_not_defer_the_kill_of_ranks_without_a_device(launch):
    site = launch.site
    site.configure(f"default=on timeout={TIMEOUT}")
    counter = "/sys/class/infiniband/mlx5_0/ports/1/counters/port_xmit_data"
    site.cluster.on("n2", f"""
        mkdir /run/class; cp -a /sys/class/net /run/class; mount --bind /run/class /sys/class
        mkdir -p $(dirname {counter})
        while sleep 0.1; do echo $((sum += 1000000)) >{counter}.new; mv {counter}.new {counter}; done &>/dev/null &""")
    job = launch.start("receive_first", watch=None)

    assert job.killed().stall == ("deadlock", "run")
    assert not job.warnings


@under_srun()
def test_uninterruptible_sleep_bars_the_kill(launch):
    job = launch.start("uninterruptible", watch=f"{TIMEOUT},busy={TIMEOUT}")
    record = job.warned()

    launch.check_blame(record, "uninterruptible")
    assert "a kill would fail and drain the node" in job.message
    time.sleep(SEVERAL_TIMEOUTS - TIMEOUT)
    (launch.site.work_dir / "stop").touch()
    job.survived()


@pytest.mark.own_cluster
@under_srun(per_node=(1,))
def test_a_container_whose_files_are_on_its_own_fuse_mount(launch):
    site = launch.site
    site.cluster.on("n2", """
        mknod --mode=666 /run/fuse c 10 229; mount --bind /run/fuse /dev/fuse
        echo user_allow_other >/etc/fuse.conf""")
    (site.work_dir / "image").mkdir(mode=0o755)
    program = launch.program("absent_rank")
    inside = site.script("inside", f"""
        bindfs . image && exec setpriv --ambient-caps=-all --inh-caps=-all image/{program} "$@" """)
    wrapper = site.script("wrapper", f"""
        [ $SLURM_PROCID = {launch.culprit} ] || exec {program} "$@"
        exec unshare --map-current-user --keep-caps --mount {inside} "$@" """)

    check_sleeper_is_named(launch, launch.run(wrapper, launch.culprit))


@pytest.mark.own_cluster
@choices(mpi=(OPENMPI4, MPICH5), via=("srun", "sbatch"))
def test_a_job_whose_slurmstepd_is_in_a_user_namespace(launch):
    site = launch.site
    stand_in = site.work_dir / site.program(NO_MPI, "in_user_namespace")
    site.cluster.on("n2", f"""
        touch /run/slurmstepd; mount --bind /usr/sbin/slurmstepd /run/slurmstepd
        mount --bind {stand_in} /usr/sbin/slurmstepd""")
    record = launch.start("absent_rank").killed()

    assert record.suspects == {launch.culprit}
    assert record.group_of(launch.culprit)["stack"][0]["function"] == "wait_for_licence"
    limits = record.finding("not_observable")
    assert nodes_of(limits) == {"n2"}
    assert "slurmstepd's user namespace forbids" in limits["summary"]
