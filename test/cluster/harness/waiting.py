"""Waiting for events."""
import time

from . import DEADLINE


def wait_for(what, probe, seconds=DEADLINE):
    """Returns the first true value of probe(), or fails the test at the deadline."""
    asked_at = time.monotonic()
    deadline = asked_at + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        # A probe that starts programs takes a processor from the scenario.
        time.sleep(max(0.05, min(3 * (time.monotonic() - asked_at), 0.3)))
        asked_at = time.monotonic()
    return value
