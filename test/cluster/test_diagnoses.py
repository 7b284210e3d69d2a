"""Launch and wire-up failures: each real fault gives its own finding, and one only."""
import re
import signal
import time

import pytest

from harness import CONDA, TIMEOUT, faults
from harness.matrix import choices
from harness.mpi import INTEL, MPICH4, MPICH5, MULTIARCH, OPENMPI4, OPENMPI5
from harness.programs import build_id_of
from harness.record import evidence_of, nodes_of, ranks_of
from harness.release import needs_open_mpi_4, needs_pmix, needs_slurm_22


@pytest.fixture
def nodes():
    return 2


def sole_cause(record, code):
    """The finding leads, can be acted on, and none of its consequences is listed as an error."""
    finding = record.leading
    assert finding["code"] == code
    assert record.codes(["error"]) in ([], [code])
    assert finding["severity"] != "info" and finding["evidence"] and finding["advice"]
    return finding


@choices()
@needs_slurm_22
def test_heterogeneous_components_out_of_order(launch):
    job = launch.site.run_heterogeneous(
        f"salloc --pmix-watch={TIMEOUT} --nodelist=n2 : --nodelist=n1 "
        f"srun --mpi=pmix : {launch.program('hello')}"
    )
    finding = sole_cause(job.failed(), "het_node_order")
    assert "Cannot establish direct connection" in launch.site.cluster.logs()
    assert nodes_of(finding) == {"n1", "n2"}
    assert "23.02.2" in finding["advice"]


@choices()
@needs_open_mpi_4
def test_pmix_store_files_belong_to_root(launch):
    site = launch.site
    held_back = site.script("held_back", 'echo held; until [ -e go ]; do sleep 0.05; done; exec "$@"')
    job = launch.run(held_back, launch.program("hello"))
    job.wait_while_running("the tasks to start", lambda: job.stdout.count("held") == 2)
    site.cluster.on("n2", "chown root: /var/spool/slurmd/pmix.*/*/{dstore_sm.lock,smlockseg-*}")
    (site.work_dir / "go").touch()
    record = job.completed()

    assert "gds_ds12_lock_pthread.c" in job.stderr
    assert record.outcome == ("degraded", "none")
    finding = sole_cause(record, "pmix_dir_owner")
    assert nodes_of(finding) == {"n2"}
    assert f"/var/spool/slurmd/pmix.{record['job_id']}.0" in evidence_of(finding)
    assert "root" in evidence_of(finding) and "660" in evidence_of(finding)


@choices(mpi=(MPICH4, MPICH5, INTEL), via=("sbatch", "salloc"), nodes=(4,))
@pytest.mark.variations
def test_a_rank_never_sends_init_to_hydra(launch):
    job = launch.start("never_init")
    record = job.killed()

    assert f"rank {launch.culprit}" in job.message and "n2" in job.message
    sole_cause(record, "rank_not_connected")
    launch.check_blame(record, "rank_not_connected")


@pytest.mark.own_cluster
@choices(mpi=(MPICH5,), via=("sbatch",))
@pytest.mark.parametrize("wrong", ["loopback", "another_node"])
def test_a_node_resolves_the_first_nodes_name_wrongly(launch, wrong):
    cluster = launch.site.cluster
    address = "127.0.1.1" if wrong == "loopback" else cluster.address("n3")
    faults.set_hosts_entry(cluster, "n2", "n1", f"{address} n1")
    # The wrong name also keeps n2's monitor from answering, and doubt never kills.
    job = launch.start("hello", watch=f"{TIMEOUT},action=warn")
    job.wait_while_running("a message", lambda: job.messages)
    record = job.cancelled()

    assert "check for firewalls" in job.stderr
    finding = sole_cause(record, "name_mismatch")
    assert finding["summary"] in job.message
    assert "n2" in nodes_of(finding)
    assert address in evidence_of(finding)


@pytest.mark.own_cluster
@choices(via=("sbatch",), nodes=(4,))
@pytest.mark.parametrize("mpi, library, function", [
    pytest.param(OPENMPI4, f"/usr/lib/{MULTIARCH}/libopen-rte.so.40", "orte_init", marks=needs_open_mpi_4),
    (OPENMPI5, CONDA / "openmpi5/lib/libprrte.so.3", "prte_oob_base_select"),
], ids=["orted", "prted"])
def test_a_daemon_crashes_on_a_node_with_another_library(launch, library, function):
    other_build = faults.install_crashing_build(launch.site, "n3", library, function)
    record = launch.start("hello").failed()

    assert sorted(record.codes()) == ["daemon_died", "library_skew"]
    died, skew = record.finding("daemon_died"), record.finding("library_skew")
    assert nodes_of(died) == nodes_of(skew) == {"n3"}
    assert re.search(r"SEGV|\b11\b", evidence_of(died))
    assert other_build.name.partition(".")[0] in evidence_of(skew)
    for build_id in filter(None, map(build_id_of, (library, other_build))):
        assert build_id in evidence_of(skew)


@pytest.mark.own_cluster
@choices(mpi=(OPENMPI4, MPICH5), nodes=(4,))
@pytest.mark.parametrize("direct", ["true", "false"], ids=["step_daemons", "ranks"])
@pytest.mark.parametrize("verdict", ["drop", "reject"])
def test_a_firewall_passes_only_slurms_ports(launch, verdict, direct):
    faults.block_new_connections(launch.site.cluster, "n2", verdict)
    record = launch.start("send_to_one", environment={"SLURM_PMIX_DIRECT_CONN": direct}).failed()

    finding = sole_cause(record, "connect_blocked")
    assert "n2" in evidence_of(finding)
    assert re.search(r"\b\d{4,5}\b", evidence_of(finding)), "the port is missing"
    assert nodes_of(finding) - {"n2"}, "the source is missing"


@pytest.mark.own_cluster
@choices()
@needs_pmix
@pytest.mark.parametrize("seconds, then, code", [
    (0.5, "receive", "deadlock"), (0.5, "fail", "rank_exited"), (1.5, "sleep", "rank_absent"),
])
def test_a_call_that_mpi_gave_up_for_the_peers_is_not_the_cause(launch, seconds, then, code):
    # The firewall holds the first call for as long as a slow network might.
    faults.block_new_connections(launch.site.cluster, "n1", "drop")
    job = launch.start("crossed_calls", seconds, then, watch=4, environment={"SLURM_PMIX_DIRECT_CONN": "false"})

    assert job.failed().codes(["error"]) == [code]


@choices()
@needs_pmix
def test_another_programs_refused_call_is_not_the_cause_of_a_deadlock(launch):
    job = launch.start("receive_in_silence", watch=2 * TIMEOUT)
    job.wait_for_start()
    faults.call_a_closed_port(launch.site.cluster, "n2", "n1")

    assert job.killed().codes(["error"]) == ["deadlock"]


@choices()
@needs_pmix
def test_a_refused_call_does_not_make_a_cancel_a_failure(launch):
    job = launch.start("receive_in_silence", watch="10m")
    job.wait_for_start()
    faults.call_a_closed_port(launch.site.cluster, "n2", "n1")
    launch.site.cluster.on("head", f"scancel --signal=KILL {launch.site.job_id()}.0")

    assert job.wait() != 0 and job.messages == []
    assert job.record().outcome == ("cancelled", "none")


@pytest.mark.own_cluster
@choices(via=("srun", "sbatch"))
@needs_pmix
def test_every_node_has_a_docker0_with_the_same_address(launch):
    for node in "n1", "n2":
        faults.add_docker_bridge(launch.site.cluster, node, "172.17.0.1")
    finding = sole_cause(launch.start("hello").failed(), "wrong_interface")

    assert "docker0" in evidence_of(finding) and "172.17.0.1" in evidence_of(finding)


@choices()
@pytest.mark.parametrize("mpi, plugin", [
    pytest.param(MPICH4, "pmix", marks=needs_pmix), (MPICH5, "none"),
], ids=["pmix", "none"])
def test_tasks_start_as_singletons(launch, plugin):
    job = launch.run(f"--mpi={plugin}", launch.program("hello"))
    record = job.completed()

    assert job.stdout.count("finished with 1 ranks") == 2
    assert record.outcome == ("degraded", "none")
    assert "--mpi=pmi2" in sole_cause(record, "singletons")["advice"]


@choices()
@needs_open_mpi_4
def test_open_mpi_without_pmix(launch):
    job = launch.run("--mpi=none", launch.program("hello"))

    assert "--mpi=pmix" in sole_cause(job.failed(), "launcher_mismatch")["advice"]
    assert "was not built with SLURM's PMI support" in job.stderr


@choices(mpi=(MPICH5,), via=("sbatch", "salloc"))
@needs_open_mpi_4
def test_open_mpi_under_hydra(launch):
    job = launch.run(launch.site.program(OPENMPI4, "hello"))

    sole_cause(job.failed(), "launcher_mismatch")


@pytest.mark.own_cluster
@choices()
@pytest.mark.parametrize("container", [
    # Without the hash store, the client has nothing to fall back on.
    pytest.param(
        "PMIX_MCA_gds=^hash exec unshare --map-current-user --keep-caps --mount"
        """ sh -c 'mount -t tmpfs tmpfs /var/spool/slurmd && exec "$0"' "$1" """, marks=needs_open_mpi_4),
    # MUNGE would vouch for the real user; without it the server sees a claim to be root.
    """exec unshare --map-root-user --mount sh -c 'mount -t tmpfs tmpfs /run/munge && exec "$0"' "$1" """,
    'PMIX_MCA_psec=none exec unshare --map-current-user --mount "$1"',
], ids=["hidden_directory", "other_user_id", "no_common_security_module"])
@needs_pmix
def test_a_container_keeps_ranks_from_the_pmix_server(launch, container):
    job = launch.run(launch.site.script("container", container), launch.program("hello"))
    finding = sole_cause(job.failed(), "pmix_unreachable")

    # A rank that fails at once may be gone before its container was seen.
    assert ranks_of(finding) and ranks_of(finding) <= launch.ranks


@pytest.mark.own_cluster
@choices(per_node=(2,))
@pytest.mark.parametrize("mpi, via, directory, ends_well", [
    (MPICH5, "srun", "/dev/shm", False),
    (OPENMPI4, "srun", "/dev/shm", True),
    (OPENMPI4, "sbatch", "/tmp", False),
], ids=["mpich_hangs", "openmpi_runs_on", "mpirun_fails"])
def test_a_nodes_scratch_space_is_full(launch, directory, ends_well):
    faults.fill(launch.site.cluster, "n2", directory)
    job = launch.start("hello")
    # Open MPI 5's mpirun may exit with 0 on losing a daemon.
    finding = sole_cause(job.completed() if ends_well else job.explained(), "no_space")

    assert nodes_of(finding) == {"n2"}
    assert directory in evidence_of(finding)


@choices(nodes=(4,))
@needs_pmix
def test_a_rank_reaches_its_descriptor_limit(launch):
    job = launch.run("prlimit", "--nofile=100", launch.program("leak_descriptors"), launch.culprit)
    finding = sole_cause(job.failed(), "fd_limit")

    assert re.search("Too many open files|Failed to connect netlink", job.stderr)
    assert ranks_of(finding) == {launch.culprit}
    assert "100" in evidence_of(finding)


@choices(mpi=(OPENMPI4, MPICH5))
@needs_slurm_22
def test_mpirun_inside_a_step_that_has_all_cpus(launch):
    task = launch.site.script("task", f"""
        if [ "$SLURM_PROCID" = 0 ]; then {launch.mpirun(launch.program("hello"))}; else sleep 600; fi""")
    job = launch.run("--mpi=none", "--cpus-per-task=256", task)
    job.wait_while_running("a warning", lambda: job.messages)
    time.sleep(TIMEOUT)
    finding = sole_cause(job.cancelled(), "nested_srun")

    assert job.stdout == ""
    assert job.message.count(finding["summary"]) == 1
    assert nodes_of(finding) == {"n1"}


@choices(mpi=(OPENMPI4, OPENMPI5), nodes=(4,), per_node=(1, 2))
@pytest.mark.parametrize("options", [[], ["--kill-on-bad-exit"]], ids=["rest_left_alone", "rest_killed"])
def test_a_rank_crashes(launch, options):
    job = launch.run(*options, launch.program("die_midway"), launch.culprit, int(signal.SIGSEGV))
    record = job.failed()

    launch.check_blame(record, "rank_exited")
    assert re.search(r"SEGV|\b11\b", evidence_of(record.leading))
    assert record.exit_of(launch.culprit) == {"signal": signal.SIGSEGV}


@choices(mpi=(OPENMPI4, OPENMPI5), nodes=(3,), via=("srun", "sbatch"))
def test_a_rank_leaves_without_finalizing(launch):
    launch.check_blame(launch.start("exit_midway", 0).failed(), "rank_exited")


@choices()
@pytest.mark.parametrize("mpi, via", [(OPENMPI4, "srun"), (OPENMPI5, "sbatch")], ids=["pmix", "mpirun"])
def test_a_rank_aborts(launch):
    record = launch.start("abort_midway", 3).failed()

    assert record.codes() in (["rank_aborted"], ["rank_exited"])
    # A peer that loses the rank may abort too, and both be killed before either has exited.
    assert record.suspects <= {launch.culprit} and "n2" in nodes_of(record.leading)
