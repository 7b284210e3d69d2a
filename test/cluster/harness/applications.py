"""What it takes to run real applications on a small machine."""
from . import CONDA

# These exchange many small messages, which crawl when two spinning ranks have to share a core.
YIELDING = {"OMPI_MCA_mpi_yield_when_idle": 1, "I_MPI_THREAD_YIELD": 2, "I_MPI_SPIN_COUNT": 1}

# HPCC reads the first word of each line after the second.
HPCC_INPUT = {
    "output file": "HPL.out", "output device": 8, "problem sizes": 1, "N": 600, "block sizes": 1, "NB": 64,
    "process mapping": 0, "grids": 1, "P": 1, "Q": 2, "threshold": 16.0, "panel factorisations": 1,
    "PFACT": 2, "stopping criteria": 1, "NBMIN": 4, "panel counts": 1, "NDIV": 2,
    "recursive factorisations": 1, "RFACT": 1, "broadcasts": 1, "BCAST": 1, "depths": 1, "DEPTH": 1,
    "SWAP": 2, "swapping threshold": 64, "L1 form": 0, "U form": 0, "equilibration": 1, "alignment": 8,
    "separator": "#", "more PTRANS sizes": 0, "PTRANS N": 0, "more PTRANS block sizes": 0, "PTRANS NB": 0,
}


def write_hpcc_input(directory, **changes):
    lines = [f"{value} {meaning}\n" for meaning, value in (HPCC_INPUT | changes).items()]
    (directory / "hpccinf.txt").write_text("".join(["\n", "\n", *lines]))


def intel_benchmarks(seconds_each):
    """The command for six benchmarks, each with five message sizes. -time does not count the barriers of -sync."""
    return [
        CONDA / "intelmpi/bin/IMB-MPI1", "PingPong", "Sendrecv", "Allreduce", "Alltoall", "Bcast", "Barrier",
        "-msglog", "10:13", "-iter", 100000, "-time", seconds_each, "-sync", "off",
    ]
