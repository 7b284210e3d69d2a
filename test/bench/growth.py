"""What a node's monitors use on a hung job of the usual size, and on one with ten times as much of something."""
import time

from figures import row
from harness import usage
from harness.applications import YIELDING
from harness.crowds import leave_sockets, start_crowd
from harness.launch import Launch
from harness.mpi import NO_MPI, OPENMPI4
from harness.programs import pmix_flags
from harness.standalone import standalone_site

WATCH = "20,busy=20"
RANKS = 4
LONGEST_RUN = 300
USUAL = {"threads": 500, "tickers": 64, "children": 100, "libraries": 500, "sockets": 1000}


def hang_crowd(kinds, count, ranks=RANKS):
    """Returns what was used, whether that is within the totals, and the records."""
    with standalone_site() as site, usage.Peak(site.cluster) as peak:
        job = start_crowd(Launch(site, OPENMPI4, "srun", 1, ranks), kinds, count, watch=WATCH, environment=YIELDING)
        (site.work_dir / "hang").touch()
        job.wait_while_running("a message", lambda: job.messages)
        if not job.kills:
            time.sleep(20)
        # A cancel between the message and the kill would withdraw the verdict.
        if job.kills:
            job.wait(LONGEST_RUN)
        site.cluster.settle()
        return peak, peak.is_within_totals(ranks), site.any_records()


def fence_skipper(site):
    return site.program(NO_MPI, "pmix_skip_fence", pmix_flags()) + " 1"


def hang_launches(count):
    with standalone_site() as site, usage.Peak(site.cluster) as peak:
        mpirun = f"{OPENMPI4.mpirun} -n 2 {fence_skipper(site)}"
        script = f"for n in $(seq {count}); do mkdir /tmp/$n; TMPDIR=/tmp/$n {mpirun} & done; wait"
        job = site.sbatch(f"-N1 -n2 --pmix-watch={WATCH}", script, OPENMPI4.environment)
        job.wait(LONGEST_RUN)
        return peak, peak.is_within_totals(2 * count), site.records(count) if len(job.kills) == count else []


def hang_steps(count):
    with standalone_site() as site, usage.Peak(site.cluster) as peak:
        srun = f"srun --overlap --mpi=pmix -n2 --pmix-watch={WATCH} {fence_skipper(site)}"
        job = site.sbatch("-N1 -n2", f"for _ in $(seq {count}); do {srun} & done; wait")
        job.wait(LONGEST_RUN)
        is_tidy = len(job.kills) == count and "does not answer" not in job.stderr
        return peak, 0 < peak.mib < count * 66, site.records(count) if is_tidy else []


def compare(what, usual, large):
    (small, small_fits, small_records), (peak, fits, records) = usual, large
    are_killed = all(each and {record["action"] for record in each} == {"killed"} for each in (small_records, records))
    ratio = peak.cpu_seconds / small.cpu_seconds
    row(what, f"{small}; then {peak}: {ratio:.1f} times the CPU{'' if are_killed else '; NOT KILLED'}",
        "the totals, a kill and 11 times", small_fits and fits and are_killed and ratio <= 11)


def measure_multiplied():
    for kinds, count, ranks in ("tickers", 640, 8), ("threads,children,libraries,sockets", 900, RANKS):
        peak, fits, [record] = hang_crowd(kinds, count, ranks)
        row(f"{ranks} ranks with {count} {kinds}", f"{peak}; {record['action']}", "the totals", fits)


def sleepers_kib(site):
    """Of each of 40 steps without MPI."""
    job = site.sbatch("-N1 -n1", "for _ in $(seq 40); do srun --overlap sleep 45 & done; wait")
    time.sleep(35)
    kib = sum(usage.kib_of(pid, "Pss") for pid in site.cluster.watcher_pids()) / len(usage.monitors_of(site.cluster))
    job.wait(LONGEST_RUN)
    return kib


def measure_busy_node():
    with standalone_site() as site:
        site.configure("default=on")
        quiet = sleepers_kib(site)
        leave_sockets(site, "n1", 100_000)
        busy = sleepers_kib(site)
        row("a step without MPI, on a quiet node and beside 100,000 sockets", f"{quiet:.0f} KiB and {busy:.0f} KiB",
            "614 KiB", max(quiet, busy) < 614)
        leave_sockets(site, "n1", 300_000)
        with usage.Peak(site.cluster) as peak:
            job = Launch(site, OPENMPI4, "srun", 1, 2).start("work_apart", 30, "sleep", watch=5)
            job.wait(LONGEST_RUN)
        row("a healthy step that sleeps beside 300,000 sockets", f"{peak}; {len(job.kills)} kills",
            "the totals, and no kill", job.wait() == 0 and peak.is_within_totals(2))


def measure():
    for kinds, count in USUAL.items():
        compare(f"{count} {kinds} a rank", hang_crowd(kinds, count), hang_crowd(kinds, 10 * count))
    compare("4 launches in a script", hang_launches(4), hang_launches(40))
    compare("10 steps on a node", hang_steps(10), hang_steps(100))
    measure_multiplied()
    measure_busy_node()
