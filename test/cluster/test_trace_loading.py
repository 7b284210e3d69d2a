"""The flight recorder loads beside other tools, and where it cannot, the job does not notice."""
from dataclasses import replace

import pytest

from harness import TIMEOUT
from harness.container import apptainer_exec
from harness.matrix import choices
from harness.mpi import MPICH5, NO_MPI, OPENMPI4
from harness.programs import SHARED
from harness.record import ranks_of

TRACE = f"{TIMEOUT},trace"
BARRIERS = 5

# The MPI standard's own binary interface is one that the recorder does not know.
UNKNOWN_MPI = replace(
    MPICH5, name="standard-abi", flags=("-DMPI_ABI", *(flag + "_abi" * (flag == "-lmpi") for flag in MPICH5.flags)),
)


@pytest.fixture
def nodes():
    return 2


def check_recorded(record):
    assert record.finding("calls_completed")["evidence"]["calls_of_0-1"] == str(BARRIERS + 3)
    assert "not_traced" not in record.codes(["info"])


def check_only_watched(job, reason):
    finding = job.healthy().finding("not_traced")
    assert job.stderr == "" and "finished with 2 ranks" in job.stdout
    assert ranks_of(finding) == {0, 1} and reason in finding["summary"]


@choices(mpi=(OPENMPI4, MPICH5))
@pytest.mark.parametrize("how", ["preloaded", "preloaded_by_a_script", "linked"])
def test_a_pmpi_tool_and_the_recorder_both_see_every_call(launch, how):
    tool = launch.site.work_dir / launch.program("barrier_counter", SHARED)
    program = launch.program("imbalanced", (f"-Wl,--no-as-needed,{tool}",) if how == "linked" else ())
    if how == "preloaded_by_a_script":
        program = launch.site.script("with_tool", f'LD_PRELOAD={tool} {program} "$@"')
    # Through Slurm, so that srun itself does not get the tool.
    options = [f"--export=ALL,LD_PRELOAD={tool}"] if how == "preloaded" else []
    job = launch.run(*options, program, 1, BARRIERS, watch=TRACE)

    check_recorded(job.healthy())
    assert job.stdout.count(f"the tool counted {BARRIERS} barriers") == 2


@choices()
def test_the_recorder_follows_wrappers_and_multi_prog(launch):
    program = launch.program("imbalanced")
    wrapper = launch.site.script("wrapper", 'env nice timeout 60 "$@" | cat')
    (launch.site.work_dir / "tasks").write_text(f"0 {program} 1 {BARRIERS}\n1 {wrapper} {program} 1 {BARRIERS}\n")

    check_recorded(launch.run("--multi-prog", "tasks", watch=TRACE).healthy())


@choices(nodes=(1,))
@pytest.mark.parametrize("own", [None, "libm.so.6"], ids=["none", "own_preload"])
def test_programs_see_the_environment_that_they_would_without_trace(launch, own):
    script = launch.site.script("show", 'echo "${LD_PRELOAD-unset}"; printenv LD_PRELOAD || echo unset')
    job = launch.run(script, watch=TRACE, environment={"LD_PRELOAD": own} if own else None)

    assert job.healthy()["findings"] == []
    assert job.stdout.split() == [own or "unset"] * 2 and job.stderr == ""


@choices(via=("srun", "sbatch"))
def test_a_container_without_the_library(launch):
    # The image hides Slurm's PMIx store, which a client that looks for it complains of.
    job = launch.run(*apptainer_exec(launch.site), launch.program("imbalanced"), 1, BARRIERS, watch=TRACE,
                     environment={"PMIX_MCA_gds": "hash"})

    check_only_watched(job, "not loaded")


@choices()
def test_a_container_into_which_the_user_brings_the_library(launch):
    library = launch.site.cluster.prefix / "libexec/pmix-watch/libpmix_watch_recorder.so"
    inside = f"/tmp/{library.name}"
    container = apptainer_exec(launch.site, f"--bind={library}:{inside}", f"--env=LD_PRELOAD={inside}")

    check_recorded(launch.run(*container, launch.program("imbalanced"), 1, BARRIERS, watch=TRACE).healthy())


@choices(mpi=(MPICH5,))
def test_a_mount_that_hides_the_library(launch):
    helpers = launch.site.cluster.prefix / "libexec"
    hide = launch.site.script("hide", f'mount -t tmpfs none {helpers} && exec "$@"')
    program = launch.program("imbalanced")
    job = launch.run("unshare", "--map-root-user", "--mount", hide, program, 1, BARRIERS, watch=TRACE)

    check_only_watched(job, "not loaded")


@choices(mpi=(MPICH5,))
def test_a_program_with_address_sanitizer(launch):
    program = launch.program("imbalanced", ("-fsanitize=address",))
    job = launch.run(program, 1, BARRIERS, watch=TRACE, environment={"ASAN_OPTIONS": "detect_leaks=0"})

    check_only_watched(job, "not loaded")


@choices(mpi=(UNKNOWN_MPI,))
def test_an_unknown_mpi(launch):
    check_only_watched(launch.start("imbalanced", BARRIERS, watch=TRACE), "does not know this MPI")


@choices()
def test_a_hang_behind_a_static_wrapper_is_still_ended_from_outside(launch):
    wrapper = launch.site.program(NO_MPI, "exec_arguments", ("-static",))
    job = launch.run(wrapper, launch.program("absent_rank"), 1, watch=TRACE)
    record = job.killed()

    launch.check_blame(record, "rank_absent")
    assert ranks_of(record.finding("not_traced")) == launch.ranks
    assert "ld.so" not in job.stderr
