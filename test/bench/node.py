"""What a monitor does to healthy steps at the default timeout, counted with strace, and what it uses itself."""
import re
import signal
import subprocess
import time

from figures import row
from harness import usage
from harness.applications import YIELDING
from harness.launch import Launch
from harness.mpi import OPENMPI4
from harness.standalone import standalone_site

# The first probe comes after 20 s, and the worker that placed it leaves within another minute.
SETTLING_SECONDS = 90
SECONDS = 60
# The thread is interrupted when a tripwire is armed, when it fires, and when it is removed.
INTERRUPTIONS_PER_WIRE = 3


def start(site, nodes, per_node, *command):
    """Returns the job and its monitors."""
    others = set(usage.monitors_of(site.cluster))
    job = Launch(site, OPENMPI4, "srun", nodes, per_node).run(*command, watch="on", environment=YIELDING)
    job.wait_while_running("output", lambda: job.stdout)
    return job, sorted(set(usage.monitors_of(site.cluster)) - others)


class Trace:
    def __init__(self, site, monitor):
        self._path = site.dir / f"strace.{monitor}"
        self._strace = subprocess.Popen(["strace", "-qq", "-f", "-o", self._path, "-p", monitor])

    def calls(self, wait_for_exit=False):
        if not wait_for_exit:
            self._strace.send_signal(signal.SIGINT)
        self._strace.wait()
        return self._path.read_text()


def messages_in(calls):
    return len(re.findall(r"connect\(.*AF_INET", calls))


def count_interruptions(what, traces):
    calls = [trace.calls() for trace in traces]
    most = max(INTERRUPTIONS_PER_WIRE * each.count("perf_event_open(") for each in calls) * 60 / SECONDS
    # Signal 0 only asks whether a process is there.
    stops = sum(len(re.findall(r"\b(ptrace|t?g?kill|pidfd_send_signal)\((?!\d+, 0\b)", each)) for each in calls)
    row(what, f"{stops} stops, {most:.0f} interruptions a minute on a node", "0 and 10", stops == 0 and most <= 10)
    messages = sum(map(messages_in, calls))
    row("  its messages and calls to slurmctld", messages, "none", messages == 0)


def measure():
    with standalone_site() as site:
        paced = site.program(OPENMPI4, "stall_often")
        many, [of_many] = start(site, 1, 128, paced, 0, 1)
        _, [of_one] = start(site, 1, 1, site.program(OPENMPI4, "sleep_loop"), 0, 600, 1)
        tight, of_tight = start(site, 1, 2, site.program(OPENMPI4, "loop_until_file"))
        lammps, of_lammps = start(site, 2, 1, "stdbuf", "-oL", "lmp", "-in", site.program(OPENMPI4, "melt.lammps"),
                                  "-var", "seconds", SETTLING_SECONDS + SECONDS + 10)
        time.sleep(SETTLING_SECONDS)

        traces = [[Trace(site, monitor) for monitor in monitors] for monitors in (of_tight, of_lammps)]
        before = [usage.cpu_seconds_of(monitor) for monitor in (of_one, of_many)]
        time.sleep(SECONDS)
        shares = [100 * (usage.cpu_seconds_of(pid) - then) / SECONDS for pid, then in zip((of_one, of_many), before)]
        count_interruptions("two-rank allreduce", traces[0])
        count_interruptions("LAMMPS on two nodes", traces[1])
        row("a monitor's share of a core, 1 rank and 128", f"{shares[0]:.4f}% and {shares[1]:.4f}%", "0.01%",
            max(shares) < 0.01)

        endings = [Trace(site, monitor) for monitor in of_lammps]
        lammps.wait()
        sent = [messages_in(trace.calls(wait_for_exit=True)) for trace in endings]
        row("messages from each of two nodes at the end", sent, "at most 1", max(sent) <= 1)

        # On a real node no other monitor shares the libraries, so the last one left gives the fair figure.
        extra = usage.kib_of(of_many, "Anonymous") - usage.kib_of(of_one, "Anonymous")
        (site.work_dir / "stop").touch()
        assert many.wait() == tight.wait() == 0
        time.sleep(2)
        alone = sum(usage.kib_of(pid, "Pss") for pid in site.cluster.watcher_pids())
        row("a monitor's PSS with its worker, 1 rank and 128", f"{alone} KiB and {alone + extra} KiB", "4096 KiB",
            alone + extra < 4096)
