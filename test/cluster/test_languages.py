"""Whatever the language, the record has the C name of the call and the user's own line."""
from typing import NamedTuple

import pytest

from harness.cluster import output_of
from harness.matrix import choices, under_srun
from harness.mpi import MPICH4, OPENMPI4
from harness.programs import build_id_of, line_of, source_of
from harness.release import needs_pmix


class Language(NamedTuple):
    program: str
    flags: tuple
    step: str  # the function that communicates
    sleeper: str  # the function in which the absent rank sleeps, ...
    sleeps_in: str  # its file ...
    sleeps_at: str  # and the text of its line


def fortran(*flags):
    return Language(
        "solver_fortran", flags, "solver::step", "solver::wait_for_licence", "solver_fortran", "call sleep",
    )


COMPILED = {
    "cxx": Language(
        "solver_cxx", (), "solver::Mesh::step", "solver::Mesh::wait_for_licence", "solver_cxx", "held_twice",
    ),
    "mpif_h": fortran(),
    "use_mpi": fortran("-DUSE_MPI"),
    "use_mpi_f08": fortran("-DUSE_MPI_F08"),
    "openmp": Language("solver_openmp", ("-fopenmp",), "step", "wait_for_licence", "support.c", "pause()"),
}

for_each_language = pytest.mark.parametrize("language", COMPILED.values(), ids=COMPILED)

# Fortran modules fit only the compiler that made them, so these take Debian's two MPIs.
with_debians_mpis = under_srun(mpi=(OPENMPI4, MPICH4), per_node=(1,))


@pytest.fixture
def nodes():
    return 3


def check_frame(group, function, source, text):
    frame = group["stack"][0]
    assert frame["function"].startswith(function)
    assert (frame["file"], frame["line"]) == (source_of(source).name, line_of(source, text))


@for_each_language
@with_debians_mpis
@pytest.mark.variations
def test_one_rank_sleeps(launch, language):
    job = launch.run(launch.program(language.program, language.flags), launch.culprit, 0, "absent")
    record = job.killed()

    assert language.sleeper in job.message
    assert record.stall == ("idle", "run")
    launch.check_blame(record, "rank_absent")
    assert record.ranks_in("MPI_Allreduce") == launch.others
    check_frame(record.group_of(launch.culprit), language.sleeper, language.sleeps_in, language.sleeps_at)
    check_frame(record.group_of(0), language.step, language.program, "MPI_Allreduce")


@for_each_language
@with_debians_mpis
@pytest.mark.variations
def test_one_rank_calls_another_collective(launch, language):
    job = launch.run(launch.program(language.program, language.flags), launch.culprit, 0, "mismatch")
    record = job.killed()

    assert record.stall == ("deadlock", "run")
    launch.check_blame(record, "collective_mismatch")
    assert record.ranks_in("MPI_Barrier") == {launch.culprit}
    assert record.ranks_in("MPI_Allreduce") == launch.others
    check_frame(record.group_of(launch.culprit), language.step, language.program, "MPI_Barrier")


@choices()
def test_spinning_openmp_workers_are_not_work(launch):
    program = launch.program("solver_openmp", ("-fopenmp",))
    spin = {"OMP_WAIT_POLICY": "active", "GOMP_SPINCOUNT": "infinite"}
    record = launch.run(program, launch.culprit, 0, "absent", environment=spin).killed()

    assert record.stall == ("idle", "run")
    launch.check_blame(record, "rank_absent")


@choices(via=("srun", "sbatch"))
@pytest.mark.parametrize("fault, kind, code, call", [
    ("absent", "idle", "rank_absent", None), ("mismatch", "deadlock", "collective_mismatch", "MPI_Barrier"),
], ids=["absent_rank", "mismatch"])
@needs_pmix
def test_an_mpi4py_hang_names_its_call(launch, fault, kind, code, call):
    record = launch.start("solver.py", 0, fault).killed()

    assert record.stall == (kind, "run")
    launch.check_blame(record, code)
    assert record.group_of(launch.culprit)["call"] == call
    assert record.ranks_in("MPI_Allreduce") == launch.others


@under_srun(per_node=(1,))
@pytest.mark.parametrize("program, code, function", [
    ("absent_rank", "rank_absent", "wait_for_licence"), ("mismatch", "collective_mismatch", "main"),
], ids=["absent_rank", "mismatch"])
def test_a_stripped_binary_gives_module_offset_and_build_id(launch, program, code, function):
    with_symbols = launch.site.work_dir / launch.program(program)
    output_of("strip", "-o", launch.site.work_dir / "stripped", with_symbols)
    record = launch.run("./stripped", launch.culprit).killed()

    launch.check_blame(record, code)
    assert record.ranks_in("MPI_Allreduce") == launch.others
    frame = record.group_of(launch.culprit)["stack"][0]
    assert frame["module"].endswith("stripped")
    assert frame["build_id"] == build_id_of(with_symbols)
    offset = hex(int(str(frame["offset"]), 0))
    assert output_of("addr2line", "--functions", "--exe", with_symbols, offset).split()[0] == function
