"""The settings, as a user or a site gives them, and what each changes."""
import json
import time

import pytest

from harness import SEVERAL_TIMEOUTS, TIMEOUT
from harness.job import text_of
from harness.matrix import choices, under_srun
from harness.record import validator
from harness.waiting import wait_for


@pytest.fixture
def nodes():
    return 2


@pytest.mark.parametrize(
    "client", ["srun {} true", "sbatch {} --wrap=true", "salloc {} true"], ids=["srun", "sbatch", "salloc"],
)
@pytest.mark.parametrize("setting, words", [
    ("timeout=soon", ["timeout", "10m"]),
    ("action=explode", ["action", "kill", "warn"]),
    ("tiemout=5", ["tiemout", "timeout"]),
    ("report_dir=/tmp", ["report_dir"]),
], ids=["duration", "action", "unknown", "site_only"])
def test_a_bad_setting_stops_the_submission(site, client, setting, words):
    submissions = "sdiag | grep 'Jobs submitted'"
    before = site.cluster.on("head", submissions)
    job = site.start(client.format(f"--pmix-watch={setting}"))

    assert job.wait() != 0
    for word in words:
        assert word in job.message
    assert site.cluster.on("head", submissions) == before


def test_a_bad_variable_stops_the_submission(site):
    job = site.start("srun echo ran", {"SLURM_PMIX_WATCH": "idle=soon"})

    assert job.wait() != 0
    assert "idle" in job.message and job.stdout == ""


def test_help_lists_the_settings(site):
    job = site.start("srun --pmix-watch=help true")
    job.wait()

    for setting in "timeout", "idle", "busy", "action", "signal", "off":
        assert setting in job.stdout + job.stderr


def test_a_bad_site_setting_fails_no_job_and_turns_killing_off(launch):
    launch.site.configure("default=perhaps")
    job = launch.start("receive_first")

    job.warned()
    time.sleep(TIMEOUT)
    job.cancelled()
    assert "perhaps" in text_of(launch.site.cluster.dir / "log/slurmd.n1")


@pytest.mark.parametrize("site_settings, watch", [
    ("", None), ("default=on", "off"), ("default=on partitions=another", None),
], ids=["nobody_asks", "user_opts_out", "other_partition"])
def test_an_unwatched_step_is_left_alone(launch, site_settings, watch):
    launch.site.configure(site_settings)
    job = launch.start("loop_until_file", watch=watch)
    job.wait_for_start()

    assert launch.site.cluster.watcher_pids() == []
    (launch.site.work_dir / "stop").touch()
    assert job.wait() == 0 and job.messages == []
    assert launch.site.records(0) == []


@pytest.mark.parametrize("site_settings, variable, watch", [
    ("timeout=1h", f"timeout={TIMEOUT}", None), ("timeout=1h", "timeout=1h", f" 0:0{TIMEOUT} ,"),
], ids=["variable_beats_site", "option_beats_variable"])
def test_the_nearest_setting_wins(launch, site_settings, variable, watch):
    launch.site.configure(site_settings)
    launch.start("receive_first", watch=watch, environment={"SLURM_PMIX_WATCH": variable}).killed()


@under_srun()
def test_a_site_that_watches_by_default_kills_a_deadlock(launch):
    launch.site.configure(f"default=on partitions=another,main timeout={TIMEOUT}")
    record = launch.start("receive_first", watch=None).killed()

    assert record.stall == ("deadlock", "run")


@under_srun()
def test_a_site_that_watches_by_default_only_warns_of_an_idle_rank(launch):
    launch.site.configure(f"default=on timeout={TIMEOUT}")
    job = launch.start("absent_rank", watch=None)

    launch.check_blame(job.warned(), "rank_absent")
    time.sleep(SEVERAL_TIMEOUTS - TIMEOUT)
    assert job.cancelled().stall == ("idle", "run")
    assert len(job.warnings) == 1


@under_srun()
def test_action_warn_leaves_out_only_the_kill(launch):
    job = launch.start("absent_rank", watch=f"{TIMEOUT},action=warn")

    launch.check_blame(job.warned(), "rank_absent")
    time.sleep(TIMEOUT)
    record = job.cancelled()
    assert len(job.warnings) == 1 and "wait_for_licence" in job.message
    assert record.outcome == ("cancelled", "warned")
    assert record.stall == ("idle", "run")


@under_srun()
def test_a_signal_comes_before_the_kill(launch):
    job = launch.start("catch_signal", watch=f"{TIMEOUT},signal=USR1@1")
    record = job.killed()

    assert job.stdout.count("checkpoint written") == 1
    launch.check_blame(record, "rank_absent")


@choices()
def test_on_stall_gets_the_record_once_and_runs_as_nobody(launch):
    site = launch.site
    inbox = site.dir / "inbox"
    inbox.mkdir()
    inbox.chmod(0o1777)
    site.script("notify", f"cd {inbox}; cat >>record; env >environment; id --user --name >>user")
    site.configure(f"on_stall={site.work_dir}/notify")
    record = launch.start("absent_rank", environment={"SECRET": "of the job"}).killed()

    assert wait_for("on_stall to run", lambda: text_of(inbox / "user")) == "nobody\n"
    received = json.loads(text_of(inbox / "record"))
    validator().validate(received)
    assert (received["job_id"], received["suspects"]) == (record["job_id"], record["suspects"])
    assert "SECRET" not in text_of(inbox / "environment")
