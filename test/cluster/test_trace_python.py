"""With py-spy, a Python rank's stack is the script's. That needs no `trace`."""
import os

import pytest

from harness import CONDA, TIMEOUT, conda
from harness.matrix import choices
from harness.programs import line_of
from harness.record import place_of
from harness.release import needs_pmix


@pytest.fixture
def nodes():
    return 2


def path_with(directory):
    return {"PATH": f"{directory}:{os.environ['PATH']}"}


@choices(via=("srun", "sbatch"), watch=(str(TIMEOUT), f"{TIMEOUT},trace"))
@needs_pmix
def test_the_message_and_the_record_show_the_script(launch, watch):
    conda.require("py-spy")
    job = launch.start("solver.py", 0, "absent", watch=watch, environment=path_with(CONDA / "py-spy/bin"))
    record = job.killed()

    sleeps_at, waits_at = line_of("solver.py", ".get()"), line_of("solver.py", ".Allreduce")
    launch.check_blame(record, "rank_absent")
    sleeper, waiter = record.group_of(launch.culprit), record.group_of(0)
    assert place_of(sleeper["stack"][0]) == ("step", "solver.py", sleeps_at)
    assert sleeper["inside"] == "queue.get"
    assert (waiter["call"], place_of(waiter["stack"][0])) == ("MPI_Allreduce", ("step", "solver.py", waits_at))
    assert f"solver.py:{sleeps_at}" in job.message and f"solver.py:{waits_at}" in job.message


@choices()
@needs_pmix
def test_a_py_spy_that_never_answers_leaves_the_native_frames(launch):
    launch.site.script("py-spy", "exec /usr/bin/sleep 1000")
    record = launch.start("solver.py", 0, "absent", environment=path_with(launch.site.work_dir)).killed()

    launch.check_blame(record, "rank_absent")
    assert any(frame["module"].startswith("python3") for frame in record.group_of(launch.culprit)["stack"])
