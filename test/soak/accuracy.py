"""Runs unmodified applications under short limits, half of them with a hang injected, and scores each record.

The seed decides every run: its application, layout, rank, fault and moment. SHARE scales the targets' counts.
"""
import random
import shutil
import sys
import time
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import dataclass
from datetime import datetime

from harness.applications import YIELDING, intel_benchmarks, write_hpcc_input
from harness.mpi import INTEL, NO_MPI, OPENMPI4
from harness.programs import SHARED
from harness.record import Record
from harness.standalone import standalone_site
from harness.waiting import wait_for

TIMEOUT = 1
LIMITS = f"timeout={TIMEOUT},idle={TIMEOUT},busy={4 * TIMEOUT}"
LEAST_PERIODS, LEAST_HANGS, LEAST_SHARE_NAMED = 2000, 200, 0.99
APPLICATIONS = ("lammps", "hpcc", "imb", "mpi4py")
FAULTS = ("sleep", "spin", "stop", "leave")
SECONDS = 10
HPCC_SIZE = 256
PATIENCE = 300
RUNS_ALONE = 8
AT_ONCE = 8


@dataclass
class Run:
    number: int
    application: str
    nodes: int
    per_node: int
    injection: tuple  # rank, fault and seconds after MPI_Init; or empty

    @staticmethod
    def drawn(seed, number, alone):
        dice = random.Random(f"{seed} {number}")
        nodes, per_node = dice.choice([(1, 2), (2, 1)] if alone else [(1, 2), (2, 1), (3, 1), (2, 2)])
        injection = dice.randrange(nodes * per_node), dice.choice(FAULTS), round(dice.uniform(0.05, 2), 3)
        return Run(number, dice.choice(APPLICATIONS), nodes, per_node, injection if number % 2 else ())


class Campaign:
    def __init__(self, site):
        self.site = site
        self.score = Counter()
        self.commands = {
            "lammps": ["lmp", "-in", self.path_of("melt.lammps"), "-var", "seconds", SECONDS],
            "hpcc": ["hpcc"],
            "imb": intel_benchmarks(seconds_each=SECONDS / 30),
            "mpi4py": [self.path_of("monte_carlo.py"), SECONDS],
        }
        self.injector = self.path_of("inject_hang", SHARED)

    def path_of(self, program, flags=()):
        return self.site.work_dir / self.site.program(NO_MPI, program, flags)

    def start(self, run):
        directory = self.site.work_dir / f"run-{run.number}"
        directory.mkdir()
        shutil.chown(directory, self.site.work_dir.stat().st_uid)
        write_hpcc_input(directory, N=HPCC_SIZE)
        mpi = INTEL if run.application == "imb" else OPENMPI4
        injection = [f"LD_PRELOAD={self.injector}", f"INJECT={' '.join(map(str, run.injection))}"]
        return self.site.start([
            "srun", f"--mpi={mpi.slurm_plugin}", f"--nodes={run.nodes}", f"--ntasks-per-node={run.per_node}",
            f"--pmix-watch={LIMITS}", f"--chdir={directory}",
            "sh", "-c", 'echo $SLURM_JOB_ID >job; exec env "$@"', "-",
            *(injection if run.injection else []), *self.commands[run.application],
        ], {**mpi.environment, **mpi.srun_environment, **YIELDING}), directory

    def play(self, run):
        job, directory = self.start(run)
        deadline = time.monotonic() + PATIENCE
        while job.is_running and time.monotonic() < deadline:
            time.sleep(0.2)
        job_id = int((directory / "job").read_text())
        ended = not job.is_running
        if not ended:
            self.site.cluster.on("head", f"scancel {job_id}")
        path = self.site.report_dir / f"alice/{job_id}.0.json"
        wait_for("the record", lambda: path.exists() and Record(path)["ended_at"])
        return run, job, Record(path), ended

    def count(self, run, job, record, ended):
        if "injected" in job.stderr:
            named = record.suspects == {run.injection[0]}
            self.score.update({"hangs": 1, "ended": int(ended), "named": int(named), run.injection[1]: 1})
            killed = record["action"] == "killed"
            self.score["ended by a kill" if killed else f"ended without one after {run.injection[1]}"] += 1
            right = ended and named
        else:
            start, end = (datetime.fromisoformat(record[key]) for key in ("started_at", "ended_at"))
            right = ended and job.wait() == 0
            self.score.update({"healthy runs": 1, "periods": int((end - start).total_seconds() / TIMEOUT)})
            self.score.update({"warned": int(bool(job.warnings)), "killed": int(record["action"] == "killed"),
                               "failed": int(not right)})
            self.score.update(f"{stall['kind']} stalls that passed" for stall in record["past_stalls"])
        if not right:
            print(f"MISS {run}\n{job.stderr[-2500:]}\n{record['verdict']} {record['exits']} {record['findings']}",
                  flush=True)


def main(seed="1", share="1"):
    periods, hangs, alone = (float(share) * target for target in (LEAST_PERIODS, LEAST_HANGS, RUNS_ALONE))
    with standalone_site() as site, ThreadPoolExecutor(AT_ONCE) as pool:
        campaign = Campaign(site)
        score = campaign.score
        number = 0
        while number < alone:
            campaign.count(*campaign.play(Run.drawn(seed, number, alone=True)))
            number += 1
        under_way = set()
        while (wanted := score["periods"] < periods or score["hangs"] < hangs) or under_way:
            while wanted and len(under_way) < AT_ONCE:
                under_way.add(pool.submit(campaign.play, Run.drawn(seed, number, alone=False)))
                number += 1
            done, under_way = wait(under_way, return_when=FIRST_COMPLETED)
            for outcome in done:
                campaign.count(*outcome.result())
            if number % 50 == 0 or not under_way:
                print(", ".join(f"{count} {what}" for what, count in score.items()), flush=True)
        site.cluster.settle()
    return score["failed"] > 0 or score["ended"] < score["hangs"] or score["named"] < LEAST_SHARE_NAMED * score["hangs"]


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
