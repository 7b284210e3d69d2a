"""What sampling for slow ranks costs a node, and a rank."""
import statistics
import time

from figures import row
from harness import usage
from harness.applications import YIELDING
from harness.launch import Launch
from harness.mpi import OPENMPI4
from harness.standalone import standalone_site


def start(site, ranks, watch):
    (site.work_dir / "stop").unlink(missing_ok=True)
    job = Launch(site, OPENMPI4, "srun", 1, ranks).start("count_detours", watch=watch, environment=YIELDING)
    job.wait_for_start()
    return job


def stop(site, job):
    (site.work_dir / "stop").touch()
    job.wait()
    site.cluster.settle()


def watcher_seconds(site):
    return sum(map(usage.cpu_seconds_of, site.cluster.watcher_pids()))


def measure_all_along(site):
    """The ranks keep communicating, so the node is never examined."""
    job = Launch(site, OPENMPI4, "srun", 1, 128).start("stall_often", 1, watch="slow", environment=YIELDING)
    job.wait_for_start()
    # Its processes are read again after ever longer pauses, the first of a minute or more at 60 s.
    time.sleep(70)
    before = watcher_seconds(site)
    time.sleep(50)
    share = 100 * (watcher_seconds(site) - before) / 50
    row("with slow and 128 ranks, the share of a core", f"{share:.3f}%", "0.03%", share <= 0.03)
    stop(site, job)


def measure_on_demand(site):
    job = start(site, 2, "on")

    def interruptions_while(action):
        """Their number is steadier than their length."""
        first = len(job.stdout.splitlines())
        action()
        seconds = [[int(word) for word in line.split()] for line in job.stdout.splitlines()[first + 1:]]
        return statistics.median(count for count, _ in seconds), statistics.median(us / count for count, us in seconds)

    plain, _ = interruptions_while(lambda: time.sleep(15))
    sampled, each = interruptions_while(lambda: site.output(["pmix-watch", "slow", site.job_id(), "--for=15"]))
    share = (sampled - plain) * each / 1e4
    row("on demand, the share of a running rank's time",
        f"{share:.2f}%: {sampled:.0f} interruptions a second in place of {plain:.0f}, of {each:.0f} µs", "0.1%",
        share < 0.1)
    stop(site, job)


def measure():
    with standalone_site() as site:
        measure_all_along(site)
        measure_on_demand(site)
