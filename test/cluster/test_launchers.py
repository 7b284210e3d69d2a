"""Each MPI's own launcher inside an allocation: one launch, one verdict and one record."""
import pytest

from harness import SEVERAL_TIMEOUTS, TIMEOUT
from harness.matrix import choices
from harness.mpi import INTEL, MPICH5, OPENMPI4, OPENMPI5
from harness.record import nodes_of

pytestmark = pytest.mark.old_kernel

LAUNCHERS = (OPENMPI4, OPENMPI5, MPICH5, INTEL)

for_each_launcher = pytest.mark.parametrize("mpi", LAUNCHERS, ids=lambda mpi: mpi.name)
in_an_allocation = choices(via=("sbatch", "salloc"), nodes=(1, 2))

for_each_place = pytest.mark.parametrize("mpi, nodes, per_node", [
    (OPENMPI4, 1, 2), (OPENMPI5, 2, 1), (MPICH5, 2, 1),
], ids=["batch_step", "both_steps", "own_step"])


@pytest.fixture
def per_node():
    return 2


def lives_in_the_batch_step(launch):
    """Hydra always starts its proxies with srun; Open MPI does so only for other nodes."""
    return launch.via == "sbatch" and launch.nodes == 1 and launch.mpi.launcher == "openmpi"


def step_in_name(record):
    return record.path.stem.removeprefix(f"{record['job_id']}.")


def check_one_launch(launch, record):
    assert record["launcher"] == launch.mpi.launcher
    assert record["rank_count"] == len(launch.ranks)
    assert nodes_of(record) == set(map(launch.node_of, launch.ranks))
    assert step_in_name(record) == ("batch" if lives_in_the_batch_step(launch) else "0")


@for_each_launcher
@in_an_allocation
@pytest.mark.variations
def test_one_rank_sleeps(launch):
    job = launch.start("absent_rank")
    record = job.killed()

    check_one_launch(launch, record)
    assert f"rank {launch.culprit}" in job.message and "wait_for_licence" in job.message
    assert record.stall == ("idle", "run")
    launch.check_blame(record, "rank_absent")
    assert record.ranks_in("MPI_Allreduce") == launch.others


@for_each_launcher
@in_an_allocation
def test_one_rank_never_calls_init(launch):
    record = launch.start("never_init").killed()

    check_one_launch(launch, record)
    assert record.stall == ("idle", "wireup")
    launch.check_blame(record, "rank_not_connected")


@for_each_launcher
@in_an_allocation
@pytest.mark.variations
def test_one_rank_finalizes_early(launch):
    record = launch.start("early_finalize").killed()

    check_one_launch(launch, record)
    assert record.stall == ("deadlock", "run")
    launch.check_blame(record, "early_finalize", "rank_exited")


@for_each_launcher
@in_an_allocation
@pytest.mark.variations
def test_every_rank_receives_first(launch):
    record = launch.start("receive_first").killed()

    check_one_launch(launch, record)
    assert record.stall == ("deadlock", "run")
    assert record.codes() == [launch.site.code_for_a_cycle]
    assert record.ranks_in("MPI_Recv") == launch.ranks


@for_each_launcher
@in_an_allocation
@pytest.mark.variations
def test_a_tight_allreduce_loop(launch):
    check_one_launch(launch, launch.start("allreduce_loop", SEVERAL_TIMEOUTS).healthy())


@for_each_launcher
@in_an_allocation
@pytest.mark.variations
def test_one_rank_computes_while_the_rest_wait(launch):
    record = launch.start("serial_phase", SEVERAL_TIMEOUTS, watch=f"{TIMEOUT},busy=10m").survived()

    check_one_launch(launch, record)
    assert [stall["kind"] for stall in record["past_stalls"]] == ["busy"]


@choices(mpi=(OPENMPI4, OPENMPI5), via=("sbatch",), nodes=(3,), per_node=(1,))
def test_the_suspect_lives_in_the_batch_step_and_the_rest_in_another(launch):
    record = launch.run(launch.program("absent_rank"), 0).killed()

    check_one_launch(launch, record)
    assert record.suspects == {0} and nodes_of(record["suspects"]) == {"n1"}


@for_each_place
@choices(via=("sbatch",))
@pytest.mark.variations
def test_of_launches_in_turn_only_the_hung_one_is_ended(launch):
    steps = ["batch", "batch.1"] if lives_in_the_batch_step(launch) else ["0", "1"]
    job = launch.site.sbatch(launch.options(), f"""
        {launch.mpirun(launch.program("absent_rank"), launch.culprit)} || echo "the first launch failed"
        {launch.mpirun(launch.program("hello"))}""", launch.mpi.environment)

    assert job.wait() == 0
    assert "the first launch failed" in job.stdout
    assert f"finished with {len(launch.ranks)} ranks" in job.stdout
    by_step = {step_in_name(record): record for record in launch.site.records(2)}
    assert sorted(by_step) == steps
    job.check_kill(by_step[steps[0]])
    launch.check_blame(by_step[steps[0]], "rank_absent")
    assert by_step[steps[1]].outcome == ("healthy", "none")


@for_each_place
@choices(via=("sbatch",))
@pytest.mark.variations
def test_of_launches_at_once_only_the_hung_one_is_ended(launch):
    job = launch.site.sbatch(launch.options(), f"""
        export SLURM_OVERLAP=1
        {launch.mpirun(launch.program("loop_until_file"))} >healthy.out &
        until grep --quiet --no-messages started healthy.out; do sleep 0.1; done
        {launch.mpirun(launch.program("absent_rank"), launch.culprit)} || echo "the hung launch failed"
        touch stop
        wait $!""", launch.mpi.environment)

    assert job.wait() == 0
    assert "the hung launch failed" in job.stdout
    assert "finished with 2 ranks" in (launch.site.work_dir / "healthy.out").read_text()
    healthy, hung = sorted(launch.site.records(2), key=lambda record: record["verdict"])
    assert healthy.outcome == ("healthy", "none")
    job.check_kill(hung)
    launch.check_blame(hung, "rank_absent")


@choices(mpi=(OPENMPI5,), via=("sbatch",), nodes=(2,), per_node=(1,))
def test_a_failure_is_told_though_a_daemon_outlives_the_script(launch):
    site = launch.site
    job = site.sbatch(launch.options("10m"), f"""
        {launch.mpirun(launch.program("loop_until_file"))} &
        until [ -e leave ]; do sleep 0.05; done
        exit 1""", launch.mpi.environment)
    job.wait_for_start()
    site.cluster.on("n2", "kill -STOP $(pgrep --exact prted); kill -SEGV $(pgrep --exact loop_until_file)")
    (site.work_dir / "leave").touch()

    launch.check_blame(job.failed(), "rank_exited")
