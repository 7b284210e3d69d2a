"""The record's place is broken or taken, and the kill is on time."""
import os

import pytest

from harness import TIMEOUT, faults

pytestmark = pytest.mark.own_cluster


@pytest.fixture
def nodes():
    return 2


def check_kept_on_the_node(launch, cause):
    job = launch.start("absent_rank")

    assert job.wait() != 0 and len(job.kills) == 1
    record = launch.site.record()
    path = f"/var/spool/pmix-watch/alice/{record['job_id']}.0.json"
    assert str(record.path).endswith(path) and record.outcome == ("stalled", "killed")
    assert f"on n1: pmix-watch show {record['job_id']}.0" in job.message and cause in job.message
    return path


@pytest.mark.parametrize("spoil, cause", [
    ("rmdir {0}", "No such file"),
    ("mount -t tmpfs -o size=64k tmpfs {0}; fallocate --length 64k {0}/ballast", "No space left"),
    ("mount -t tmpfs -o ro tmpfs {0}", "Read-only"),
    ("bindfs {0} {0}; kill -STOP $(pgrep --exact bindfs)", "does not answer"),
], ids=["missing", "full", "read_only", "hung"])
def test_report_dir_is_of_no_use(launch, spoil, cause):
    launch.site.cluster.on("n1", spoil.format(launch.site.report_dir))

    check_kept_on_the_node(launch, cause)


def test_a_user_can_read_their_spool_and_cannot_write_there_and_it_expires(launch):
    site = launch.site
    spool = "/var/spool/pmix-watch/alice"
    # As the first release left it.
    site.cluster.on("n1", f"rmdir {site.report_dir}; mkdir -p {spool}; touch -d '15 days ago' {spool}/old"
                          f"; touch {spool}/recent; chown -R alice {spool}; chmod 700 {spool}")
    path = check_kept_on_the_node(launch, "No such file")

    def can(user, command):
        return "yes" in site.cluster.on("n1", f"runuser -u {user} -- sh -c '{command} && echo yes'", check=False)

    assert can("alice", f"ls {spool} && cat {path}") and not can("bob", f"cat {path}")
    assert not any(can("alice", command) for command in [f"touch {spool}/new", f"touch {path}", f"chmod 777 {spool}"])
    assert site.cluster.on("n1", f"ls {spool}").split() == [os.path.basename(path), "recent"]


def test_the_spools_copy_goes_once_the_proper_place_is_back(launch):
    site = launch.site
    site.cluster.on("n1", f"mount -t tmpfs -o ro tmpfs {site.report_dir}")
    job = launch.start("absent_rank", watch=f"{TIMEOUT},action=warn")
    job.wait_while_running("a warning", lambda: "own disk" in job.message)
    site.cluster.on("n1", f"umount {site.report_dir}")

    assert job.cancelled().path.parent == site.report_dir / "alice"


def test_root_is_squashed(launch):
    site = launch.site
    site.report_dir.chmod(0o1777)
    faults.shut_out_all_but(site, "n1", "alice", site.report_dir)
    assert "denied" in site.cluster.on("n1", f"ls {site.report_dir} 2>&1", check=False)
    record = launch.start("absent_rank").killed()

    assert record.path.parent == site.report_dir / "alice"


@pytest.mark.parametrize("place, folder", [(0o755, 0o700), (0o2755, 0o2750)], ids=["private", "with_staff"])
def test_another_monitor_has_made_the_users_folder_and_not_yet_handed_it_over(launch, place, folder):
    """The tasks of a user's first array meet this, and so does every step after a crash at that moment."""
    site = launch.site
    site.report_dir.chmod(place)
    (site.report_dir / "alice").mkdir()
    (site.report_dir / "alice").chmod(folder)

    assert launch.start("hello").healthy().path.parent == site.report_dir / "alice"


@pytest.mark.parametrize("prepare", ["mkdir --mode=700 {0}; touch {0}/.secret", "mkdir --mode=755 {0}"],
                         ids=["in_use", "made_by_hand"])
def test_no_other_folder_of_roots_is_handed_over(launch, prepare):
    folder = launch.site.report_dir / "alice"
    launch.site.cluster.on("n1", prepare.format(folder))

    check_kept_on_the_node(launch, "not a private folder")
    assert folder.stat().st_uid == 0


def test_another_monitor_has_made_the_socket_folder_and_not_yet_opened_it(launch):
    launch.site.cluster.on("n1", "mkdir --mode=700 /run/pmix-watch")

    assert launch.start("absent_rank").killed()["missing_nodes"] == ""
    assert launch.site.cluster.on("n1", "stat --format=%a /run/pmix-watch").strip() == "711"


@pytest.mark.parametrize("plant", ["ln -s {victim}", "mkfifo", "mkdir"], ids=["link", "fifo", "folder"])
def test_the_records_name_is_taken(launch, plant):
    site = launch.site
    site.configure(report_dir=False)
    victim = site.dir / "victim"
    victim.write_text("root's own")
    site.output(f"{plant.format(victim=victim)} pmix-watch-1.0.json")

    check_kept_on_the_node(launch, "the name is taken")
    assert victim.read_text() == "root's own"


@pytest.mark.parametrize("prepare", ["mkdir --mode=777 {0}/alice", "ln -s {1} {0}/alice"], ids=["folder", "link"])
def test_another_user_prepares_the_owners_folder(launch, prepare):
    site = launch.site
    site.report_dir.chmod(0o1777)
    elsewhere = site.dir / "elsewhere"
    elsewhere.mkdir()
    elsewhere.chmod(0o777)
    site.output(prepare.format(site.report_dir, elsewhere), user="bob")

    check_kept_on_the_node(launch, "not a private folder")
    assert os.listdir(site.report_dir / "alice") == []
