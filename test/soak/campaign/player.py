"""Plays a run on the cluster, and tells what came of it."""
import shutil
import time
from dataclasses import dataclass

from harness.applications import YIELDING
from harness.cluster import output_of
from harness.job import PASSED, STALLED, Job
from harness.mpi import NO_MPI
from harness.programs import SHARED
from harness.record import Record
from harness.waiting import wait_for

from .applications import APPLICATIONS
from .runs import LAYOUTS, Run

# In seconds.
TIMEOUT = 1
LATEST_KILL = 6 * TIMEOUT + 2  # of a deadlock, by docs/dev/rule.md
PATIENCE = 600  # on overloaded cores, a healthy training run can take minutes


@dataclass
class Outcome:
    run: Run
    job: Job
    record: Record  # of a step that was cancelled, the one from just before
    was_cancelled: bool

    @property
    def was_injected(self):
        return "injected" in self.job.stderr


class Player:
    def __init__(self, site):
        self.site = site
        site.configure(f"default=on timeout={TIMEOUT}")
        self.helper = self.library(NO_MPI, "library_thread", "helper")
        self.hang_injector = self.library(NO_MPI, "inject_hang", "hang")
        self.deadlock_injectors = {
            mpi.name: self.library(mpi, "inject_deadlock", f"deadlock-{mpi.name}")
            for mpi in {each.mpi.name: each.mpi for each in APPLICATIONS.values()}.values()}
        for name, application in APPLICATIONS.items():
            for ranks in {nodes * per_node for nodes, per_node in LAYOUTS}:
                self.input_of(name, ranks).mkdir()
                application.write_input(self.input_of(name, ranks), ranks)

    def library(self, mpi, source, name):
        built = self.site.work_dir / self.site.program(mpi, source, SHARED)
        return built.rename(built.with_name(f"{name}.so"))

    def input_of(self, application, ranks):
        return self.site.dir / f"{application}-{ranks}"

    def start(self, run, folder):
        application = APPLICATIONS[run.application]
        mpi = application.mpi
        preloads = [self.helper] if run.has_helper else []
        if run.fault:
            preloads.append(self.deadlock_injectors[mpi.name] if run.fault == "deadlock" else self.hang_injector)
        return self.site.start([
            "srun", f"--mpi={mpi.slurm_plugin}", f"--nodes={run.nodes}", f"--ntasks-per-node={run.per_node}",
            *([f"--pmix-watch={TIMEOUT}"] if run.policy == "user" else []), f"--chdir={folder}",
            "sh", "-c", 'echo $SLURM_JOB_ID >>job; exec env "$@"', "-", f"LD_PRELOAD={':'.join(map(str, preloads))}",
            f"INJECT={run.culprit} {run.fault} {run.delay}", *application.command,
        ], {**mpi.environment, **mpi.srun_environment, **YIELDING, **application.environment, "OMP_NUM_THREADS": 1})

    def play(self, run):
        folder = self.site.work_dir / f"run-{run.number}"
        shutil.copytree(self.input_of(run.application, run.ranks), folder)
        output_of("chown", "--recursive", f"--reference={self.site.work_dir}", folder)
        job = self.start(run, folder)
        wait_for_outcome(run, job)

        job_id = int((folder / "job").read_text().split()[0])
        path = self.site.report_dir / f"alice/{job_id}.0.json"
        was_cancelled = job.is_running
        before = Record(path) if was_cancelled and path.exists() else None
        if was_cancelled:
            self.site.cluster.on("head", f"scancel {job_id}")
            job.wait()
        wait_for(f"the record of {run}", lambda: path.exists() and Record(path)["ended_at"])
        shutil.rmtree(folder)
        return Outcome(run, job, before or Record(path), was_cancelled)


def wait_for_outcome(run, job):
    """Until the step ends, or until a hang that the site's policy may spare has been warned of and could have died."""
    deadline = time.monotonic() + PATIENCE
    told = (-1, -1)
    while job.is_running and time.monotonic() < deadline:
        time.sleep(0.2)
        if run.policy == "site" and not run.must_be_killed and "injected" in (text := job.stderr):
            # A new warning means a new stall, whose clock starts anew. After one that passed, the next is awaited.
            if (latest := (text.rfind(STALLED), text.rfind(PASSED))) != told:
                told = latest
                is_spared = latest[0] > latest[1] and not job.kills
                deadline = time.monotonic() + (LATEST_KILL - TIMEOUT if is_spared else PATIENCE)
