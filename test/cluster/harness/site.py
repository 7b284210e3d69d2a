"""One test's view of a cluster: its own plugstack line, working directory and report directory."""
import itertools
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from .job import Job, text_of
from .mpi import NO_MPI
from .programs import SHARED
from .record import Record
from .waiting import wait_for

HETEROGENEOUS_SRUN_FIXED_IN = (24, 5, 4)


def words_of(command):
    return shlex.split(command) if isinstance(command, str) else [str(word) for word in command]


def status_of(code, signal):
    """As a shell reports Slurm's CODE:SIGNAL."""
    return 128 + int(signal) if int(signal) else int(code)


class Site:
    def __init__(self, cluster, builder, traces=False):
        self.cluster = cluster
        self.traces = traces
        self.code_for_a_cycle = "wait_cycle" if traces else "deadlock"
        self.dir = Path(tempfile.mkdtemp(prefix="test-", dir=cluster.dir))
        self.work_dir = self.dir / "work"
        self.report_dir = self.dir / "reports"
        self._builder = builder
        self._serial = itertools.count()
        self._jobs = []
        self._clients = []
        self._expected_records = 0

        self.dir.chmod(0o755)
        self.report_dir.mkdir()
        self.work_dir.mkdir()
        owner = (cluster.dir / "home/alice").stat()
        shutil.chown(self.work_dir, owner.st_uid, owner.st_gid)
        self.configure()

    def configure(self, settings="", report_dir=True, kind="required"):
        """Writes the plugin's line in plugstack.conf, which each new step reads."""
        plugin = self.cluster.prefix / "lib/slurm/spank_pmix_watch.so"
        where = f"report_dir={self.report_dir}" if report_dir else ""
        trace = "trace" if self.traces else ""
        (self.cluster.dir / "plugstack.conf").write_text(f"{kind} {plugin} {where} {trace} {settings}\n")

    def set_policy(self, text, settings=""):
        (self.dir / "policy").write_bytes(text.encode())
        self.configure(f"policy={self.dir}/policy {settings}")

    def add_plugin(self, name):
        """Has Slurm load one of test/programs before the plugin, until the next configure()."""
        plugstack = self.cluster.dir / "plugstack.conf"
        plugin = self.work_dir / self.program(NO_MPI, name, SHARED)
        plugstack.write_text(f"required {plugin}\n{plugstack.read_text()}")

    def program(self, mpi, name, flags=()):
        """Puts one of test/programs into the working directory, and returns its command."""
        built = self._builder.build(mpi, name, flags)
        if not (self.work_dir / built.name).exists():
            shutil.copyfile(built, self.work_dir / built.name)
            (self.work_dir / built.name).chmod(0o755)
        return f"./{built.name}"

    def script(self, name, body):
        (self.work_dir / name).write_text(f"#!/bin/bash\n{body}\n")
        (self.work_dir / name).chmod(0o755)
        return f"./{name}"

    def start(self, command, environment=None, user="alice"):
        """Starts a command on the head host, as a user would type it there."""
        stem = self.dir / f"command-{next(self._serial)}"
        words = [f"{name}={value}" for name, value in (environment or {}).items()] + words_of(command)
        with stem.with_suffix(".out").open("w") as out, stem.with_suffix(".err").open("w") as err:
            client = subprocess.Popen(
                [*self.cluster.script, "run", "--user", user, "env", f"--chdir={self.work_dir}", *words],
                stdin=subprocess.DEVNULL, stdout=out, stderr=err, start_new_session=True,
            )
        self._clients.append(client)
        job = Job(self, shlex.join(words), client.poll, stem)
        self._jobs.append(job)
        return job

    def run_heterogeneous(self, command):
        """Runs one watched heterogeneous PMIx step.

        An older srun may hang or crash once such a step has ended, plugin or not. There the job's status is the one
        that slurmctld has for the step, and an srun that stays is ended.
        """
        earlier = set(self._record_paths())
        job = self.start(command)
        if self.cluster.slurm_version() >= HETEROGENEOUS_SRUN_FIXED_IN:
            job.wait()
            return job

        (path,) = wait_for("a record", lambda: set(self._record_paths()) - earlier)
        wait_for("the step to end", lambda: not self.cluster.on("head", "squeue --noheader --steps"))
        try:
            self._clients[-1].wait(timeout=10)
        except subprocess.TimeoutExpired:
            self.cluster.on("head", "pgrep --exact srun | xargs --no-run-if-empty kill -KILL", check=False)
            job.wait()
        components = self.cluster.on("head", f"scontrol --details show job {Record(path)['job_id']}")
        status = max(status_of(*found) for found in re.findall(r"DerivedExitCode=(\d+):(\d+)", components))
        return job.with_status(status)

    def output(self, command, user="alice"):
        """Runs a command that must succeed."""
        job = self.start(command, user=user)
        assert job.wait() == 0, job.stderr
        return job.stdout

    def sbatch(self, options, body, environment=None):
        """Submits a batch script. The job's status is the script's."""
        name = f"batch-{len(self._jobs)}"
        files = ["--output", f"{name}.out", "--error", f"{name}.err"]
        submission = self.start(
            ["sbatch", "--parsable", *files, *words_of(options), self.script(name, body)], environment,
        )
        assert submission.wait() == 0
        ending = re.compile(rf"^JobId={int(submission.stdout)} .* ExitCode=(\d+):(\d+)", re.MULTILINE)

        def poll():
            found = ending.search(text_of(self.cluster.finished_jobs))
            return found and status_of(*found.groups())

        self._jobs.append(Job(self, body, poll, self.work_dir / name))
        return self._jobs[-1]

    def job_id(self):
        return int(self.cluster.on("head", "squeue --noheader --format=%A"))

    def _record_paths(self):
        paths = [*self.report_dir.glob("*/*.json"), *self.work_dir.glob("pmix-watch-*.json")]
        paths += self.cluster.path_on("n1", "/var/spool/pmix-watch").glob("*/*.json")
        return sorted(path for path in paths if path.is_file() and not path.is_symlink())

    def records(self, count, final=True):
        """Waits for that many records, in the order of their names. No more may ever appear."""
        self._expected_records = count
        if final:
            wait_for("the monitors to exit", lambda: not self.cluster.watcher_pids())
        else:
            wait_for(f"{count} records", lambda: len(self._record_paths()) >= count)
        paths = self._record_paths()
        assert len(paths) == count, f"expected {count} records: {paths}"
        return [Record(path) for path in paths]

    def any_records(self):
        """For a test that cannot know how many there are."""
        wait_for("the monitors to exit", lambda: not self.cluster.watcher_pids())
        return self.records(len(self._record_paths()))

    def record(self, final=True):
        return self.records(1, final)[0]

    def close(self):
        self.cluster.settle()
        wait_for("the commands to end", lambda: None not in [each.poll() for each in self._clients])
        for record in self.records(self._expected_records):
            assert record["verdict"] != "running", f"{record.path} was never finished"
        shutil.rmtree(self.dir)

    def describe(self):
        """Yields (title, text) pairs that help to explain a failed test."""
        for job in self._jobs:
            yield "job", f"$ {job.command}\n{job.stdout[-3000:]}{job.stderr[-6000:]}"
        for path in self._record_paths():
            yield path.name, text_of(path)
        yield from self.cluster.describe()
