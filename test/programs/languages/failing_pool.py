"""Each child of the pool imports MPI again and dies of that, and the pool replaces it for ever.

The arguments are the ranks that start a pool.
"""
import multiprocessing
import sys

from mpi4py import MPI

if __name__ == "__main__":
    MPI.COMM_WORLD.Barrier()
    if str(MPI.COMM_WORLD.rank) in sys.argv[1:]:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(abs, (0,))
    MPI.COMM_WORLD.Barrier()
