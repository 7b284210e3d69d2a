"""Measures how well slow ranks are named. Jobs run one at a time, with a rank for each core.

SHARE scales the numbers of runs. Larger shapes are drawn from such runs' shares, by a unit test.
"""
import itertools
import json
import re
import shutil
import subprocess
import sys
import time

from campaign.applications import APPLICATIONS
from harness import BUILD
from harness.cluster import output_of
from harness.mpi import OPENMPI4
from harness.standalone import standalone_site

# Each rank gets a core of its own.
PINNED = ["sh", "-c", 'exec taskset -c $SLURM_PROCID "$@"', "-"]
TWO_NODES = ["srun", "-w", "n[1-2]", "-n2", "--cpu-bind=none"]


def row(what, figure, is_met):
    print(f"{'met ' if is_met else 'MISS'}  {what}: {figure}", flush=True)
    return is_met


def answer_of(site, seconds):
    text = site.start(["pmix-watch", "slow", site.job_id(), f"--for={seconds}", "--json"]).output()
    return json.loads(text) if text else None


def findings_of(record):
    return {each["code"]: each for each in (record or {}).get("findings", []) if each["code"].startswith("slow_")}


def start_uneven(site, percent, words, watch="20"):
    (site.work_dir / "stop").unlink(missing_ok=True)
    job = site.start([*TWO_NODES, "--mpi=pmix", f"--pmix-watch={watch}", *PINNED, site.program(OPENMPI4, "uneven"), 1,
                      percent, words])
    job.wait_for_start()
    return job


def stop(site, job):
    """Returns by how much rank 1 was longer outside MPI, by the program's own clock."""
    (site.work_dir / "stop").touch()
    job.wait()
    site.cluster.settle()
    outside = dict(re.findall(r"outside (\d) (\S+)", job.stdout))
    return float(outside["1"]) / max(float(outside["0"]), 1e-3) - 1


def one_slow_rank(site, runs):
    named = near = told = 0
    for _ in range(runs):
        job = start_uneven(site, 30, "talk")
        found = findings_of(answer_of(site, 60)).get("slow_rank")
        truth = stop(site, job)
        named += bool(found) and found["ranks"] == "1"
        near += bool(found) and abs(int(found["evidence"]["longer"].rstrip("%")) - 100 * truth) <= 5
        told += bool(found) and "queued for" not in found["advice"]
    return [row("one rank 30% slow, named alone", f"{named} of {runs}", named >= 0.97 * runs),
            row("  within 5 points", f"{near} of {runs}", near >= 0.95 * runs),
            row("  not taken for starved", f"{told} of {runs}", told >= 0.95 * runs)]


def competitor(site):
    return site.start(["taskset", "-c", 1, "sh", "-c", "sleep 0.5; until test -e stop; do :; done"])


def starved_rank(site, runs):
    right = 0
    for _ in range(runs):
        job = start_uneven(site, 0, "talk")
        competitor(site)
        found = findings_of(answer_of(site, 15))
        stop(site, job)
        right += found.get("slow_node", {}).get("nodes") == "n2"
    return [row("a rank beside a competing process, its node named", f"{right} of {runs}", right >= 0.95 * runs)]


def slow_node_all_along(site):
    job, start = start_uneven(site, 0, "talk", watch="10m,slow"), time.monotonic()
    competitor(site)
    while time.monotonic() < start + 300 and "slow_node" not in site.output(["pmix-watch", "status", site.job_id()]):
        time.sleep(15)
    seconds = time.monotonic() - start
    stop(site, job)
    return [row("with `slow`, a node twice as slow is named after", f"{seconds:.0f} s", seconds <= 120)]


def healthy_application(site, name, number):
    application, folder = APPLICATIONS[name], site.work_dir / f"run-{number}"
    folder.mkdir()
    application.write_input(folder, 2)
    output_of("chown", "--recursive", f"--reference={site.work_dir}", folder)
    mpi = application.mpi
    job = site.start([*TWO_NODES, f"--mpi={mpi.slurm_plugin}", "--pmix-watch=20", f"--chdir={folder}", *PINNED,
                      *application.command],
                     {**mpi.environment, **mpi.srun_environment, **application.environment, "OMP_NUM_THREADS": 1})
    time.sleep(2)
    found = findings_of(answer_of(site, 7) if job.is_running else None)
    job.wait()
    site.cluster.settle()
    shutil.rmtree(folder)
    return found


def healthy_runs(site, runs):
    nodes, ranks, contradicted = 0, [], 0
    for number, name in zip(range(runs), itertools.cycle(["talk", "farm", "pipeline", *APPLICATIONS])):
        if name in APPLICATIONS:
            found = healthy_application(site, name, number)
        else:
            job = start_uneven(site, 0, name)
            found = findings_of(answer_of(site, 7))
            contradicted += abs(stop(site, job)) < 0.05 and "slow_rank" in found
        nodes += "slow_node" in found
        ranks += [f"{name}: {found['slow_rank']['evidence']}"] if "slow_rank" in found else []
    return [row("healthy runs with a slow_node", f"{nodes} of {runs}", nodes == 0),
            row("  with a slow_rank that their timings contradict", f"{contradicted}; all that had one: {ranks}",
                contradicted == 0)]


def main(share="1"):
    def scaled(runs):
        return max(round(runs * float(share)), 1)

    results = [subprocess.run([BUILD / "test/unit/test_monitor", "[.campaign]"], check=False).returncode == 0]
    with standalone_site() as site:
        results += one_slow_rank(site, scaled(40)) + starved_rank(site, scaled(40)) + slow_node_all_along(site)
        results += healthy_runs(site, scaled(300))
    return not all(results)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
