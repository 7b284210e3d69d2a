"""A sleeping rank says what it waits for, and a wait that something outside can end is no deadlock."""
import shlex

import pytest

from harness import TIMEOUT
from harness.matrix import choices, under_srun
from harness.mpi import MPICH5
from harness.waiting import wait_for


@pytest.fixture
def nodes():
    return 2


@under_srun(per_node=(1,))
@pytest.mark.parametrize("how, words", [
    ("input", "reading standard input"),
    ("fifo", "opening forcing.nc"),
    ("socket", "reading from 127.0.0.1:27000"),
    ("poll", "waiting for 127.0.0.1:27000"),
], ids=["input", "fifo", "socket", "poll"])
@pytest.mark.variations
def test_a_stripped_program_says_what_it_waits_for(launch, how, words):
    job = launch.run(launch.program("sleep_on", ("-s",)), launch.culprit, 0, how)
    record = job.killed()

    launch.check_blame(record, "rank_absent")
    assert record.group_of(launch.culprit)["blocked_on"] == words
    assert words in job.message
    assert words in launch.site.output(f"pmix-watch show {record.path}")


@choices(mpi=(MPICH5,))
def test_a_rank_that_waits_for_a_file_lock_inside_mpi_is_only_warned_of(launch):
    site = launch.site
    site.configure(f"default=on timeout={TIMEOUT}")
    holder = "import fcntl, os, time; data = open('data', 'w'); fcntl.lockf(data, fcntl.LOCK_EX); " \
        "print(os.getpid(), flush=True); time.sleep(3600)"
    site.cluster.on("n2", f"""
        cd {site.work_dir}; mkfifo /run/holder
        setpriv --reuid=alice --regid=alice --clear-groups /usr/bin/python3 -c {shlex.quote(holder)} &>/run/holder &
        head -1 /run/holder >holder; rm /run/holder""")
    pid = int((site.work_dir / "holder").read_text())
    try:
        job = launch.start("sleep_on", 0, "lock", watch=None)
        record = job.warned()
        words = f"waiting for a lock on {site.work_dir}/data, held by pid {pid}"
        assert (record["stall"]["kind"], record.leading["code"]) == ("idle", "blocked_outside")
        assert words in job.message
        assert words in site.output(f"pmix-watch status {record['job_id']}")
    finally:
        site.cluster.on("n2", f"kill {pid}")
    job.survived()


@under_srun(per_node=(1,))
def test_a_step_whose_output_is_not_read_is_not_killed(launch):
    site = launch.site
    command = [f"--mpi={launch.mpi.slurm_plugin}", *launch.options(f"{TIMEOUT},busy=10m"), launch.program("sleep_on"),
               "1", "0", "print"]
    reader = "until [ -e go ]; do sleep 0.1; done; grep --count ^0"
    job = site.start(["bash", "-o", "pipefail", "-c", f"srun {shlex.join(command)} | {{ {reader}; }}"])
    # The rank counts as busy for a while after it has filled the pipes.
    wait_for("the cause", lambda: site.record(final=False).leading["code"] == "output_blocked")

    assert site.record(final=False).outcome == ("stalled", "warned")
    (site.work_dir / "go").touch()
    assert job.completed().codes() == []
    assert job.stdout == "200000\n"
