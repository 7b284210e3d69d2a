"""What one rank does in the middle of a framework's job, given the arguments CULPRIT TURN [STEPS]."""
import os
import sys
import time

TURNING_STEP = 4
CULPRIT, TURN = int(sys.argv[1]), sys.argv[2]
STEPS = int(sys.argv[3]) if len(sys.argv) > 3 else 10


def fetch_shard():
    time.sleep(3600)  # the shard never comes


def take_turn(rank, step):
    if (rank, step) == (0, 1):
        print("started", flush=True)
    time.sleep(0.05)
    if (rank, step) != (CULPRIT, TURNING_STEP):
        return
    if TURN == "sleep":
        fetch_shard()
    until = time.monotonic() + float(os.environ.get("EVALUATION", 0))
    while TURN == "evaluate" and time.monotonic() < until:
        sum(range(10_000))
