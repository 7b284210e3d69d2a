"""What watching costs a PyTorch training job, and what its monitor holds during a stall."""
import statistics
import time

from figures import row, with_spread
from harness import CONDA, usage
from harness.mpi import NO_MPI
from harness.standalone import standalone_site
from harness.training import ENVIRONMENT, Training

ROUNDS = 15


def step_ratios(site):
    """In one job, blocks of steps take turns with the monitor running and stopped, so both meet the same machine."""
    job = site.start(["srun", "-N1", "-n2", "--pmix-watch=1m", CONDA / "torch/bin/python",
                      site.program(NO_MPI, "time_training.py")], ENVIRONMENT)
    job.wait_for_start()
    time.sleep(8)
    monitor = site.cluster.monitor_on("n1")
    edges = []
    for signal in ("STOP", "CONT", "CONT", "STOP") * ROUNDS:
        site.cluster.on("n1", f"kill -{signal} {monitor}")
        edges.append((signal, time.monotonic()))
        time.sleep(1.5)
    site.cluster.on("n1", f"kill -CONT {monitor}")
    (site.work_dir / "stop").touch()
    assert job.wait() == 0 and not job.messages
    ends = [float(word) for word in job.stdout.split()[1:]]
    steps = list(zip(ends, ends[1:]))
    blocks = {"STOP": [], "CONT": []}
    for signal, start in edges:
        blocks[signal].append(statistics.mean(end - begin for begin, end in steps if start < begin < start + 1.5))
    return [watched / alone for watched, alone in zip(blocks["CONT"], blocks["STOP"])], statistics.mean(blocks["STOP"])


def measure():
    with standalone_site() as site:
        ratios, seconds = step_ratios(site)
        row("a DDP step of two ranks, watched", f"{with_spread(ratios, 3)} times {1e3 * seconds:.1f} ms", 1.005,
            statistics.median(ratios) <= 1.005)
        with usage.Peak(site.cluster) as peak:
            job = Training(site, via="spawn").start("loader", watch="10,busy=60")
            assert job.wait() != 0 and job.kills
        row("three ranks and six DataLoader workers that hang", peak, "the totals", peak.is_within_totals(3))
