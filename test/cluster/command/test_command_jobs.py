"""`show`, `list`, `summary` and `status` on real jobs."""
import json
import time

import pytest

from harness.cluster import ACCOUNTING
from harness.matrix import choices
from harness.record import Record, ranks_of
from harness.waiting import wait_for

NOT_SOON = "10m"
SACCT_SHOWS_137_FROM = (25, 11)


@pytest.fixture
def nodes():
    return 2


def refusal(site, command, user="alice"):
    job = site.start(command, user=user)
    assert job.wait() == 1 and job.stdout == ""
    return job.stderr


@pytest.mark.own_cluster(ACCOUNTING)
@choices(nodes=(1,), per_node=(2,))
def test_a_killed_step_beside_sacct(launch):
    # On two nodes, a rank can outlive its peer and abort, which changes what sacct shows.
    site = launch.site
    site.configure(report_dir=False)
    program = launch.program("absent_rank")
    site.sbatch([*launch.options(), "--time=5:00:00"], f"srun --mpi={launch.mpi.slurm_plugin} {program} 1").killed()
    sacct = "sacct -nP -j 1 -o JobID,State,ExitCode,AdminComment"
    wait_for("accounting", lambda: site.output(sacct).count("FAILED") == 2)

    by_its_owner = f"CANCELLED by {site.work_dir.stat().st_uid}"
    code = "137:0" if site.cluster.slurm_version() >= SACCT_SHOWS_137_FROM else "9:0"
    assert site.output(sacct).splitlines() == [
        f"1|FAILED|{code}|", f"1.batch|FAILED|{code}|", f"1.0|{by_its_owner}|0:9|"]
    # From another directory, so that only accounting can lead to the record.
    shown = site.output("env --chdir=/ pmix-watch show 1")
    assert f"step {by_its_owner}, exit code 0:9; job FAILED, exit code {code}" in shown
    assert site.output("pmix-watch list -nP -o JobID,Verdict,Cause") == "1.0|stalled|rank_absent\n"
    assert "time limits  5.0" in site.output("pmix-watch summary")


@pytest.mark.own_cluster(ACCOUNTING)
def test_another_users_record_of_a_job_is_not_shown(site):
    assert site.start("srun true").wait() == 0
    assert site.start("srun --pmix-watch true", user="bob").wait() == 0
    his = site.report_dir / "bob/2.0.json"
    wait_for("his record", his.exists)
    wait_for("accounting", lambda: "alice" in site.output("sacct -nP -j 1 -o User"))
    his.write_text(json.dumps({**json.loads(his.read_text()), "job_id": 1}))
    planted = his.rename(his.with_name("1.0.json"))

    shown = site.cluster.on("head", f"{site.cluster.prefix}/bin/pmix-watch show 1 2>&1", check=False)
    assert "it is bob's, and the job is alice's" in shown and "healthy" not in shown
    planted.unlink()


@pytest.mark.own_cluster(ACCOUNTING)
def test_array_and_heterogeneous_ids_join_with_sacct(launch):
    site = launch.site
    srun, hello = f"srun --mpi={launch.mpi.slurm_plugin}", launch.program("hello")
    script = site.script("array", f"{srun} {hello}")
    site.output(f"sbatch --wait --array=3,5 --pmix-watch {script}")
    site.records(2)
    assert site.run_heterogeneous(f"{srun} --pmix-watch -w n1 {hello} : -w n2 {hello}").wait() == 0
    leader = max(record["job_id"] for record in site.records(3))
    ours = site.output("pmix-watch list -nP -o JobID,JobIDRaw").split()
    wait_for("accounting", lambda: f"|{leader}.0" in site.output("sacct -nP -o JobID,JobIDRaw"))

    assert [line.split("|")[0] for line in ours] == ["1_3.0", "1_5.0", f"{leader}.0"]
    assert set(ours[:2]) <= set(site.output("sacct -nP -o JobID,JobIDRaw").split())
    assert json.loads(site.output("pmix-watch show 1_3 --json"))["array_task_id"] == 3
    assert json.loads(site.output(f"pmix-watch show {leader}+1 --json"))["rank_count"] == 2
    assert "no record" in refusal(site, "pmix-watch show 1_3", user="bob")


def test_summary_of_a_warn_only_trial(launch):
    job = launch.start("absent_rank", watch="2,action=warn")
    job.warned()
    job.cancelled()
    metrics = launch.site.output("pmix-watch summary --prometheus").splitlines()

    assert {"pmix_watch_would_kill 1", "pmix_watch_would_kill_recovered 0"} <= set(metrics)


def test_status_shows_the_owner_a_stuck_rank(launch):
    site = launch.site
    job = launch.start("absent_rank", watch=NOT_SOON)
    job.wait_for_start()
    command = f"pmix-watch status {site.job_id()}"

    assert "not yours" in refusal(site, command, user="bob")
    shown = site.output(command)
    for words in "rank 1", "n2", "asleep in wait_for_licence()", "waiting in MPI_Allreduce", "progress":
        assert words in shown
    assert job.messages == []
    job.cancelled()


def test_status_answers_root_and_leaves_the_job_alone(launch):
    site = launch.site
    job = launch.start("loop_until_file")
    job.wait_for_start()
    answer = site.dir / "status.json"
    site.cluster.on("head", f"{site.cluster.prefix}/bin/pmix-watch status {site.job_id()}.0 --json >{answer}")
    (site.work_dir / "stop").touch()
    record = Record(answer)

    assert record["verdict"] == "running" and record["seconds_since_progress"] is not None
    assert set().union(*map(ranks_of, record["groups"])) == launch.ranks
    job.healthy()


def test_status_waits_its_turn(launch):
    site = launch.site
    job = launch.start("absent_rank", watch=NOT_SOON)
    job.wait_for_start()
    command = f"pmix-watch status {site.job_id()}"
    start = time.monotonic()
    askers = [site.start(command) for _ in range(3)]

    assert [asker.wait() for asker in askers] == [0, 0, 0]
    assert time.monotonic() - start > 4, "a step answers once in 2 s"
    job.cancelled()


def test_status_says_why_it_has_no_answer(launch):
    site = launch.site
    job = launch.start("absent_rank", watch=None)
    job.wait_for_start()

    assert "not watched" in refusal(site, f"pmix-watch status {site.job_id()}")
    assert "999999" in refusal(site, "pmix-watch status 999999")


def test_status_names_a_step_that_does_not_answer_beside_one_that_does(site):
    step = "srun --nodes=1 --ntasks=1 --pmix-watch --nodelist={0} sh -c 'echo {0}; exec sleep infinity' &"
    job = site.sbatch("--nodes=2 --nodelist=n1,n2", "\n".join([step.format("n1"), step.format("n2"), "wait"]))
    job.wait_while_running("both steps", lambda: sorted(job.stdout.split()) == ["n1", "n2"])
    command = f"pmix-watch status {site.job_id()}"
    job.wait_while_running("both to answer", lambda: site.start(command).output().count("1 rank on") == 2)
    monitor = site.cluster.monitor_on("n2")
    site.cluster.on("n2", f"kill -STOP {monitor}")
    status = site.start(command)
    status.wait()
    site.cluster.on("n2", f"kill -CONT {monitor}")

    assert status.wait() == 0 and "1 rank on n1" in status.stdout
    assert "on n2 did not answer" in status.stderr
    site.cluster.on("head", "scancel --user=alice")
    site.records(2)
