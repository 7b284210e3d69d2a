"""Iterates for a while. Then one rank writes a checkpoint and another reads it back, each for longer than `busy`."""
import sys
import time

import h5py
import numpy
from mpi4py import MPI

PAUSE = 0.05  # which a slow file system would take
world = MPI.COMM_WORLD
blocks = int(float(sys.argv[1]) / PAUSE)
field = numpy.random.default_rng(world.rank).random(1 << 13)


def iterate(seconds):
    end = time.monotonic() + seconds
    while world.allreduce(time.monotonic() < end, MPI.LAND):
        world.Allreduce(MPI.IN_PLACE, field, MPI.MAX)


iterate(3)
if world.rank == 0:
    with h5py.File("checkpoint.h5", "w") as checkpoint:
        for block in range(blocks):
            checkpoint[f"block {block}"] = field
            time.sleep(PAUSE)
iterate(1)
if world.rank == world.size - 1:
    with h5py.File("checkpoint.h5") as checkpoint:
        for block in range(blocks):
            field += checkpoint[f"block {block}"]
            time.sleep(PAUSE)
iterate(1)
