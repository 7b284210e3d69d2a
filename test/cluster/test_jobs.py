"""Steps inside batch scripts and heterogeneous jobs."""
import re

from harness import TIMEOUT
from harness.matrix import choices, under_srun
from harness.record import nodes_of
from harness.release import needs_pmix


@under_srun(nodes=(2,))
def test_a_batch_script_goes_on_after_a_killed_step(launch):
    srun = f"srun --mpi={launch.mpi.slurm_plugin}"
    job = launch.site.sbatch(launch.options(), f"""
        {srun} {launch.program("absent_rank")} {launch.culprit}
        echo "the hung step gave $?"
        {srun} {launch.program("hello")}""")

    assert job.wait() == 0
    assert re.search(r"the hung step gave [1-9]", job.stdout)
    assert f"finished with {len(launch.ranks)} ranks" in job.stdout
    hung, healthy = launch.site.records(2)
    job.check_kill(hung)
    launch.check_blame(hung, "rank_absent")
    assert (healthy["step_id"], healthy["verdict"]) == ("1", "healthy")


@choices()
def test_a_batch_script_is_never_judged(site):
    job = site.sbatch("--pmix-watch=1,idle=1,busy=1", "sleep 3")

    assert job.wait() == 0 and job.messages == []
    assert site.records(0) == []


@choices(nodes=(2,), per_node=(1, 2))
@needs_pmix
def test_a_heterogeneous_step_is_killed_whole_and_has_one_record(launch):
    command = f"--ntasks={launch.per_node} {launch.program('absent_rank')} {launch.culprit}"
    job = launch.site.run_heterogeneous(
        f"srun --mpi=pmix --pmix-watch={TIMEOUT} --nodelist=n1 {command} : --nodelist=n2 {command}"
    )
    record = job.killed()

    assert nodes_of(record) == {"n1", "n2"}
    launch.check_blame(record, "rank_absent")
    assert record.ranks_in("MPI_Allreduce") == launch.others
