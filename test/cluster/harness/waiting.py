"""Waiting for events."""
import time

from . import DEADLINE


def wait_for(what, probe, seconds=DEADLINE):
    """Returns the first true value of probe(), or fails the test at the deadline."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.05)
    return value
