"""A site that watches every job: the silent trial, policies, warnings and the help desk."""
import json
import re

import pytest

from harness import TIMEOUT
from harness.cluster import ACCOUNTING
from harness.job import PASSED
from harness.waiting import wait_for


@pytest.fixture
def nodes():
    return 2


def stall_until(launch, job, count):
    """Stops stall_often.c once its record has that many stalls."""
    job.wait_while_running(f"{count} stalls", lambda: launch.site.record(final=False)["past_stall_count"] >= count)
    (launch.site.work_dir / "stop").touch()
    return job.completed()


def test_a_trial_is_silent_and_says_what_limits_would_have_done(launch):
    site = launch.site
    site.configure("default=on action=record timeout=1 idle=2")
    job = launch.start("stall_often", 4, watch=None)
    record = stall_until(launch, job, 1)
    stall = record["past_stalls"][0]

    assert job.messages == [] and record["settings"]["action"] == "record"
    assert (stall["cause"], stall["suspects"]["ranks"], stall["limit_reached"]) == ("rank_absent", "1", True)
    assert record["longest_passed"]["idle"] >= stall["seconds"] > 2
    assert record["started_at"] < stall["started_at"] < record["ended_at"]
    assert re.search(r"\n +\d{4}-\d\d-\d\dT[\d:]+: no progress .* rank 1 on n2, in sleep_for\(\) at support.c:\d+\n",
                     site.output(f"pmix-watch show {record['job_id']}"))
    assert site.output("pmix-watch list -l -nP -o LongestKind,LongestCause,LongestSuspects") == "idle|rank_absent|1\n"
    assert re.search(r"went on by themselves +1\n", site.output("pmix-watch summary --try idle=2"))
    assert re.search(r"would have been killed +0\n", site.output("pmix-watch summary --try"))


def test_a_repeat_is_only_recorded_and_a_stall_that_passes_says_so(launch):
    launch.site.configure("help_url=https://hpc.example/hangs?from=watch")
    job = launch.start("stall_often", 4, watch="1,idle=never,busy=never")
    stall_until(launch, job, 3)

    assert len(job.warnings) == job.message.count(f"{PASSED}, after") == 1
    assert job.message.count("pmix-watch: Help: https://hpc.example/hangs?from=watch") == job.message.count("Details:")


@pytest.mark.own_cluster("PartitionName=gpu Nodes=n[1-2]")
def test_a_policy_goes_by_what_slurm_says_and_lies_below_the_option(site):
    site.set_policy(
        "\ufeff# GPUs\r\n Partition = GPU\tdefault=on  Timeout = 30m # dear\r\n\r\nUSER=bob,Alice idle=2h\r\n")
    site.output("srun -p main true")
    site.output("srun -p gpu true")
    site.output("srun -p gpu --pmix-watch=idle=3h true")
    site.output("salloc -p main env SLURM_JOB_PARTITION=gpu srun --pmix-watch true")
    limits = [(each["settings"]["timeout"], each["settings"]["idle"]) for each in site.records(3)]

    assert limits == [("30m", "2h"), ("30m", "3h"), ("10m", "2h")]


def test_a_bad_policy_line_is_named_and_turns_killing_off(launch):
    launch.site.set_policy("user=alice idle=1h\nqos=long timeot=5m\n")
    job = launch.start("absent_rank", watch=f"{TIMEOUT},idle={TIMEOUT}")

    assert "policy line 2" in json.dumps(job.warned().finding("bad_site_setting"))
    job.cancelled()


def test_keep_trouble_leaves_no_record_of_a_healthy_step_that_did_not_ask(site):
    site.configure("default=on keep=trouble")
    site.output("srun hostname")
    site.output("srun --pmix-watch hostname")
    assert site.start("srun false").wait() != 0

    assert sorted((each["verdict"], each["settings"]["asked_by"]) for each in site.records(2)) == [
        ("failed", "site"), ("healthy", "user")]


def test_the_mail_hook_tells_the_owner(launch):
    site = launch.site
    mailbox = site.dir / "mailbox"
    mailbox.touch()
    mailbox.chmod(0o666)
    sendmail = site.work_dir / site.script("sendmail", f'echo "$* $(cat)" >>{mailbox}')
    hook = site.script("hook", f"SENDMAIL={sendmail} exec {site.cluster.prefix}/share/pmix-watch/mail-owner")
    site.configure(f"on_stall={site.work_dir / hook}")
    record = launch.start("absent_rank", watch=f"1,idle={2 * TIMEOUT}").killed()
    mail = wait_for("the mail", mailbox.read_text)

    assert mail.startswith(f"-i -- alice To: alice\nSubject: Slurm step {record['job_id']}.0 stalled and was killed\n")
    assert mail.count("Subject:") == 1 and record.leading["summary"] in mail


def test_status_covers_all_jobs(launch):
    site = launch.site
    job = launch.start("absent_rank", watch="10m")
    job.wait_for_start()
    job_id = site.job_id()

    assert re.search(rf"^{job_id}\.0 +alice +\S+ +2 +running", site.output("pmix-watch status -a"), re.MULTILINE)
    assert site.start("pmix-watch status -a", user="bob").wait() == 1
    job.cancelled()


@pytest.mark.own_cluster(ACCOUNTING)
def test_status_answers_an_operator(launch):
    site = launch.site
    job = launch.start("absent_rank", watch="10m")
    job.wait_for_start()
    command = f"pmix-watch status {site.job_id()}"
    assert site.start(command, user="bob").wait() == 1

    site.cluster.on("head", "sacctmgr -i add account help; sacctmgr -i add user bob account=help adminlevel=operator")
    wait_for("an answer", lambda: "wait_for_licence" in site.start(command, user="bob").output())
    assert "alice" in site.output("pmix-watch status -a", user="bob")
    job.cancelled()
