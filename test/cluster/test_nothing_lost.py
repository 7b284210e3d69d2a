"""Ending a step tears no file, loses no output, and is taken back if the step goes on."""
import re

import pytest

from harness import CONDA, SEVERAL_TIMEOUTS, TIMEOUT
from harness.job import PASSED
from harness.jobs import field_of, is_whole, wait_for_state
from harness.matrix import choices, under_srun
from harness.mpi import MPICH5, NO_MPI, OPENMPI4
from harness.waiting import wait_for

under_any_launcher = choices(mpi=(OPENMPI4, MPICH5), via=("srun", "sbatch", "salloc"))
in_a_script = choices(mpi=(OPENMPI4, MPICH5), via=("srun", "sbatch"))


@pytest.fixture
def nodes():
    return 2


def submit(launch, watch, *arguments, options=()):
    command = launch.line(launch.program("save_on_signal"), launch.culprit, *arguments)
    return launch.site.sbatch([*launch.options(f"{TIMEOUT},{watch}"), *options], command, launch.mpi.environment)


@in_a_script
@pytest.mark.parametrize("action", ["kill", "fail", "requeue"])
def test_no_signal_handler_starts(launch, action):
    site = launch.site
    submit(launch, f"action={action}", 1, options=["--requeue"])
    record = wait_for("the end", lambda: (found := site.record(final=False))["ended_at"] and found)
    site.cluster.settle()

    assert record["job_action"] == {"kill": "none", "fail": "failed", "requeue": "requeued"}[action]
    assert is_whole(site) and not (site.work_dir / "handler_started").exists()


@under_any_launcher
def test_unflushed_output_arrives_once(launch):
    job = launch.start("save_on_signal")
    record = job.killed()

    assert sorted(re.findall(r"line \d+ of rank \d+", job.stdout)) == sorted(
        f"line {line} of rank {rank}" for line in range(200) for rank in launch.ranks)
    assert "of rank" not in record.path.read_text()


@choices(mpi=(MPICH5,), nodes=(1,))
@pytest.mark.parametrize("python, redirection", [
    ("/usr/bin/python3", ""), ("/usr/bin/python3", ">log"),
    *(pytest.param(path, "", marks=pytest.mark.only_in_full, id=path.parts[-3])
      for path in sorted(CONDA.glob("python3*/bin/python")))])
def test_pythons_unflushed_output_arrives_too(launch, python, redirection):
    site = launch.site
    command = f"exec {python} {site.program(NO_MPI, 'unflushed.py')} {CONDA}/mpich5/lib/libmpi.so {redirection}"
    job = launch.run("sh", "-c", command, environment={"PYTHONIOENCODING": "utf-8", "PYTHONUNBUFFERED": ""})
    job.killed()

    output = (site.work_dir / "log").read_text() if redirection else job.stdout
    assert output == "".join(f"line {line} {'é' if line % 7 == 0 else 'e'}\n" for line in range(2000))


@in_a_script
def test_ranks_that_exit_with_0_at_the_signal_are_no_success(launch):
    site = launch.site
    job = submit(launch, "signal=TERM@10m", 0.5, 0)
    after = int(site.output(f"sbatch --parsable --dependency=afterok:{site.job_id()} --wrap true"))

    job.killed()
    assert is_whole(site) and (site.work_dir / "handler_started").exists()
    wait_for("the dependency to fail", lambda: field_of(site, after, "Reason") == "DependencyNeverSatisfied")


@under_srun()
def test_a_handlers_own_exit_code_stands(launch):
    job = launch.start("save_on_signal", 0.5, 99, watch=f"{TIMEOUT},signal=TERM@10m")

    job.killed()
    assert job.wait() == 99 and is_whole(launch.site)


@under_srun()
def test_a_checkpoint_may_outlast_the_grace(launch):
    job = launch.start("save_on_signal", SEVERAL_TIMEOUTS, 0, watch=f"{TIMEOUT},signal=USR2@{TIMEOUT}")

    job.killed()
    assert is_whole(launch.site) and "is not killed for now. Rank" in job.message


@in_a_script
@pytest.mark.parametrize("handler, grace", [("ignore", "10m"), ("", 2 * TIMEOUT)], ids=["finishes", "goes_on"])
def test_a_step_that_recovers_in_the_grace_is_left_alone(launch, handler, grace):
    site = launch.site
    job = submit(launch, f"action=requeue,signal=USR2@{grace}", 0, handler, options=["--requeue"])
    job.wait_while_running("the signal", lambda: "Sending SIGUSR2" in job.message)
    (site.work_dir / "go").touch()
    if not handler:
        job.wait_while_running("the withdrawal", lambda: f"{PASSED}, so it is not killed" in job.message)
    (site.work_dir / "stop").touch()

    assert job.wait() == 0 and "finished with 2 ranks" in job.stdout and "not killed" in job.message
    record = site.record()
    assert (*record.outcome, record["job_action"]) == ("degraded", "warned", "none")


@pytest.mark.own_cluster
@pytest.mark.parametrize("recovers", [True, False], ids=["recovers", "stays"])
def test_a_verdict_is_confirmed_after_an_outage_of_slurmctld(launch, recovers):
    site = launch.site
    job = submit(launch, "action=fail", 0)
    job.wait_for_start()
    job_id = site.job_id()
    site.cluster.on("head", "pkill -STOP --exact slurmctld")
    job.wait_while_running("the wait", lambda: "Only slurmctld can end the job" in job.message)
    if recovers:
        (site.work_dir / "go").touch()
    site.cluster.on("head", "pkill -CONT --exact slurmctld")
    if recovers:
        job.wait_while_running("the withdrawal", lambda: PASSED in job.message)
        (site.work_dir / "stop").touch()

    wait_for_state(site, job_id, "COMPLETED" if recovers else "FAILED")
    assert site.record()["job_action"] == ("none" if recovers else "failed")


@pytest.mark.own_cluster("KillWait=30")
@choices(mpi=(MPICH5,), nodes=(3,))
def test_a_cancelled_step_gets_all_of_killwait_and_has_no_suspect(launch):
    job = launch.start("slow_over_term", SEVERAL_TIMEOUTS)
    job.wait_for_start()
    record = job.cancelled()

    assert job.stdout.count("cleaned up") == 2 and job.messages == []
    assert (*record.outcome, record["ended_by"], record.suspects, record.codes()) == (
        "cancelled", "none", "cancel", set(), [])
