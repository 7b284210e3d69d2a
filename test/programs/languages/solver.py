#!/usr/bin/python3
"""solver.py RANK 0 absent|mismatch|raise: what that rank does in place of an allreduce."""
import queue
import sys
from array import array

from mpi4py import MPI


def step(fault):
    if fault == "absent":
        queue.Queue().get()
    elif fault == "mismatch":
        MPI.COMM_WORLD.Barrier()
    elif fault == "raise":
        raise ValueError("the mesh has no cells")
    MPI.COMM_WORLD.Allreduce(MPI.IN_PLACE, array("i", [1]))


step(None)
step(sys.argv[3] if MPI.COMM_WORLD.rank == int(sys.argv[1]) else None)
