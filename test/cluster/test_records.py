"""Where a record goes, who may read it, and `pmix-watch show`."""
import pytest

from harness.matrix import choices


@pytest.fixture
def nodes():
    return 2


@pytest.mark.parametrize("mode", [0o755, 0o1777], ids=["closed_directory", "sticky_directory"])
def test_only_the_owner_reads_a_record(launch, mode):
    site = launch.site
    site.report_dir.chmod(mode)
    record = launch.start("hello").healthy()

    assert record.path == site.report_dir / f"alice/{record['job_id']}.0.json"
    assert site.start(["cat", record.path]).wait() == 0
    assert site.start(["cat", record.path], user="bob").wait() != 0
    assert site.start(["touch", record.path.with_name("1.1.json")], user="bob").wait() != 0


def test_without_report_dir_the_record_is_in_the_working_directory(launch):
    site = launch.site
    site.configure(report_dir=False)
    record = launch.start("hello").healthy()

    assert record.path == site.work_dir / f"pmix-watch-{record['job_id']}.0.json"
    shown = site.start(f"pmix-watch show {record['job_id']}.0")
    assert shown.wait() == 0 and "healthy" in shown.stdout


def test_a_healthy_step_that_did_not_ask_leaves_no_file_in_the_working_directory(launch):
    launch.site.configure("default=on", report_dir=False)
    job = launch.start("hello", watch=None)

    assert job.wait() == 0 and job.messages == []
    assert launch.site.records(0) == []


def test_show_tells_who_held_the_step_up(launch):
    record = launch.start("absent_rank").killed()

    for step in f"{record['job_id']}", f"{record['job_id']}.0":
        shown = launch.site.start(f"pmix-watch show {step}")
        assert shown.wait() == 0
        for words in "stalled", "n2", "wait_for_licence", "MPI_Allreduce", "rank_absent":
            assert words in shown.stdout


def test_show_says_when_there_is_no_record(site):
    shown = site.start("pmix-watch show 987654")

    assert shown.wait() != 0
    assert "987654" in shown.message


@choices()
def test_a_step_that_is_cancelled_from_outside_blames_nobody(launch):
    job = launch.start("loop_until_file")
    job.wait_for_start()
    record = job.cancelled()

    assert record.outcome == ("cancelled", "none")
    assert record.codes() == [] and job.messages == []
