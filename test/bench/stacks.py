"""All stacks of 128 hung ranks on a node, from a monitor that has not looked at any yet, against the usual tools."""
import statistics
import time

from figures import row, with_spread
from harness import usage
from harness.launch import Launch
from harness.mpi import OPENMPI4
from harness.programs import pmix_flags
from harness.standalone import standalone_site

RANKS = 128
ROUNDS = 3
# Each tool takes as long on one rank as on the next, so it gets a sample.
SAMPLE = 16
TOOLS = {"eu-stack -s": "eu-stack -s -p", "gdb -batch -ex bt": "gdb -nx -batch -ex bt -p"}


def seconds_on(cluster, host, command):
    start, *_, end = cluster.on(host, f"echo $EPOCHREALTIME; {command}; echo $EPOCHREALTIME").split()
    return float(end) - float(start)


def measure():
    ours, peaks, theirs = [], [], {name: [] for name in TOOLS}
    with standalone_site(1) as site:
        cluster, launch = site.cluster, Launch(site, OPENMPI4, "srun", 1, RANKS)
        for _ in range(ROUNDS):
            job = launch.run(launch.program("pmix_skip_fence", pmix_flags()), 37, watch="1h")
            job.wait_while_running("the fence", lambda: job.stdout.count("waiting") == RANKS - 1)
            time.sleep(1)
            status = f"{cluster.prefix}/bin/pmix-watch status {site.job_id()}"
            ours.append(seconds_on(cluster, "head", f"{status} | grep 'rank 37 .*pmix_skip_fence.c:'"))
            peaks.append(sum(map(usage.peak_kib_of, cluster.watcher_pids())) / 1024)
            for name, tool in TOOLS.items():
                each = f"""for pid in $(pgrep --exact pmix_skip_fence | head -{SAMPLE}); do
                    {tool} $pid 2>&1 | grep --count main; done"""
                theirs[name].append(seconds_on(cluster, "n1", each) * RANKS / SAMPLE)
            cluster.settle()
    for name, seconds in theirs.items():
        row(f"{name} on each rank", f"{with_spread(seconds, 1)} s")
    gain = min(map(statistics.median, theirs.values())) / statistics.median(ours)
    row("pmix-watch status", f"{with_spread(ours, 2)} s, {gain:.0f} times faster, {max(peaks):.0f} MiB at the peak",
        "10 times, 200 MiB", gain >= 10 and max(peaks) < 200)
