"""The ways to start trainer.py, with conda-forge's PyTorch."""
import shlex
from dataclasses import dataclass

from . import CONDA, TIMEOUT, conda
from .container import apptainer_exec
from .mpi import NO_MPI
from .programs import line_of
from .record import place_of
from .site import Site

ENVIRONMENT = {"MASTER_ADDR": "n1", "MASTER_PORT": 29500, "OMP_NUM_THREADS": 1, "GLOO_SOCKET_IFNAME": "eth0"}
# Ranks that share two cores finish their imports seconds apart, which is a `busy` stall.
WATCH = f"{TIMEOUT},busy=40"


@dataclass
class Training:
    site: Site
    release: str = "torch"
    via: str = "python"

    @property
    def size(self):
        return {"static": 4, "c10d": 4, "eight": 8}.get(self.via, 3)

    @property
    def culprit(self):
        return self.size - 1

    @property
    def others(self):
        return set(range(self.culprit))

    def start(self, turn, *options, watch=WATCH, environment=None, agent=()):
        conda.require(self.release)
        python = CONDA / self.release / "bin/python"
        script = [self.site.program(NO_MPI, "trainer.py"), self.culprit, turn, *options]
        torchrun = [CONDA / self.release / "bin/torchrun", *agent]
        asked = [f"--pmix-watch={watch}"] if watch else []
        environment = {**ENVIRONMENT, **(environment or {})}
        own_launcher = [python, self.site.program(NO_MPI, "start_ranks.py")]
        line = {
            "batch": [*torchrun, "--nproc-per-node=3", *script],
            "batch_virtual": [*torchrun, "--nproc-per-node=3", "--virtual-local-rank", *script],
            "batch_spawn": [python, *script, "--spawn=3"],
            "batch_exec": [*own_launcher, "exec", 3, *script],
            "batch_fork": [*own_launcher, "fork", 3, *script],
            "batch_shell": [self.site.script("ranks", 'for r in 0 1 2; do RANK=$r WORLD_SIZE=3 "$@" & all+=($!); done\n'
                                             'for one in "${all[@]}"; do wait $one || exit; done'), python, *script],
        }.get(self.via)
        if line:
            return self.site.sbatch(["-w", "n1", *asked], shlex.join(map(str, line)), environment)

        one_agent, two_agents = ["-w", "n1", "-n1"], ["-w", "n[1-2]", "-n2", "--ntasks-per-node=1"]
        tasks = ["-w", "n[1-2]", "-n3", "-m", "block"]
        torchrun_on_two = [*torchrun, "--nnodes=2", "--nproc-per-node=2"]
        if self.via == "static":
            line = shlex.join(map(str, [*torchrun_on_two, "--master-addr=n1"])) + ' --node-rank=$SLURM_NODEID "$@"'
            command = [*two_agents, self.site.script("agent", line), *script]
        elif self.via == "c10d":
            command = [*two_agents, *torchrun_on_two, "--rdzv-backend=c10d", "--rdzv-endpoint=n1:29400", *script]
        elif self.via == "spawn":
            command = [*one_agent, python, *script, "--spawn=3"]
        elif self.via in ("exec", "fork"):
            command = [*one_agent, *own_launcher, self.via, 3, *script]
        elif self.via == "eight":
            command = ["-w", "n1", "-n8", "--overcommit", python, *script]
        elif self.via == "container":
            inside = apptainer_exec(self.site, "--pid", also=[CONDA / self.release])
            command = [*one_agent, *inside, *torchrun, "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=3",
                       *script]
        else:
            command = [*tasks, python, *script]
        return self.site.start(["srun", *asked, *command], environment)


def check_place(group, function, text):
    assert place_of(group["stack"][0]) == (function, "trainer.py", line_of("trainer.py", text))
