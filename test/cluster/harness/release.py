"""What this Debian release's own Slurm and MPI can do, without the plugin. On Debian 12 nothing is skipped."""
from pathlib import Path

import pytest

from .mpi import MULTIARCH, OPENMPI4

LIBRARIES = Path("/usr/lib") / MULTIARCH
HAS_PMIX = any(LIBRARIES.glob("slurm-wlm/mpi_pmix*.so"))
HAS_OPEN_MPI_4 = any(LIBRARIES.glob("libopen-rte.so.40"))
WITHOUT_PMIX = "this Slurm is packaged without mpi/pmix, and its Open MPI fails across nodes"

needs_pmix = pytest.mark.skipif(not HAS_PMIX, reason=WITHOUT_PMIX)
needs_open_mpi_4 = pytest.mark.skipif(not HAS_OPEN_MPI_4, reason="only Open MPI 4 or PMIx 4 fails in this way")
needs_slurm_22 = pytest.mark.skipif(not HAS_OPEN_MPI_4, reason="a later Slurm does not fail in this way")


def can_run(mpi, via):
    return HAS_PMIX or mpi is None or (mpi != OPENMPI4 and (via != "srun" or mpi.slurm_plugin != "pmix"))
