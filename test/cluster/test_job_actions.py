"""What a kill does to the whole job: action=fail, action=requeue and comment=."""
import re

import pytest

from harness import TIMEOUT
from harness.cluster import ACCOUNTING
from harness.job import text_of
from harness.jobs import field_of, start_again, wait_for_state
from harness.record import nodes_of
from harness.release import needs_pmix
from harness.training import Training
from harness.waiting import wait_for


@pytest.fixture
def nodes():
    return 2


@pytest.fixture
def start(launch):
    return launch.line


@pytest.fixture
def hangs_on_n2(launch):
    return launch.site.script("solver", f"""
        rank=${{OMPI_COMM_WORLD_RANK:-${{PMI_RANK:-$SLURM_PROCID}}}}
        [ $(hostname) = n2 ] || rank=99
        exec {launch.program('absent_rank')} $rank""")


def submit(launch, options, body, watch):
    return launch.site.sbatch(f"--pmix-watch={TIMEOUT},{watch} {options}", body, launch.mpi.environment)


def released(site, job):
    """Returns the nodes that the requeued job will not get."""
    wait_for("the requeue", lambda: field_of(site, job, "Restarts") == "1" and not site.cluster.watcher_pids("worker"))
    assert field_of(site, job, "Priority") != "0"
    return field_of(site, job, "ExcNodeList")


@pytest.mark.parametrize("via", ["srun", "sbatch"])
def test_fail_ends_the_job_and_keeps_what_depends_on_it_from_starting(launch, start, hangs_on_n2):
    site = launch.site
    job = submit(launch, "-w n[1-2] -n2 -N2", f"{start(hangs_on_n2)}\ntouch went_on", "action=fail")
    job_id = site.job_id()
    after = int(site.output(f"sbatch --parsable --dependency=afterok:{job_id} --wrap true"))

    assert job.killed()["job_action"] == "failed" and "The job ends as failed" in job.message
    wait_for_state(site, job_id, "FAILED")
    wait_for("the dependency to fail", lambda: field_of(site, after, "Reason") == "DependencyNeverSatisfied")


@pytest.mark.only_in_full
def test_fail_ends_a_training_job(site):
    job = Training(site, via="batch").start("sleep", watch=f"{TIMEOUT},busy=40,action=fail")

    assert job.wait() == 137 and site.record()["job_action"] == "failed"


@pytest.mark.only_in_full
def test_requeue_puts_a_training_job_back(site):
    training = Training(site, via="batch")
    training.start("sleep", watch=f"{TIMEOUT},busy=40,action=requeue")

    assert released(site, site.job_id()) == "(null)", "the job names its node"
    site.cluster.settle()
    assert (site.record()["job_action"], site.record()["suspects"]["ranks"]) == ("requeued", str(training.culprit))


@pytest.mark.parametrize("via", ["srun", "sbatch"])
def test_a_job_that_hangs_on_one_node_completes_without_it(launch, start, hangs_on_n2):
    site = launch.site
    job = submit(launch, "-N2 -n2 --requeue", start(hangs_on_n2), "action=requeue")
    job_id = site.job_id()
    assert released(site, job_id) == "n2"
    start_again(site, job_id)
    wait_for_state(site, job_id, "COMPLETED")
    second, first = site.records(2)

    assert (first["job_action"], first["suspects"]["nodes"]) == ("requeued", "n2")
    assert (second["verdict"], second["restart_count"], second["excluded_nodes"]) == ("healthy", 1, "n2")
    assert "finished with 2 ranks" in job.stdout
    assert "| The job is requeued (1 of 2), and will not run on n2." in job.message
    kept = re.findall(r"output is kept as (.*)", job.message)
    assert kept == [f"{site.work_dir}/batch-0.{kind}.run0" for kind in ("err", "out")]
    assert text_of(site.work_dir / "batch-0.out.run0").startswith("started\n")
    assert "cancelling it" in text_of(site.work_dir / "batch-0.err.run0")


def test_only_our_own_requeues_count_and_appended_output_stays_where_it_is(launch, start, hangs_on_n2):
    site = launch.site
    job = submit(launch, "-w n[1-2] -N2 -n2 --requeue --open-mode=append", f"""
        echo run ${{SLURM_RESTART_COUNT-0}}
        [ -n "$SLURM_RESTART_COUNT" ] || exec sleep 3600
        {start(hangs_on_n2)}""", "action=requeue,requeues=1")
    job_id = site.job_id()
    wait_for("the first run", lambda: job.stdout)
    site.cluster.on("head", f"scontrol requeue {job_id}")
    for restarts in "1", "2":
        wait_for("a requeue", lambda: field_of(site, job_id, "Restarts") == restarts)
        start_again(site, job_id)
    wait_for_state(site, job_id, "FAILED")

    assert [record["job_action"] for record in site.records(2)] == ["failed", "requeued"]
    assert "requeued (1 of 1)" in job.message and "used up its requeues" in job.message
    assert re.findall(r"run (\d)", job.stdout) == ["0", "1", "2"] and not list(site.work_dir.glob("*.run*"))


def test_a_job_whose_output_cannot_be_kept_is_not_requeued(launch, start, hangs_on_n2):
    job = submit(launch, "-w n[1-2] -N2 -n2 --requeue", f"chmod a-w .; {start(hangs_on_n2)}", "action=requeue")

    assert job.killed()["job_action"] == "failed" and "which cannot be renamed" in job.message


def test_a_launch_that_has_finalized_is_not_run_again(launch, start):
    job = launch.site.sbatch("--pmix-watch=1,action=requeue -N2 -n2 --requeue", start(launch.program("never_exit"), 1))

    assert job.killed(1)["job_action"] == "failed" and "its ranks have all finished" in job.message


@pytest.mark.own_cluster("RequeueExit=1-200")
def test_requeue_exit_does_not_undo_fail(launch, start, hangs_on_n2):
    job = submit(launch, "-w n[1-2] -N2 -n2 --requeue", start(hangs_on_n2), "action=fail")
    job_id = launch.site.job_id()

    assert job.killed()["job_action"] == "failed"
    wait_for_state(launch.site, job_id, "FAILED")
    assert field_of(launch.site, job_id, "Restarts") == "0"


@pytest.mark.parametrize("action", ["fail", "requeue"])
@needs_pmix
def test_the_job_ends_also_where_pmix_gives_up_first(launch, start, action):
    site = launch.site
    job = site.sbatch(f"--pmix-watch=10m,action={action} -N2 -n2 --requeue",
                      f"{start(launch.program('never_init'), 1)}\ntouch went_on", {"SLURM_PMIX_TIMEOUT": 2})
    job_id = site.job_id()
    wait_for_state(site, job_id, "FAILED") if action == "fail" else released(site, job_id)
    record = site.record()

    assert (record["verdict"], record["job_action"]) == ("failed", {"fail": "failed", "requeue": "requeued"}[action])
    assert "The job " in job.message and not (site.work_dir / "went_on").exists()


@pytest.mark.only_in_full
def test_a_job_is_requeued_where_pytorchs_own_timeout_comes_first(site):
    # The ranks are looked at 40 times in a limit, and must be seen in their wait.
    Training(site, via="batch").start("sleep", "--style=plain", "--timeout=10", watch="1m,action=requeue")
    released(site, site.job_id())

    assert (site.record()["verdict"], site.record()["job_action"]) == ("failed", "requeued")


def test_a_rank_that_fails_by_itself_does_not_end_the_job(launch, start):
    job = submit(launch, "-N2 -n2 --requeue", f"{start(launch.program('abort_midway'), 1)}\ntrue", "action=requeue")

    assert job.wait() == 0 and job.record()["job_action"] == "none"


@pytest.mark.parametrize("options, watch, reason", [
    ("--no-requeue", "action=requeue", "which sbatch --requeue would"),
    ("--requeue", "action=requeue,requeues=0", "used up its requeues")])
def test_a_job_that_cannot_be_requeued_fails(launch, start, hangs_on_n2, options, watch, reason):
    job = submit(launch, f"-w n[1-2] -n2 -N2 {options}", f"{start(hangs_on_n2)}\ntrue", watch)

    assert job.killed()["job_action"] == "failed" and reason in job.message


def test_requeue_fails_a_job_of_srun_alone(launch):
    record = launch.start("absent_rank", watch=f"{TIMEOUT},action=requeue").killed()

    assert record["job_action"] == "failed"
    wait_for_state(launch.site, record["job_id"], "FAILED")


@pytest.mark.parametrize("options", ["-N4 -n4", "-w n[1-2] -N2 -n2", "-N3 -n3 --contiguous"],
                         ids=["no_spare_node", "named_node", "contiguous"])
def test_a_node_that_the_job_needs_is_not_excluded(launch, start, hangs_on_n2, options):
    job = submit(launch, f"{options} --requeue", start(hangs_on_n2), "action=requeue")

    assert released(launch.site, launch.site.job_id()) == "(null)" and "It may get n2 again" in job.message
    assert launch.site.record()["job_action"] == "requeued"


@pytest.mark.own_cluster
def test_a_reserved_node_is_no_stand_in(launch, start, hangs_on_n2):
    site = launch.site
    site.cluster.on("head", "scontrol create reservation users=bob nodes=n4 starttime=now+1hour duration=7-0")
    submit(launch, "-N3 -n3 --requeue --time=10", start(hangs_on_n2), "action=requeue")

    assert released(site, site.job_id()) == "(null)" and site.record()["job_action"] == "requeued"


def test_of_an_array_only_the_task_that_hangs_is_requeued(launch, start, hangs_on_n2):
    site = launch.site
    # The last task has the array's own id.
    submit(launch, "-N2 -n2 --array=0-1 --requeue", f"""
        [ $SLURM_ARRAY_TASK_ID = 1 ] || exec sleep 3600
        {start(hangs_on_n2)}""", "action=requeue")
    array = site.cluster.on("head", "squeue --noheader --format=%F").split()[0]

    assert released(site, f"{array}_1") == "n2"
    assert [field_of(site, f"{array}_0", name) for name in ("JobState", "Restarts", "ExcNodeList")] == [
        "RUNNING", "0", "(null)"]
    site.cluster.settle()
    assert site.record()["job_action"] == "requeued"


@pytest.mark.parametrize("action", ["fail", "requeue"])
def test_a_step_in_a_later_component_acts_on_the_whole_job(launch, hangs_on_n2, action):
    site = launch.site
    submit(launch, "--requeue -N1 -n1 -w n4 : -N2 -n2",
           f"srun --pmix-watch={TIMEOUT},action={action} --mpi={launch.mpi.slurm_plugin} --het-group=1 {hangs_on_n2}",
           "on")
    leader = min(map(int, site.cluster.on("head", "squeue --noheader --format=%A").split()))

    if action == "fail":
        wait_for_state(site, f"{leader}+0", "FAILED")
    else:
        # Slurm itself keeps a component off the nodes that another one names.
        assert nodes_of({"nodes": released(site, f"{leader}+1")}) - {"n4"} == {"n2"}
        assert "n2" in nodes_of({"nodes": released(site, f"{leader}+0")})
        site.cluster.on("head", f"scancel {leader}")
    site.cluster.settle()
    assert site.record()["job_action"] == {"fail": "failed", "requeue": "requeued"}[action]


def test_two_launches_that_stall_at_once_requeue_the_job_once(launch, hangs_on_n2):
    site = launch.site
    srun = f"srun --overlap --mpi={launch.mpi.slurm_plugin} {hangs_on_n2}"
    submit(launch, "-N2 -n2 --requeue", f"{srun} & {srun} & wait", "action=requeue")
    job_id = site.job_id()

    assert released(site, job_id) == "n2"
    assert "requeued" in {record["job_action"] for record in site.records(2)}
    wait_for_state(site, job_id, "PENDING")
    assert field_of(site, job_id, "Restarts") == "1"


# MPICH itself catches USR1.
@pytest.mark.parametrize("program, signal", [("catch_signal", "USR1@2"), ("absent_rank", "USR2@600")],
                         ids=["stay", "leave"])
def test_ranks_get_their_signal_before_the_job_is_requeued(launch, start, program, signal):
    job = submit(launch, "-N2 -n2 --requeue", start(launch.program(program), 1) + "\ntrue",
                 f"action=requeue,signal={signal}")
    job_id = launch.site.job_id()

    assert released(launch.site, job_id) == "n2"
    assert ("checkpoint written" in job.stdout) == (program == "catch_signal")
    assert not re.search(rf"^JobId={job_id} .*JobState=COMPLETED", text_of(launch.site.cluster.finished_jobs), re.M)
    assert launch.site.record()["job_action"] == "requeued"


@pytest.mark.own_cluster(ACCOUNTING, "AccountingStoreFlags=job_comment")
def test_sacct_says_why_and_keeps_what_was_there(launch, start, hangs_on_n2):
    site = launch.site
    line = r"pmix-watch run 1: step 0 killed after \d+ s \(idle, rank_absent\)"
    for field, before, expected in (
            ("Comment", "mine", f"mine; {line}"), ("AdminComment", "", line), ("AdminComment", '{"a":1}', '{"a":1}')):
        site.configure(f"comment={'user' if field == 'Comment' else 'admin'}")
        job = submit(launch, "-w n[1-2] -n2 -N2 --hold", f"{start(hangs_on_n2)}\n{start(hangs_on_n2)}", "on")
        job_id = site.job_id()
        site.cluster.on("head", f"scontrol update JobId={job_id} '{field}={before}'; scontrol release {job_id}")
        assert job.wait() != 0
        sacct = f"sacct -nXP -j {job_id} -o State,{field}"
        wait_for("accounting", lambda: site.output(sacct).startswith("FAILED"))

        assert re.fullmatch(expected, site.output(sacct).strip().partition("|")[2])
        site.cluster.settle()
    site.records(6)
