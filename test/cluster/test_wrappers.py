"""Ranks that are not simply the step's tasks: behind a script, --multi-prog or a container."""
import pytest

from harness.container import IMAGE_MPI, IMAGE_MPI_PREFIX, apptainer_exec
from harness.matrix import choices, under_srun
from harness.programs import line_of
from harness.record import place_of

pytestmark = pytest.mark.old_kernel


@pytest.fixture
def nodes():
    return 2


def check_sleeper_is_found(launch, record):
    assert record.stall == ("idle", "run")
    launch.check_blame(record, "rank_absent")
    assert place_of(record.group_of(launch.culprit)["stack"][0]) == (
        "wait_for_licence", "support.c", line_of("support.c", "pause()"),
    )
    assert record.ranks_in("MPI_Allreduce") == launch.others


@under_srun(via=("srun", "sbatch"))
def test_a_wrapper_with_a_heartbeat_and_a_log(launch):
    # It starts no program: on crowded cores that queues for a good part of the timeout, and is then rightly `busy`.
    wrapper = launch.site.script("wrapper", """
        while read -rt 1 || printf '%(%T)T\\n'; do :; done <> <(:) >/dev/null 2>&1 &
        "$@" | tee "log.$$"
        kill $!""")
    record = launch.run(wrapper, launch.program("absent_rank"), launch.culprit).killed()

    check_sleeper_is_found(launch, record)


@under_srun()
def test_multi_prog_with_one_program_that_hangs(launch):
    (launch.site.work_dir / "programs.conf").write_text(
        f"{launch.culprit} {launch.program('absent_rank')} %t\n* {launch.program('hello')}\n"
    )
    record = launch.run("--multi-prog", "programs.conf").killed()

    check_sleeper_is_found(launch, record)


@choices(mpi=(IMAGE_MPI,), per_node=(1, 2))
@pytest.mark.parametrize("options", [[], ["--pid"]], ids=["plain", "own_pid_namespace"])
def test_apptainer_with_an_mpi_that_the_host_lacks(launch, options):
    launch.site.cluster.on("n2", f"test ! -e {IMAGE_MPI_PREFIX}")
    container = apptainer_exec(launch.site, *options)
    # Ranks in separate user namespaces cannot reach into each other's memory. UCX's newer addresses are shorter.
    over_tcp = {"UCX_TLS": "tcp,self", "MPIR_CVAR_NOLOCAL": 1, "UCX_ADDRESS_VERSION": "v2"}
    job = launch.run(*container, launch.program("absent_rank"), launch.culprit, environment=over_tcp)

    check_sleeper_is_found(launch, job.killed())


@under_srun()
def test_a_rank_that_waits_for_a_child_shows_its_command(launch):
    job = launch.start("run_child", 0, "sleep 4711")
    record = job.killed()

    assert "sleep 4711" in job.message
    launch.check_blame(record, "rank_absent")
    assert "sleep 4711" in record.group_of(launch.culprit)["child"]
