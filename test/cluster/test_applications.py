"""Real applications, bare and in Apptainer, run without a word from pmix-watch."""
import pytest

from harness import SEVERAL_TIMEOUTS
from harness.applications import YIELDING, intel_benchmarks, write_hpcc_input
from harness.container import apptainer_exec
from harness.matrix import choices
from harness.mpi import INTEL
from harness.release import needs_pmix

pytestmark = pytest.mark.parametrize("contained", [False, True], ids=["bare", "apptainer"])


@pytest.fixture
def nodes():
    return 2


@pytest.fixture
def container(site, contained):
    return apptainer_exec(site) if contained else []


@choices(via=("srun", "sbatch"))
@needs_pmix
def test_lammps_is_left_alone(launch, container):
    script = launch.program("melt.lammps")
    job = launch.run(*container, "lmp", "-in", script, "-var", "seconds", SEVERAL_TIMEOUTS)

    job.healthy()
    assert "on 2 procs" in job.stdout


@choices(via=("srun", "sbatch"))
@needs_pmix
def test_hpcc_is_left_alone(launch, container):
    write_hpcc_input(launch.site.work_dir)
    launch.run(*container, "hpcc", environment=YIELDING).healthy()

    results = (launch.site.work_dir / "hpccoutf.txt").read_text()
    assert "Success=1" in results and "CommWorldProcs=2" in results


@choices(mpi=(INTEL,), via=("srun", "sbatch"))
def test_the_intel_mpi_benchmarks_are_left_alone(launch, container):
    job = launch.run(*container, *intel_benchmarks(seconds_each=0.25), environment=YIELDING)

    job.healthy()
    assert "#processes = 2" in job.stdout and "All processes entering MPI_Finalize" in job.stdout


@choices(via=("srun", "sbatch"))
@needs_pmix
def test_an_mpi4py_program_is_left_alone(launch, container):
    job = launch.run(*container, launch.program("monte_carlo.py"), SEVERAL_TIMEOUTS)

    job.healthy()
    assert job.stdout.count("pi is about 3.1") == 1
