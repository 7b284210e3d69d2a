#!/usr/bin/python3
"""monte_carlo.py SECONDS: estimates pi, with a collective after each batch of points."""
import sys
import time
from array import array
from random import random

from mpi4py import MPI

BATCH = 20000
world = MPI.COMM_WORLD
end = time.monotonic() + float(sys.argv[1])
hits = points = 0
while world.bcast(time.monotonic() < end):
    batch = array("l", [sum(random() ** 2 + random() ** 2 < 1 for _ in range(BATCH))])
    world.Allreduce(MPI.IN_PLACE, batch)
    hits += batch[0]
    points += BATCH * world.size
if world.rank == 0:
    print(f"pi is about {4 * hits / points:.1f}")
