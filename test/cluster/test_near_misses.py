"""Set-ups that resemble a launch failure and work: no finding above `info`, and no message."""
import pytest

from harness import TIMEOUT, faults
from harness.matrix import choices
from harness.mpi import MPICH5, OPENMPI4, OPENMPI5
from harness.release import needs_pmix

either_mpi = choices(mpi=(OPENMPI4, MPICH5), via=("srun", "sbatch"))


@pytest.fixture
def nodes():
    return 2


def check_quiet(job, ranks=2):
    assert job.healthy()["rank_count"] == ranks
    assert f"finished with {ranks} ranks" in job.stdout


@choices()
@needs_pmix
def test_heterogeneous_components_in_sorted_order(launch):
    check_quiet(launch.site.run_heterogeneous(
        f"salloc --pmix-watch={TIMEOUT} --nodelist=n1 : --nodelist=n2 "
        f"srun --mpi=pmix : {launch.program('hello')}"
    ))


@choices()
def test_a_file_of_roots_beside_the_pmix_directory(launch):
    launch.site.cluster.on("n2", "install --mode=600 /dev/null /tmp/dstore_sm.lock")
    check_quiet(launch.start("hello"))


@choices(mpi=(MPICH5,), via=("sbatch", "salloc"))
def test_a_rank_sends_init_late(launch):
    check_quiet(launch.start("late_init", TIMEOUT / 2, watch=10 * TIMEOUT))


@pytest.mark.own_cluster
@either_mpi
def test_an_alias_in_the_hosts_file(launch):
    cluster = launch.site.cluster
    faults.set_hosts_entry(cluster, "n2", "n1", f"{cluster.address('n1')} n1.cluster.test n1 login")
    check_quiet(launch.start("hello"))


@choices(mpi=(OPENMPI4, MPICH5))
def test_different_programs_with_different_libraries(launch):
    with_another_library = launch.program("post_process", ("-Wl,--no-as-needed", "-lgomp"))
    (launch.site.work_dir / "programs.conf").write_text(
        f"0 {launch.program('hello')}\n1 {with_another_library}\n"
    )
    check_quiet(launch.run("--multi-prog", "programs.conf"))


@pytest.mark.own_cluster
@either_mpi
def test_a_firewall_on_a_node_outside_the_job(launch):
    faults.block_new_connections(launch.site.cluster, "n3", "drop")
    check_quiet(launch.start("hello"))


@pytest.mark.own_cluster
@either_mpi
def test_nodes_on_two_networks(launch):
    faults.add_second_network(launch.site.cluster, "n1", "n2")
    check_quiet(launch.start("hello"))


@pytest.mark.own_cluster
@choices()
@needs_pmix
def test_a_docker0_that_mpi_is_told_to_leave_out(launch):
    for node in "n1", "n2":
        faults.add_docker_bridge(launch.site.cluster, node, "172.17.0.1")
    check_quiet(launch.start("hello", environment={"OMPI_MCA_btl_tcp_if_include": "eth0"}))


@choices(per_node=(2,))
@pytest.mark.parametrize("plugin", ["none", pytest.param("pmix", marks=needs_pmix), "pmi2"])
def test_independent_copies_of_a_program_without_mpi(launch, plugin):
    assert launch.run(f"--mpi={plugin}", "sleep", 0.5).healthy()["rank_count"] == 4


@choices(nodes=(1,))
def test_a_step_of_one_task(launch):
    check_quiet(launch.run("--mpi=none", launch.site.program(MPICH5, "hello")), ranks=1)


@choices(mpi=(OPENMPI5,))
def test_a_pmix_client_of_another_version_without_the_munge_module(launch):
    job = launch.start("hello", watch=10 * TIMEOUT)

    check_quiet(job)
    assert "psec" in job.stderr


@choices()
@pytest.mark.parametrize("container", [
    "exec unshare --map-current-user --keep-caps --mount"
    """ sh -c 'mount -t tmpfs tmpfs /var/spool/slurmd && exec "$0"' "$1" """,
    'exec unshare --map-root-user "$1"',
], ids=["hidden_directory", "other_user_id"])
@needs_pmix
def test_a_container_whose_ranks_connect_all_the_same(launch, container):
    check_quiet(launch.run(launch.site.script("container", container), launch.program("hello")))


@pytest.mark.own_cluster
@either_mpi
def test_a_full_file_system_that_mpi_does_not_use(launch):
    faults.fill(launch.site.cluster, "n2", "/mnt")
    check_quiet(launch.start("hello"))


@either_mpi
def test_low_limits_that_are_enough(launch):
    check_quiet(launch.run("prlimit", "--nofile=256", "--memlock=65536", launch.program("hello")))


@choices(nodes=(1,))
def test_a_nested_srun_that_may_overlap(launch):
    job = launch.run("--cpus-per-task=256", "srun", "--overlap", "--pmix-watch=off", "sleep", TIMEOUT + 1)

    assert job.healthy()["step_id"] == "0"


@choices()
def test_a_child_of_a_rank_crashes(launch):
    check_quiet(launch.start("run_child", 0, "kill -SEGV $$"))
