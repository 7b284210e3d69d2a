"""Each rank of these scenarios imports a framework, and six such jobs at once leave none enough of two cores."""
import contextlib
import fcntl
import os

import pytest

from harness.packages import BUILD_SECONDS
from harness.waiting import wait_for


@pytest.fixture(autouse=True)
def a_core_of_its_own(request, shared_folder):
    def take_one():
        for core in os.sched_getaffinity(0):
            lock = held.enter_context((shared_folder / f"core-{core}.lock").open("w"))
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return True
            held.close()

    with contextlib.ExitStack() as held:
        if request.config.getoption("full"):
            wait_for("a core", take_one, BUILD_SECONDS)
        yield
