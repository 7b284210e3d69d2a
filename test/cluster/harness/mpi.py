"""The MPI libraries under test, and how each is compiled against and launched."""
import sysconfig
from dataclasses import dataclass, field

from . import CONDA

MULTIARCH = sysconfig.get_config_var("MULTIARCH")


@dataclass(frozen=True)
class Mpi:
    name: str
    slurm_plugin: str  # for srun --mpi=
    mpirun: str
    launcher: str  # what the record calls that mpirun
    suffix: str = ""  # of Debian's compiler wrappers; conda's would need conda's compilers
    conda: str = ""  # the package that it comes from, unless it is Debian's
    flags: tuple = ()
    environment: dict = field(default_factory=dict)
    srun_environment: dict = field(default_factory=dict)

    def compiler(self, extension):
        wrapper, plain = {
            ".c": ("mpicc", "gcc"), ".cpp": ("mpicxx", "g++"), ".F90": ("mpif90", "gfortran"),
        }[extension]
        return wrapper + self.suffix if self.suffix else plain


def conda_flags(name, include=None, runtime_prefix=None):
    prefix = CONDA / name
    return (
        f"-I{include or prefix / 'include'}", f"-L{prefix}/lib", f"-Wl,-rpath-link,{prefix}/lib",
        f"-Wl,-rpath,{runtime_prefix or prefix}/lib", "-lmpi",
    )


OPENMPI4 = Mpi("openmpi4", "pmix", "mpirun.openmpi", "openmpi", suffix=".openmpi")

# The nodes claim more cores than the machine has, so ranks cannot be bound to them.
OPENMPI5 = Mpi(
    "openmpi5", "pmix", f"{CONDA}/openmpi5/bin/mpirun", "openmpi", conda="openmpi5", flags=conda_flags("openmpi5"),
    environment={"PRTE_MCA_hwloc_default_binding_policy": "none"},
)

# Debian's MPICH often hangs in MPI_Finalize across nodes, so it is never used for a healthy run there.
MPICH4 = Mpi("mpich4", "pmi2", "mpiexec.mpich", "hydra", suffix=".mpich")

# Left alone, UCX and libfabric may take in even a large message over TCP before its receive is posted.
MPICH5 = Mpi(
    "mpich5", "pmi2", f"{CONDA}/mpich5/bin/mpiexec", "hydra", conda="mpich5", flags=conda_flags("mpich5"),
    environment={"UCX_RNDV_THRESH": 1 << 16},
)

NO_MPI = Mpi("none", "none", "", "srun")

# Intel's runtime comes without headers, and has MPICH's ABI.
INTEL = Mpi(
    "intel", "pmi2", f"{CONDA}/intelmpi/bin/mpiexec", "hydra", conda="intelmpi",
    flags=conda_flags("intelmpi", include=f"/usr/include/{MULTIARCH}/mpich"),
    environment={
        "I_MPI_ROOT": CONDA / "intelmpi", "I_MPI_PIN": "off",
        "FI_PROVIDER": "tcp", "FI_PROVIDER_PATH": CONDA / "intelmpi/lib", "FI_TCP_MAX_SAVED_SIZE": 1 << 16,
    },
    srun_environment={"I_MPI_PMI_LIBRARY": f"/usr/lib/{MULTIARCH}/libpmi2.so.0"},
)
