"""1,000 short steps give 1,000 records, and monitors stay flat over 1,000 probe periods and 100 stalls."""
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from harness import usage
from harness.applications import YIELDING
from harness.launch import Launch
from harness.mpi import OPENMPI4
from harness.standalone import standalone_site

STEPS, PERIODS, STALLS = 1000, 1000, 100
PERIOD = 0.2  # at timeout=1
STALL_SECONDS = 2.5
MOST_GROWTH_KIB = 256
MOST_GROWTH_IN_DESCRIPTORS = 2


def short_steps():
    with standalone_site() as site:
        job = site.sbatch("--pmix-watch=1,idle=1m,busy=1m --nodes=2 --ntasks=2", f"""
            seq {STEPS} | xargs --max-procs=4 --replace srun --overlap --mpi=pmix {site.program(OPENMPI4, "hello")}
            """, YIELDING)
        while job.is_running:
            time.sleep(1)
        records = site.any_records()
        verdicts = Counter(record["verdict"] for record in records)
        print(f"{STEPS} steps, {job.stdout.count('finished')} finished, {len(records)} records: {dict(verdicts)}")
        if job.wait() != 0:
            print(job.stderr[-5000:])
        site.close()
        return len(records) == STEPS and job.wait() == 0


def stays_flat(what, pause, seconds, stalls):
    """Compares the least use in the second tenth of the run with that in the last, as use rises in each stall."""
    with standalone_site() as site:
        launch = Launch(site, OPENMPI4, "srun", 2, 1)
        job = launch.start("stall_often", pause, watch="1,idle=1h,busy=1h", environment=YIELDING)
        job.wait_for_start()
        began, monitors, samples = time.monotonic(), usage.monitors_of(site.cluster), []
        while time.monotonic() - began < seconds:
            samples.append([(usage.kib_of(pid, "Anonymous"), usage.descriptors_of(pid)) for pid in monitors])
            time.sleep(0.1)
        (site.work_dir / "stop").touch()
        record = job.completed()

    tenth, flat = len(samples) // 10, record["past_stall_count"] >= stalls
    for history in zip(*samples):
        early, late = ([min(each) for each in zip(*part)] for part in (history[tenth:2 * tenth], history[-tenth:]))
        print(f"{what} ({record['past_stall_count']} stalls passed): a monitor went from {early[0]} to {late[0]} KiB, "
              f"and from {early[1]} to {late[1]} descriptors")
        flat &= late[0] - early[0] <= MOST_GROWTH_KIB and late[1] - early[1] <= MOST_GROWTH_IN_DESCRIPTORS
    return flat


def main():
    with ThreadPoolExecutor() as pool:
        results = [
            pool.submit(stays_flat, f"{PERIODS} probe periods", 0.01, PERIODS * PERIOD, 0),
            pool.submit(stays_flat, f"{STALLS} stalls", STALL_SECONDS, 1.6 * STALLS * STALL_SECONDS, STALLS),
        ]
        flat = [result.result() for result in results]
    return not all([*flat, short_steps()])


if __name__ == "__main__":
    sys.exit(main())
