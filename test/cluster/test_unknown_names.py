"""Libraries, threads and launchers under names that no list holds. The verdict is the same."""
import re
import shutil
from pathlib import Path

import pytest

from harness import SEVERAL_TIMEOUTS, TIMEOUT
from harness.cluster import output_of
from harness.matrix import choices
from harness.mpi import MPICH5, NO_MPI, OPENMPI4
from harness.programs import SHARED
from harness.release import needs_open_mpi_4

PARTS_OF_MPI = r"lib(mpi|open-|uc[pstm]|fabric|pmix|event|hwloc)"
MULTIPLE = {"OMPI_MPI_THREAD_LEVEL": 3}


@pytest.fixture
def nodes():
    return 2


@pytest.fixture(autouse=True)
def watched_by_the_site(site):
    site.configure(f"default=on timeout={TIMEOUT}")


def disguise(site, program, pattern):
    """Copies the program's libraries that match to other names, which is what its mappings then show."""
    folder = site.work_dir / "disguised"
    folder.mkdir()
    libraries = re.findall(r"(\S+) => (/\S+)", output_of("ldd", site.work_dir / program))
    for number, (name, path) in enumerate(libraries):
        if re.match(pattern, name):
            shutil.copy(path, folder / f"libzebra{number}.so")
            (folder / name).symlink_to(f"libzebra{number}.so")
        else:
            (folder / name).symlink_to(path)
    assert any(folder.glob("libzebra*"))
    return {"LD_LIBRARY_PATH": folder}


def check_deadlock_is_killed_on_time(job):
    record = job.killed()
    assert record.stall == ("deadlock", "run")
    assert not job.warnings
    return record


@choices(mpi=(OPENMPI4, MPICH5))
@pytest.mark.parametrize("name", ["libmpi_solver.so", "libpsmile.MPI1.so"])
def test_a_solver_in_a_library_that_is_named_like_mpi(launch, name):
    site = launch.site
    shutil.copy(site.work_dir / launch.program("allreduce_loop", (*SHARED, "-Dmain=run")), site.work_dir / name)
    caller = site.program(NO_MPI, "call_library")

    launch.run(caller, f"./{name}", 0, SEVERAL_TIMEOUTS, watch=None).healthy()


@choices(per_node=(1, 2))
@pytest.mark.parametrize("mpi", [OPENMPI4, MPICH5], ids=lambda mpi: mpi.name)
def test_a_deadlock_in_an_mpi_whose_libraries_have_other_names(launch):
    program = launch.program("receive_first")
    job = launch.run(program, watch=None, environment=disguise(launch.site, program, PARTS_OF_MPI))
    record = check_deadlock_is_killed_on_time(job)

    assert record.ranks_in("MPI_Recv") == launch.ranks
    assert record.group_of(0)["stack"][0]["function"] == "main"
    assert record["versions"]["mpi"].startswith("Open MPI" if launch.mpi == OPENMPI4 else "MPICH")


@choices(mpi=(OPENMPI4, MPICH5))
def test_a_healthy_step_in_an_mpi_whose_libraries_have_other_names(launch):
    program = launch.program("allreduce_loop")
    environment = disguise(launch.site, program, PARTS_OF_MPI)

    launch.run(program, 0, SEVERAL_TIMEOUTS, watch=None, environment=environment).healthy()


@choices(mpi=(OPENMPI4, MPICH5))
@pytest.mark.parametrize("runtime", ["renamed", "static"])
def test_the_threads_of_any_openmp_may_spin_in_a_deadlock(launch, runtime):
    environment = {"OMP_WAIT_POLICY": "active", "GOMP_SPINCOUNT": "infinite"}
    if runtime == "static":
        program = launch.program("openmp_then_receive", ("-fopenmp", "-l:libgomp.a"))
        assert "libgomp" not in output_of("ldd", launch.site.work_dir / program)
    else:
        program = launch.program("openmp_then_receive", ("-fopenmp",))
        environment |= disguise(launch.site, program, "libgomp")

    check_deadlock_is_killed_on_time(launch.run(program, watch=None, environment=environment))


def with_library_thread(launch, name, environment):
    library = launch.site.work_dir / launch.site.program(NO_MPI, "library_thread", SHARED)
    command = ["env", f"LD_PRELOAD={library}", launch.program(name), launch.culprit]
    return launch.run(*command, watch=None, environment=environment)


@choices(mpi=(OPENMPI4, MPICH5))
def test_a_thread_cannot_end_a_deadlock_unless_mpi_admits_threads(launch):
    check_deadlock_is_killed_on_time(with_library_thread(launch, "receive_first", {}))


@choices(mpi=(OPENMPI4,))
def test_a_thread_cannot_end_a_deadlock_within_one_collective(launch):
    check_deadlock_is_killed_on_time(with_library_thread(launch, "wrong_root", MULTIPLE))


@choices(mpi=(OPENMPI4,))
def test_the_thread_of_a_library_that_knows_no_mpi_defers_the_kill(launch):
    job = with_library_thread(launch, "receive_first", MULTIPLE)

    assert job.killed(6 * TIMEOUT).stall == ("deadlock", "run")
    assert 'A kill takes 6 timeouts here, since the thread "proxy" sleeps' in job.message


@choices(mpi=(OPENMPI4, MPICH5))
def test_the_programs_own_thread_keeps_a_stall_open_and_is_named(launch):
    job = launch.start("helper_thread", 3600, "timer", watch=None)
    record = job.warned()

    assert record["stall"]["kind"] == "idle"
    assert record.group_of(launch.culprit)["thread"] == "helper_thread"
    assert 'its thread "helper_thread" could end that' in job.message
    job.cancelled()


@pytest.mark.parametrize("mpi", [pytest.param(OPENMPI4, marks=needs_open_mpi_4), MPICH5], ids=lambda mpi: mpi.name)
def test_a_launcher_of_another_name(site, mpi):
    program = site.program(mpi, "receive_first")
    real = Path(shutil.which(mpi.mpirun)).resolve()
    shutil.copy(real, site.work_dir / "start_ranks")
    options = ""
    if mpi.launcher == "hydra":
        (site.work_dir / "hydra_pmi_proxy").symlink_to(real.with_name("hydra_pmi_proxy"))
        options = f"env LD_LIBRARY_PATH={real.parents[1]}/lib $PWD/start_ranks -launcher fork"
    job = site.sbatch("--nodes=1 --ntasks=2", f"{options or './start_ranks'} -n 2 {program}", mpi.environment)
    record = check_deadlock_is_killed_on_time(job)

    assert record["launcher"] == mpi.launcher
    assert record.ranks_in("MPI_Recv") == {0, 1}
