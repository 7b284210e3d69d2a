"""The applications, unmodified, each with an input that keeps it running for about SECONDS."""
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable

from harness import CONDA
from harness.applications import intel_benchmarks, write_hpcc_input
from harness.cluster import output_of
from harness.mpi import INTEL, OPENMPI4, Mpi
from harness.programs import source_of

SECONDS = 10
INPUTS = Path(__file__).resolve().parents[1] / "inputs"
PYTHON = "/usr/bin/python3"
FOAM = {"WM_PROJECT_DIR": "/usr/share/openfoam"}


@dataclass(frozen=True)
class Application:
    command: list
    write_input: Callable = lambda folder, ranks: None
    mpi: Mpi = OPENMPI4
    environment: dict = field(default_factory=dict)
    statuses: tuple = (0,)  # with which a healthy run ends
    has_mpi: bool = True


def copy_of(path):
    return lambda folder, ranks: shutil.copy(path, folder)


def fill_in(name, folder, ranks):
    """Copies a folder of inputs, with values for the words SECONDS and RANKS."""
    shutil.copytree(INPUTS / name, folder, dirs_exist_ok=True)
    for path in filter(Path.is_file, folder.rglob("*")):
        path.write_text(path.read_text().replace("SECONDS", str(SECONDS)).replace("RANKS", str(ranks)))


def write_gromacs_input(folder, ranks):
    fill_in("gromacs", folder, ranks)
    gmx = "env", f"--chdir={folder}", "gmx"
    output_of(*gmx, "genconf", "-f", "/usr/share/gromacs/top/spc216.gro", "-nbox", 2, 2, 2, "-o", "water.gro")
    output_of(*gmx, "grompp", "-f", "water.mdp", "-c", "water.gro", "-p", "water.top", "-o", "water.tpr")


def write_openfoam_input(folder, ranks):
    fill_in("openfoam", folder, ranks)
    for tool in "blockMesh", "decomposePar":
        output_of("env", *(f"{name}={value}" for name, value in FOAM.items()), tool, "-case", folder)


def framework(packages, script, **environment):
    return Application(
        [CONDA / packages / "bin/python", script, 0, "none", 20 * SECONDS],
        lambda folder, ranks: [shutil.copy(source_of(name), folder) for name in (script, "turns.py")],
        environment={"GLOO_SOCKET_IFNAME": "eth0", **environment}, has_mpi=False)


APPLICATIONS = {
    "LAMMPS": Application(["lmp", "-in", "melt.lammps", "-var", "seconds", SECONDS], copy_of(source_of("melt.lammps"))),
    "HPCC": Application(["hpcc"], lambda folder, ranks: write_hpcc_input(folder, N=256)),
    "IMB": Application(intel_benchmarks(seconds_each=SECONDS / 30), mpi=INTEL),
    "mpi4py": Application([PYTHON, "monte_carlo.py", SECONDS], copy_of(source_of("monte_carlo.py"))),
    "GROMACS": Application(
        ["gmx_mpi", "mdrun", "-s", "water.tpr", "-maxh", SECONDS / 3600, "-ntomp", 1, "-pin", "off", "-nstlist", 10],
        write_gromacs_input),
    # Its status tells whether the time ran out within a step or between two.
    "ESPRESSO": Application(
        ["pw.x", "-in", "silicon.in"], lambda folder, ranks: fill_in("espresso", folder, ranks), statuses=(2, 255)),
    "OpenFOAM": Application(["icoFoam", "-parallel"], write_openfoam_input, environment=FOAM),
    "petsc4py": Application(
        [PYTHON, "poisson.py", SECONDS], copy_of(INPUTS / "poisson.py"),
        environment={"PYTHONPATH": ":".join(map(str, Path("/usr/lib/petscdir").glob("*/*-real/lib/python3/*")))}),
    # Debian's h5py takes its parallel build by itself only under mpirun.
    "h5py": Application(
        [PYTHON, "snapshots.py", SECONDS], copy_of(INPUTS / "snapshots.py"), environment={"H5PY_ALWAYS_USE_MPI": 1}),
    "checkpoints": Application([PYTHON, "checkpoints.py", SECONDS], copy_of(INPUTS / "checkpoints.py")),
    "PyTorch": Application(
        ["sh", "-c", 'MASTER_ADDR=$(scontrol show hostnames | head -1) MASTER_PORT=$((20000 + SLURM_JOB_ID)) exec "$@"',
         "-", CONDA / "torch/bin/python", "trainer.py", 0, "none", f"--steps={20 * SECONDS}"],
        copy_of(source_of("trainer.py")), environment={"GLOO_SOCKET_IFNAME": "eth0"}, has_mpi=False),
    "Lightning": framework("frameworks", "with_lightning.py"),
    "JAX": framework("jax", "with_jax.py", JAX_PLATFORMS="cpu", TPU_SKIP_MDS_QUERY=1),
}
