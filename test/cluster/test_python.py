"""A Python rank's stack is the script's, and the exception that it handles is named."""
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from harness import CONDA, TIMEOUT, conda
from harness.cluster import output_of
from harness.container import apptainer_exec
from harness.matrix import choices
from harness.programs import SHARED, line_of
from harness.record import place_of
from harness.release import needs_pmix

pytestmark = needs_pmix


def pytest_generate_tests(metafunc):
    if "python" in metafunc.fixturenames:
        further = conda.FURTHER_PYTHONS if metafunc.config.getoption("full") else ()
        metafunc.parametrize("python", ["debian", *conda.PYTHONS, *further])


@pytest.fixture
def nodes():
    return 2


def at(function, text):
    return function, "places.py", line_of("places.py", text)


ASLEEP, IN_FENCE = at("asleep", "# sleeps"), at("fence", "# waits")

# For each function of places.py: the stack's first frames, and the exception.
PLACES = {
    "fence": ([IN_FENCE, at("<module>", "PMIX_RANK")], None),
    "asleep": ([ASLEEP, at("<module>", "PMIX_RANK")], None),
    "in_compiled_code": ([("wait_in_library", "wait_in_library.c", line_of("wait_in_library", "pause()")),
                          at("in_compiled_code", ".wait_in_library()")], None),
    "in_a_second_thread": ([IN_FENCE, at("work", "# of the second thread")], None),
    "in_hot_code": ([ASLEEP, at("__init__", "# in a constructor"), at("meshes", "yield Mesh")], None),
    "far_down": ([ASLEEP, ("größe", "网格🙂.py", 40302), ("<module>", "网格🙂.py", 40303)], None),
    "leaving_a_block": ([IN_FENCE, at("__exit__", "# on the way out")], "KeyError"),
    "in_a_handler_of_a_library": ([ASLEEP], None),
    "in_both_handlers": ([ASLEEP], "ZeroDivisionError"),
    "after_the_last_item": ([ASLEEP], None),
    "after_an_uncaught_exception": ([], "ValueError"),
}


def run_places(launch, python, places, **how):
    launch.nodes, launch.per_node = 1, len(places)
    launch.program("wait_in_library", SHARED)
    return launch.run(*python, launch.program("places.py"), *places, **how)


def check_places(record, places):
    for rank, place in enumerate(places):
        frames, exception = PLACES[place]
        group = record.group_of(rank)
        assert [place_of(frame) for frame in group["stack"][:len(frames)]] == frames, place
        assert group.get("exception") == exception, place
    assert "not_observable" not in record.codes()


@choices(via=("srun", "sbatch"), watch=(str(TIMEOUT), f"{TIMEOUT},trace"))
@pytest.mark.variations
def test_the_message_and_the_record_show_the_script(launch, watch):
    job = launch.start("solver.py", 0, "absent", watch=watch)
    record = job.killed()

    sleeps_at, waits_at = line_of("solver.py", ".get()"), line_of("solver.py", ".Allreduce")
    launch.check_blame(record, "rank_absent")
    sleeper, waiter = record.group_of(launch.culprit), record.group_of(0)
    assert place_of(sleeper["stack"][0]) == ("step", "solver.py", sleeps_at)
    assert sleeper["inside"] == "queue.get"
    assert (waiter["call"], place_of(waiter["stack"][0])) == ("MPI_Allreduce", ("step", "solver.py", waits_at))
    assert f"solver.py:{sleeps_at}" in job.message and f"solver.py:{waits_at}" in job.message


def test_each_version_is_read(launch, python):
    if python != "debian":
        conda.require(python)
    program = sys.executable if python == "debian" else CONDA / python / "bin/python3"
    job = run_places(launch, [program], PLACES)

    check_places(job.killed(), PLACES)
    assert "while handling ValueError" in job.message


def test_a_container_with_its_own_python_and_thread_ids(launch):
    oldest, inside = conda.PYTHONS[0], "/tmp/python"
    conda.require(oldest)
    container = apptainer_exec(launch.site, "--pid", "--no-mount=tmp", "--writable-tmpfs")
    (container[-1] / inside.lstrip("/")).mkdir()
    container.insert(-1, f"--bind={CONDA / oldest}:{inside}")
    places = ["in_a_second_thread", "in_both_handlers"]
    job = run_places(launch, [*container, f"{inside}/bin/python3"], places, environment={"PMIX_MCA_gds": "hash"})

    check_places(job.killed(), places)


def test_a_program_that_embeds_python(launch):
    program = launch.program("embed_python", [f"-l:{sysconfig.get_config_var('INSTSONAME')}"])
    record = launch.run(program, launch.culprit).killed()

    assert [place_of(frame) for frame in record.group_of(launch.culprit)["stack"]] == [
        ("plot", "<string>", 3), ("<module>", "<string>", 4),
        ("main", "embed_python.c", line_of("embed_python", "def plot")),
    ]
    assert place_of(record.group_of(0)["stack"][0]) == ("main", "embed_python.c", line_of("embed_python", "Barrier"))


def test_a_task_farm_shows_the_script_and_not_the_pool(launch):
    job = launch.run(sys.executable, "-m", "mpi4py.futures", launch.program("task_farm.py"),
                     watch=f"{TIMEOUT},idle=never,busy=never")
    record = job.warned()

    assert [place_of(record.group_of(rank)["stack"][0]) for rank in (0, 1)] == [
        ("<module>", "task_farm.py", line_of("task_farm.py", ".result()")),
        ("task", "task_farm.py", line_of("task_farm.py", ".wait()")),
    ]
    job.cancelled()


def copy_as_version_3_99(program, copy):
    [address] = re.findall(r"(\w+) \w Py_Version$", output_of("nm", "--dynamic", program), re.MULTILINE)
    shown = output_of("objdump", "--full-contents", "--file-offsets", f"--start-address=0x{address}",
                      f"--stop-address={int(address, 16) + 8}", program)
    shutil.copy(program, copy)
    with copy.open("r+b") as file:
        file.seek(int(re.search(r"file offset: (\w+)", shown)[1], 16) + 2)
        file.write(bytes([99]))


def test_an_unknown_version_leaves_native_frames_and_says_so(launch):
    copy_as_version_3_99(Path(sys.executable).resolve(), launch.site.work_dir / "future")
    job = run_places(launch, ["./future"], ["fence", "asleep"])
    record = job.killed()

    assert record.leading["code"] == "rank_absent" and record.suspects == {1}
    assert "Python 3.99" in record.finding("not_observable")["summary"] and "Python 3.99" in job.message
    assert record.group_of(1)["stack"][0]["module"] == "future"
