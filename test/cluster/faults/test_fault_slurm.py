"""Slurm's daemons come and go, clocks jump, and steps end at any moment."""
import random
import time

import pytest

from harness import SEVERAL_TIMEOUTS, TIMEOUT, faults
from harness.matrix import choices
from harness.programs import pmix_flags
from harness.release import needs_pmix
from harness.waiting import wait_for


@pytest.fixture
def nodes():
    return 2


@pytest.mark.own_cluster
@choices()
def test_the_daemons_restart_and_the_step_is_still_watched(launch):
    site = launch.site
    job = launch.start("loop_until_file")
    job.wait_for_start()
    for host in "n1", "n2", "head":
        site.cluster.restart_daemon(host)
    time.sleep(TIMEOUT)
    assert job.messages == []

    site.cluster.on("n2", "kill -STOP $(pgrep --exact loop_until_file)")
    launch.check_blame(job.killed(), "rank_stopped")


@pytest.mark.own_cluster
@pytest.mark.parametrize("cut_off, restore", [
    ("kill -STOP $(pgrep --exact slurmd)", "kill -CONT $(pgrep --exact slurmd)"),
    (faults.firewall_command("tcp dport 6818 reject with tcp reset"), "nft flush ruleset"),
], ids=["messages_are_late", "messages_are_lost"])
def test_the_kill_waits_until_every_node_answers(launch, cut_off, restore):
    cluster = launch.site.cluster
    job = launch.start("absent_rank", watch=2 * TIMEOUT)
    job.wait_for_start()
    cluster.on("n2", cut_off)
    job.wait_while_running("the doubt", lambda: "n2 did not answer" in job.message)
    assert not job.kills

    cluster.on("n2", restore)
    assert job.wait() != 0 and len(job.kills) == 1
    launch.check_blame(launch.site.record(), "rank_absent")


@pytest.mark.own_cluster
@pytest.mark.parametrize("via", ["srun", "salloc"])
def test_a_deadlock_is_ended_and_told_of_while_slurmctld_is_away(launch):
    cluster = launch.site.cluster
    job = launch.start("receive_first", watch=2 * TIMEOUT)
    job.wait_for_start()
    cluster.on("head", "kill -STOP $(pgrep --exact slurmctld)")
    wait_for("the ranks to die", lambda: not any(
        cluster.on(node, "pgrep --exact receive_first", check=False) for node in ("n1", "n2")))
    wait_for("the message", lambda: job.kills)
    cluster.on("head", "kill -CONT $(pgrep --exact slurmctld)")

    assert job.wait() != 0
    record = launch.site.record()
    assert record.outcome == ("stalled", "killed") and record.codes() == [launch.site.code_for_a_cycle]
    assert all(line in job.message for line in record["message"]) and record["message"]


@pytest.mark.own_cluster
def test_the_wall_clock_jumps(launch):
    site = launch.site
    for node in "n1", "n2":
        faults.preload_on(site, node, "jump_clock")
    job = launch.start("run_child", 0, "until [ -e stop ]; do sleep 0.2; done", watch="10m,idle=1h")
    job.wait_for_start()
    for days, node in (30, "n1"), (-30, "n2"), (-30, "n1"):
        site.cluster.on(node, f"echo {days * 86400} >/run/clock-offset")
        time.sleep(TIMEOUT)
        assert "is running" in site.output(f"pmix-watch status {site.job_id()}")
    (site.work_dir / "stop").touch()

    record = job.healthy()
    assert record["ended_at"] < record["started_at"], "the monitor's clock did not jump"


@choices()
def test_many_short_steps_at_once(site):
    steps = 200
    job = site.sbatch("--pmix-watch --nodelist=n[1-2] --nodes=2 --ntasks=2", f"""
        seq {steps} | xargs --max-procs=16 --replace srun --overlap --nodes=2 echo {{}}""")

    assert job.wait() == 0 and job.messages == []
    assert sorted(map(int, job.stdout.split())) == sorted(2 * list(range(1, steps + 1)))
    assert {(record["verdict"], record["rank_count"]) for record in site.records(steps)} == {("healthy", 2)}


@choices()
def test_steps_are_cancelled_at_any_moment(launch):
    dice = random.Random(8)
    moments = sorted(dice.uniform(0, 0.7) ** 2 for _ in range(12))
    task = launch.site.script("task", f"touch began; exec {launch.program('loop_until_file')}")
    job = launch.site.sbatch(launch.options("10m"), f"""
        step=0
        for moment in {" ".join(map(str, moments))}; do
            rm -f began
            srun --mpi={launch.mpi.slurm_plugin} {task} 2>errors-$step &
            until [ -e began ]; do sleep 0.01; done
            sleep $moment
            scancel --signal=KILL $SLURM_JOB_ID.$((step++))
            wait
        done""")

    assert job.wait() == 0 and job.messages == []
    for record in launch.site.records(len(moments)):
        errors = (launch.site.work_dir / f"errors-{record['step_id']}").read_text()
        # A rank can fail on losing its peer before the kill reaches it, just as after an out-of-memory kill.
        if "*** An error occurred" in errors or any("code" in (group.get("exit") or {}) for group in record["groups"]):
            assert set(record.codes()) <= {"rank_exited", "rank_aborted"}, errors
        else:
            assert record.outcome == ("cancelled", "none") and record.codes() == [], errors
            assert "pmix-watch:" not in errors


@needs_pmix
def test_the_time_limit_ends_a_stalled_step(launch):
    site = launch.site
    job = launch.run(launch.program("pmix_skip_fence", pmix_flags()), launch.culprit, watch=f"{TIMEOUT},action=warn")
    job.warned()
    site.cluster.on("head", f"scontrol update JobId={site.job_id()} EndTime=now+2")

    assert job.wait() != 0 and "DUE TO TIME LIMIT" in job.stderr
    record = site.record()
    assert record.outcome == ("cancelled", "warned")
    launch.check_blame(record, "rank_absent")


@choices()
def test_a_requeued_job_keeps_its_earlier_record(launch):
    site = launch.site
    srun = f"srun --mpi={launch.mpi.slurm_plugin} {launch.program('loop_until_file')}"
    job = site.sbatch([*launch.options(), "--requeue"], srun)
    job.wait_for_start()
    job_id = site.job_id()
    site.cluster.on("head", f"scontrol requeuehold {job_id}")
    assert site.record()["verdict"] == "cancelled"

    (site.work_dir / "stop").touch()
    # A node refuses a job that comes back within the second in which it was revoked.
    time.sleep(1)
    wait_for("the job to pend", lambda: site.cluster.on("head", "squeue --noheader --format=%t") == "PD\n")
    site.cluster.on("head", f"scontrol update JobId={job_id} StartTime=now; scontrol release {job_id}")
    site.records(2, final=False)
    later, earlier = site.records(2)
    assert (earlier.path.name, earlier["verdict"]) == (f"{job_id}.0.run0.json", "cancelled")
    assert (later["restart_count"], later["verdict"]) == (1, "healthy")


@pytest.mark.own_cluster
@choices(via=("srun", "sbatch"))
def test_a_process_that_gets_a_ranks_pid_is_left_alone(launch):
    site = launch.site
    task = site.script("task", 'echo $$ >pid.${PMIX_RANK-$PMI_RANK}; exec "$@"')
    allow_leaving = {"OMPI_MCA_orte_allowed_exit_without_sync": 1}
    job = launch.run(task, launch.program("exit_midway"), 0, 0, environment=allow_leaving,
                     watch=f"{SEVERAL_TIMEOUTS},signal=TERM@1")
    job.wait_for_start()
    pid = int((site.work_dir / "pid.0").read_text())
    heir = f"""[ ! -e /proc/{pid} ] && echo {pid - 1} >/proc/sys/kernel/ns_last_pid
        setpriv --reuid=alice --regid=alice --clear-groups sleep 600 &>/dev/null &
        [ $! = {pid} ] && echo reused || kill $!"""
    job.wait_while_running("the pid to be reused", lambda: site.cluster.on("n1", heir, check=False))

    assert job.wait() != 0 and site.record().suspects == {0}
    assert site.cluster.on("n1", f"ps --no-headers -o state,comm {pid}").split() == ["S", "sleep"]


@pytest.mark.own_cluster
def test_a_step_ends_though_slurm_skips_the_exit_hook(launch):
    launch.site.add_plugin("failing_exit_hook")

    assert "finished with 2 ranks" in launch.start("hello", watch="10m").output()
    assert launch.site.record()["verdict"] == "unknown"
    assert "Abandoning IO" not in launch.site.cluster.logs(), "slurmstepd waited a minute for its stderr"
