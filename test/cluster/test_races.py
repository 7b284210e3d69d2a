"""action=fail and action=requeue race against a recovery, scancel, preemption and an outage of slurmctld."""
import itertools
import random
import time

import pytest

from harness import TIMEOUT
from harness.job import text_of
from harness.jobs import field_of, is_whole
from harness.waiting import wait_for

PREEMPTION = (
    "PreemptType=preempt/partition_prio", "PreemptMode=REQUEUE", "PartitionName=urgent Nodes=ALL PriorityTier=9",
)
RIVALS = ("recovery", "scancel", "preemption", "outage")


@pytest.fixture
def nodes():
    return 2


def interfere(site, rival, job_id, dice):
    if rival == "recovery":
        (site.work_dir / "stop").touch()
        (site.work_dir / "go").touch()
    elif rival == "scancel":
        site.cluster.on("head", f"scancel --quiet {job_id}")
    elif rival == "preemption":
        site.output("sbatch --partition=urgent --exclusive --nodelist=n[1-2] --nodes=2 --output=/dev/null --wrap=true")
    else:
        site.cluster.on("head", f"pkill -STOP -x slurmctld; sleep {dice.uniform(0.5, 7)}; pkill -CONT -x slurmctld")


def race(launch, action, rival, dice):
    site = launch.site
    for name in "go", "stop":
        (site.work_dir / name).unlink(missing_ok=True)
    (site.dir / "events").write_text("")
    signal = dice.choice(["", ",signal=WINCH@1"])
    job = site.sbatch([*launch.options(f"{TIMEOUT},action={action}{signal}"), "--requeue"],
                      launch.line(launch.program("save_on_signal"), launch.culprit, 0.5))
    job_id = site.job_id()
    job.wait_for_start()
    # From just before the verdict until the job has ended.
    if dice.random() < 0.3:
        time.sleep(TIMEOUT + dice.uniform(0, 0.5))
    else:
        wait_for("the verdict", lambda: job.kills)
        time.sleep(dice.uniform(0, 0.6) + bool(signal) * dice.uniform(0.6, 1))
    interfere(site, rival, job_id, dice)
    wait_for("the run to end", lambda: field_of(site, job_id, "JobState") not in ("RUNNING", "COMPLETING"))
    [record] = [each for each in site.any_records() if each["job_id"] == job_id]

    state, restarts = field_of(site, job_id, "JobState"), field_of(site, job_id, "Restarts")
    taken = record["job_action"]
    assert is_whole(site)
    assert state != "PENDING" or field_of(site, job_id, "Priority") != "0", "the job is held"
    assert (state == "FAILED") == (taken == "failed")
    assert (state == "COMPLETED") == ("finished with" in job.stdout and taken == "none")
    assert (restarts == "1") == (taken == "requeued") or (rival, restarts) == ("preemption", "1")
    if taken == "none":
        assert rival != "outage"
    else:
        assert f", job {taken}" in site.cluster.on("head", f"scontrol show job {job_id}")
        wait_for("the hook", lambda: action in text_of(site.dir / "events"))
    assert taken != "none" or not {"fail", "requeue"} & set(text_of(site.dir / "events").split())
    site.cluster.settle()


@pytest.mark.own_cluster(*PREEMPTION, "KillWait=5")
@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.only_in_full) for seed in range(2, 9))])
def test_nothing_is_torn_or_held_and_the_record_agrees_with_slurm(launch, seed):
    site = launch.site
    (site.dir / "events").touch()
    (site.dir / "events").chmod(0o666)
    hook = site.script("hook", f"echo $PMIX_WATCH_EVENT >>{site.dir}/events")
    site.configure(f"comment=admin on_stall={site.work_dir / hook}")
    for action, rival in itertools.product(["fail", "requeue"], RIVALS):
        print(action, "against", rival)
        race(launch, action, rival, random.Random(f"{seed} {action} {rival}"))
