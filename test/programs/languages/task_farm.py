"""For `python3 -m mpi4py.futures`: the one task never ends."""
import threading

from mpi4py.futures import MPIPoolExecutor


def task():
    threading.Event().wait()


if __name__ == "__main__":
    with MPIPoolExecutor() as pool:
        pool.submit(task).result()
