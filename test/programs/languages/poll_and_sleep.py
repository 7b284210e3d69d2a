"""poll_and_sleep.py RANK SECONDS: the others poll politely for a rank that computes that long, or with 0 hangs."""
import sys
import threading
import time

from mpi4py import MPI

world, chosen, seconds = MPI.COMM_WORLD, int(sys.argv[1]), float(sys.argv[2])
world.Barrier()
if world.rank == chosen:
    threading.Event().wait(0 if seconds else None)
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass
    for rank in set(range(world.size)) - {chosen}:
        world.send("done", rank)
else:
    while not world.Iprobe(source=chosen):
        time.sleep(0.1)
    world.recv(source=chosen)
