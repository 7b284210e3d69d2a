"""How long after its limit a stall is acted on, counted from the moment at which the last rank began to wait."""
import re
import time

from figures import row
from harness.launch import Launch
from harness.mpi import OPENMPI4
from harness.programs import pmix_flags
from harness.standalone import standalone_site


def lateness(site, nodes, limit):
    """Seconds past the limit at which Slurm says that it kills the step, and at which srun ends."""
    launch = Launch(site, OPENMPI4, "srun", nodes, 1)
    job = launch.run(launch.program("pmix_skip_fence", pmix_flags()), 1, watch=limit)
    while job.is_running and "Job step aborted" not in job.stderr:
        time.sleep(0.02)
    killed = time.monotonic()
    assert job.wait() != 0 and len(job.kills) == 1, job.stderr
    due = limit + max(map(float, re.findall(r"waiting since (\S+)", job.stdout)))
    return killed - due, time.monotonic() - due


def measure():
    for nodes, limit, rounds in (4, 5, 5), (64, 60, 1):
        with standalone_site(nodes) as site:
            kills, ends = zip(*(lateness(site, nodes, limit) for _ in range(rounds)))
        most = max(2, limit / 10)
        row(f"{nodes} nodes, timeout {limit} s, {rounds} run(s)",
            f"killed {min(kills):.2f} to {max(kills):.2f} s after it, srun gone by {max(ends):.2f} s",
            f"0 to {most:.0f} s", 0 <= min(kills) and max(kills) <= most)
