"""H7: real applications, bare and in Apptainer, run without a word from pmix-watch."""
import pytest

from harness import CONDA, SEVERAL_TIMEOUTS
from harness.container import apptainer_exec
from harness.matrix import choices
from harness.mpi import INTEL

pytestmark = pytest.mark.parametrize("contained", [False, True], ids=["bare", "apptainer"])

# These exchange many small messages, which crawl when two spinning ranks have to share a core.
YIELDING = {"OMPI_MCA_mpi_yield_when_idle": 1, "I_MPI_THREAD_YIELD": 2, "I_MPI_SPIN_COUNT": 1}

# HPCC reads the first word of each line after the second.
HPCC_INPUT = {
    "output file": "HPL.out", "output device": 8, "problem sizes": 1, "N": 600, "block sizes": 1, "NB": 64,
    "process mapping": 0, "grids": 1, "P": 1, "Q": 2, "threshold": 16.0, "panel factorisations": 1,
    "PFACT": 2, "stopping criteria": 1, "NBMIN": 4, "panel counts": 1, "NDIV": 2,
    "recursive factorisations": 1, "RFACT": 1, "broadcasts": 1, "BCAST": 1, "depths": 1, "DEPTH": 1,
    "SWAP": 2, "swapping threshold": 64, "L1 form": 0, "U form": 0, "equilibration": 1, "alignment": 8,
    "separator": "#", "more PTRANS sizes": 0, "PTRANS N": 0, "more PTRANS block sizes": 0, "PTRANS NB": 0,
}


@pytest.fixture
def nodes():
    return 2


@pytest.fixture
def container(site, contained):
    return apptainer_exec(site) if contained else []


@choices(via=("srun", "sbatch"))
def test_h7_lammps(launch, container):
    script = launch.program("melt.lammps")
    job = launch.run(*container, "lmp", "-in", script, "-var", "seconds", SEVERAL_TIMEOUTS)

    job.healthy()
    assert "on 2 procs" in job.stdout


@choices(via=("srun", "sbatch"))
def test_h7_hpcc(launch, container):
    lines = [f"{value} {meaning}\n" for meaning, value in HPCC_INPUT.items()]
    (launch.site.work_dir / "hpccinf.txt").write_text("".join(["\n", "\n", *lines]))
    launch.run(*container, "hpcc", environment=YIELDING).healthy()

    results = (launch.site.work_dir / "hpccoutf.txt").read_text()
    assert "Success=1" in results and "CommWorldProcs=2" in results


@choices(mpi=(INTEL,), via=("srun", "sbatch"))
def test_h7_intel_mpi_benchmarks(launch, container):
    benchmarks = ("PingPong", "Sendrecv", "Allreduce", "Alltoall", "Bcast", "Barrier")
    job = launch.run(
        *container, CONDA / "intelmpi/bin/IMB-MPI1", *benchmarks,
        "-msglog", "10:13", "-iter", 100000, "-time", 0.25, environment=YIELDING,
    )

    job.healthy()
    assert "#processes = 2" in job.stdout and "All processes entering MPI_Finalize" in job.stdout


@choices(via=("srun", "sbatch"))
def test_h7_mpi4py(launch, container):
    job = launch.run(*container, launch.program("monte_carlo.py"), SEVERAL_TIMEOUTS)

    job.healthy()
    assert job.stdout.count("pi is about 3.1") == 1
