"""One way to start a program: an MPI, a launcher and a layout."""
import shlex
from dataclasses import dataclass

from . import TIMEOUT
from .applications import YIELDING
from .mpi import Mpi
from .record import nodes_of, ranks_of
from .site import Site, words_of


@dataclass
class Launch:
    site: Site
    mpi: Mpi
    via: str  # "srun", or the MPI's own launcher inside "sbatch" or "salloc"
    nodes: int
    per_node: int

    @property
    def ranks(self):
        return set(range(self.nodes * self.per_node))

    @property
    def culprit(self):
        """The rank that misbehaves: the last of the second node, away from the node that leads."""
        return min(2, self.nodes) * self.per_node - 1

    @property
    def others(self):
        return self.ranks - {self.culprit}

    def node_of(self, rank):
        return f"n{rank // self.per_node + 1}"

    def program(self, name, flags=()):
        return self.site.program(self.mpi, name, flags)

    def options(self, watch=TIMEOUT):
        """Slurm's options for the layout. With watch=None the user does not ask to be watched."""
        return [
            f"--nodelist=n[1-{self.nodes}]", f"--nodes={self.nodes}",
            f"--ntasks-per-node={self.per_node}", *([] if watch is None else [f"--pmix-watch={watch}"]),
        ]

    def mpirun(self, *command):
        return shlex.join([self.mpi.mpirun, "-n", str(len(self.ranks)), *words_of(command)])

    def line(self, *command):
        """Of a batch script."""
        if self.via != "srun":
            return self.mpirun(*command)
        return shlex.join(["srun", f"--mpi={self.mpi.slurm_plugin}", *words_of(command)])

    def run(self, *command, watch=TIMEOUT, environment=None):
        crowding = YIELDING if len(self.ranks) > 4 else {}
        environment = {**self.mpi.environment, **crowding, **(environment or {})}
        if self.via == "sbatch":
            return self.site.sbatch(self.options(watch), self.mpirun(*command), environment)
        if self.via == "salloc":
            # Like a user's shell, this one is still there when the launcher's step ends.
            shell = f"""{self.mpirun(*command)}; status=$?
                while squeue --noheader --steps --jobs=$SLURM_JOB_ID | grep --quiet .; do sleep 0.1; done
                exit $status"""
            return self.site.start(["salloc", *self.options(watch), "bash", "-c", shell], environment)
        words = ["srun", f"--mpi={self.mpi.slurm_plugin}", *self.options(watch), *command]
        return self.site.start(words, {**environment, **self.mpi.srun_environment})

    def start(self, name, *arguments, **how):
        """Runs one of test/programs as: NAME CULPRIT ARGUMENTS."""
        return self.run(self.program(name), self.culprit, *arguments, **how)

    def start_held(self, name, **how):
        """The same, but the tasks wait for the file `go` before they run it."""
        wait = 'echo started; until test -e go; do sleep 0.1; done; exec "$@"'
        job = self.run("sh", "-c", wait, "sh", self.program(name), self.culprit, **how)
        job.wait_while_running("all tasks", lambda: job.stdout.count("started") == len(self.ranks))
        return job

    def check_blame(self, record, *codes):
        """The culprit alone is the suspect, and the only error is one of the codes, about it."""
        assert record.codes(["error"]) == [record.leading["code"]]
        assert record.leading["code"] in codes
        assert record["rank_count"] == len(self.ranks)
        for blamed in record["suspects"], record.leading:
            assert ranks_of(blamed) == {self.culprit}
            assert nodes_of(blamed) == {self.node_of(self.culprit)}
