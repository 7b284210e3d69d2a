"""snapshots.py SECONDS: writes one HDF5 file from all ranks, reads it back, and does so again and again."""
import sys
import time

import h5py
import numpy
from mpi4py import MPI

FIELDS, LENGTH = 3, 10000

world = MPI.COMM_WORLD
end = time.monotonic() + float(sys.argv[1])
while world.bcast(time.monotonic() < end):
    values = numpy.random.rand(LENGTH)
    with h5py.File("snapshot.h5", "w", driver="mpio", comm=world) as file:
        for number in range(FIELDS):
            field = file.create_dataset(f"field{number}", (world.size, LENGTH), dtype="f8")
            with field.collective:
                field[world.rank] = values
            assert (field[world.rank] == values).all()
