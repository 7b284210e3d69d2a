"""The watcher is dead, absent or blind on some node. The job is unharmed, and doubt never kills."""
import os
import re
import select
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

from harness import DEADLINE, TIMEOUT, faults
from harness.matrix import choices
from harness.mpi import NO_MPI, OPENMPI4, OPENMPI5

UNTIL_STOP = "until [ -e stop ]; do sleep 0.2; done"

on_the_lead_or_another_node = pytest.mark.parametrize("node", ["n1", "n3"], ids=["lead", "other"])


@pytest.fixture
def nodes():
    return 3


def check_unharmed(launch, job):
    """Returns the record."""
    assert job.wait() == 0 and not job.kills
    assert job.stdout == f"started\nfinished with {len(launch.ranks)} ranks\n"
    return launch.site.record()


def check_doubted(job, words):
    job.wait_while_running("the doubt", lambda: "In doubt" in job.message and words in job.message)
    time.sleep(TIMEOUT)
    record = job.cancelled()
    assert record["action"] == "warned"
    return record


@pytest.mark.own_cluster
def test_a_monitor_does_not_inherit_its_standing_with_the_oom_killer(site):
    # A container may raise the score, but not lower it as a real node's slurmstepd does.
    site.cluster.on("n1", "echo 300 >/proc/$(pgrep --exact slurmd)/oom_score_adj")
    job = site.start("srun --nodelist=n1 --pmix-watch sh -c 'echo started; exec sleep infinity'")
    job.wait_for_start()
    scores = f"cat /proc/{site.cluster.monitor_on('n1')}/oom_score_adj"

    job.wait_while_running("the score to be reset", lambda: int(site.cluster.on("n1", scores)) == 0)
    job.cancelled()


@on_the_lead_or_another_node
@choices(probes=("landmark", "all"))
@pytest.mark.parametrize("signal", ["KILL", "SEGV", "STOP"])
@pytest.mark.variations
def test_a_monitor_is_struck_with_probes_armed(launch, node, signal, probes):
    site = launch.site
    if probes == "all":
        job = launch.start("run_child", 0, UNTIL_STOP, watch=f"{TIMEOUT},idle=10m,busy=10m")
        job.warned()
    else:
        job = launch.start("loop_until_file")
        job.wait_for_start()
    job.wait_while_running("a probe", lambda: site.cluster.probes_on(node))
    site.cluster.on(node, f"kill -{signal} {site.cluster.monitor_on(node)}")

    assert site.start(f"srun --nodelist={node} true").wait() == 0
    (site.work_dir / "stop").touch()
    record = check_unharmed(launch, job)
    assert record["missing_nodes"] == ("" if signal == "STOP" else node)


@pytest.mark.skipif(Path("/proc/sys/kernel/core_pattern").read_text().startswith(("|", "/", "@")),
                    reason="kernel.core_pattern, which holds for the whole machine, sends core files elsewhere")
@pytest.mark.not_sanitized
@pytest.mark.own_cluster
@pytest.mark.parametrize("keeps_cores", [False, True], ids=["by_default", "core_dir"])
def test_a_crash_is_logged_and_leaves_a_core_only_where_the_site_says(site, keeps_cores):
    cores = site.dir / "cores"
    cores.mkdir()
    site.configure(f"core_dir={cores}" if keeps_cores else "")
    log = faults.listen_to_syslog(site, "n1")
    job = site.start(["srun", "--nodelist=n1", "--pmix-watch", "sh", "-c", f"echo started; {UNTIL_STOP}"])
    job.wait_for_start()
    monitor = site.cluster.monitor_on("n1")
    site.cluster.on("n1", f"prlimit --pid {monitor} --core=$(ulimit -Hc); kill -ABRT {monitor}")
    (site.work_dir / "stop").touch()

    assert job.wait() == 0
    assert re.search(r"crashed of signal 6:.* \+0x\w+", log.recv(4096).decode())
    assert site.records(0) == [] and len(list(cores.iterdir())) == keeps_cores
    assert not list(site.cluster.path_on("n1", "/").glob("core*"))


@pytest.mark.own_cluster
def test_a_monitor_that_cannot_read_slurm_conf_leaves_in_good_order(launch):
    site = launch.site
    log = faults.listen_to_syslog(site, "n1")
    job = launch.start("run_child", 0, UNTIL_STOP, watch=f"{2 * TIMEOUT},idle=10m,busy=10m")
    job.wait_for_start()
    configuration = site.cluster.dir / "slurm.conf"
    site.cluster.on("n1", f"echo Nonsense=1 >/run/broken; mount --bind /run/broken {configuration}")
    assert "libslurm does that if it cannot read slurm.conf" in log.recv(4096).decode()
    site.cluster.on("n1", f"umount {configuration}")
    (site.work_dir / "stop").touch()

    assert check_unharmed(launch, job)["missing_nodes"] == "n1"


def test_a_debugger_attaches_to_a_later_thread_of_a_waiting_rank(launch):
    site = launch.site
    job = launch.start("helper_thread", 3600, "timer", watch=f"{TIMEOUT},idle=10m")
    job.warned()
    tracer = site.start(f"srun --overlap --jobid={site.job_id()} --pmix-watch=off -N1 -n1 -w n2 "
                        f"{site.program(NO_MPI, 'trace_last_thread')} "
                        + site.cluster.on("n2", "pgrep --exact helper_thread"))
    tracer.wait_while_running("the rank to be paused", lambda: "debugger" in site.output(
        f"pmix-watch status {site.job_id()}"))

    assert job.cancelled()["missing_nodes"] == ""


@on_the_lead_or_another_node
def test_a_deadlock_with_a_dead_monitor_is_only_warned_of(launch, node):
    job = launch.start("receive_first", watch=2 * TIMEOUT)
    job.wait_for_start()
    launch.site.cluster.on(node, f"kill -KILL {launch.site.cluster.monitor_on(node)}")

    assert check_doubted(job, f"{node} did not answer")["missing_nodes"] == node


@pytest.mark.own_cluster
@on_the_lead_or_another_node
@pytest.mark.parametrize("missing", ["libexec", "lib"], ids=["monitor", "plugin"])
@pytest.mark.variations
def test_a_node_lacks_a_part(launch, node, missing):
    cluster = launch.site.cluster
    launch.site.configure(kind="optional")
    cluster.on(node, f"mount -t tmpfs tmpfs {cluster.prefix / missing}")
    record = check_unharmed(launch, launch.start("hello"))

    assert (record["verdict"], record["missing_nodes"]) == ("unknown", node)


@pytest.mark.own_cluster
def test_a_node_has_another_version(launch):
    cluster = launch.site.cluster
    version = cluster.on("head", f"{cluster.prefix}/bin/pmix-watch --version").split()[-1].encode()
    other = shutil.copytree(cluster.prefix, launch.site.dir / "other")
    for program in *other.glob("lib/slurm/*"), *other.glob("libexec/*/*"):
        # A compiler may keep the first four bytes in an instruction.
        program.write_bytes(program.read_bytes().replace(version[:4], version[:4].replace(b".", b"-")))
    cluster.on("n3", f"mount --bind {other} {cluster.prefix}")
    job = launch.start("receive_first")
    job.wait_while_running("the doubt", lambda: "n3 did not answer" in job.message)
    time.sleep(TIMEOUT)

    assert job.is_running and not job.kills
    cluster.settle()
    assert {record["action"] for record in launch.site.any_records()} <= {"none", "warned"}


@pytest.mark.own_cluster
def test_a_node_has_no_perf_events(launch):
    faults.preload_on(launch.site, "n2", "refuse_perf")
    record = check_doubted(launch.start("receive_first"), "rank 1 on n2 cannot be read")

    assert record.finding("not_observable")["nodes"] == "n2"


@pytest.mark.own_cluster
def test_no_node_has_perf_events_and_the_job_is_healthy(launch):
    for rank in launch.ranks:
        faults.preload_on(launch.site, launch.node_of(rank), "refuse_perf")
    record = check_unharmed(launch, launch.start("allreduce_loop", 2 * TIMEOUT))

    assert record.finding("not_observable")["nodes"] == "n[1-3]"


@pytest.mark.own_cluster
def test_all_debug_registers_are_taken(launch):
    site = launch.site
    taker = site.work_dir / site.program(NO_MPI, "take_debug_registers")
    held_back = site.script("held_back", f'echo $$ >pid.$SLURM_PROCID; echo held; {UNTIL_STOP}; exec "$@"')
    job = launch.run(held_back, launch.program("receive_first"))
    job.wait_while_running("the tasks to start", lambda: job.stdout.count("held") == len(launch.ranks))
    site.cluster.on("n2", f"{taker} $(cat {site.work_dir}/pid.1)")
    (site.work_dir / "stop").touch()

    check_doubted(job, "no hardware breakpoint can be set")


def test_the_ranks_are_not_dumpable(launch):
    program = launch.program("receive_first")
    (launch.site.work_dir / program).chmod(0o711)

    record = check_doubted(launch.run(program), "not dumpable")
    assert [group["stack"] for group in record["groups"]] == [[]]


@choices()
def test_the_ranks_are_static(launch):
    program = launch.site.program(NO_MPI, "pmi_barrier", ("-static",))
    job = launch.run("--mpi=pmi2", program, launch.culprit, watch=f"{TIMEOUT},idle={TIMEOUT}")

    check_doubted(job, "no shared MPI library")


@pytest.mark.own_cluster
@choices(mpi=(OPENMPI4, OPENMPI5), via=("sbatch",), nodes=(1,), per_node=(2,))
def test_a_kill_that_does_not_take_is_told_and_repeated(launch):
    site = launch.site
    faults.preload_on(site, "n1", "stop_killer")
    site.cluster.on("n1", "touch /run/stop-killer")
    job = launch.start("absent_rank")
    job.wait_while_running("word of the failure", lambda: "has not ended" in job.message)
    record = site.record(final=False)

    assert record.outcome == ("stalled", "warned") and record["findings"][-1]["code"] == "kill_failed"
    assert "the worker did not finish" in job.message and record["message"][0] in job.message
    site.cluster.on("n1", "rm /run/stop-killer")
    assert job.killed()["findings"][-1]["code"] == "kill_failed"


def test_a_worker_closes_what_it_inherits(installed):
    (ours, theirs), (reading, inherited) = socket.socketpair(), os.pipe()
    start = f'exec "$0" 3<&0 99>&{inherited}'
    with subprocess.Popen(["bash", "-c", start, installed / "libexec/pmix-watch/pmix-watch-job-worker"],
                          stdin=theirs, pass_fds=[inherited]) as worker, ours, theirs, open(reading) as pipe:
        os.close(inherited)
        assert select.select([pipe], [], [], DEADLINE)[0] and pipe.read() == ""
        assert worker.poll() is None
