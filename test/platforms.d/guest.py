"""What the scenarios of several platforms share."""
import dataclasses
import os
from pathlib import Path

from harness.launch import Launch
from harness.mpi import OPENMPI4
from harness.programs import line_of
from harness.record import place_of

PLATFORM = os.environ["PLATFORM"]
FOLDER = Path("/guest")
PREFIX = FOLDER / "prefix"

# In seconds of the guest's clock.
TIMEOUT = 4

# Every component that Open MPI tries costs an emulator dearly, and the ranks share one processor.
OVER_TCP = dataclasses.replace(OPENMPI4, environment={
    "OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,tcp", "OMPI_MCA_osc": "pt2pt", "OMPI_MCA_coll": "basic,libnbc",
    "OMPI_MCA_mpi_yield_when_idle": 1, "OMPI_MCA_hwloc_base_binding_policy": "none",
    "HWLOC_PLUGINS_PATH": "/nonexistent", "HWLOC_COMPONENTS": "-x86,-linuxio",
})


class Prebuilt:
    """Stands in for the harness's Builder, with the programs that build.sh made."""

    def build(self, mpi, name, flags=()):
        return FOLDER / "programs" / (" ".join(flags) or "-O2") / name


def two_ranks(site, via="srun", nodes=2, mpi=OVER_TCP):
    return Launch(site, mpi, via, nodes, per_node=2 // nodes)


def check_healthy_step_is_left_alone(launch, flags=()):
    job = launch.run(launch.program("allreduce_loop", flags), 0, 2 * TIMEOUT, watch=TIMEOUT)
    record = job.survived()

    assert "finished with 2 ranks" in job.stdout
    assert record["verdict"] == "healthy"
    # A slow start may be warned of. The loop may not.
    assert "run" not in [stall["phase"] for stall in record["past_stalls"]]


def check_sleeping_rank_is_named(launch, flags=()):
    job = launch.run(launch.program("absent_rank", flags), launch.culprit, watch=TIMEOUT)
    record = job.killed(TIMEOUT)

    sleeps_at, waits_at = line_of("support.c", "pause()"), line_of("absent_rank", "MPI_Allreduce")
    launch.check_blame(record, "rank_absent")
    assert record.stall == ("idle", "run")
    assert [place_of(frame) for frame in record.group_of(launch.culprit)["stack"][:2]] == [
        ("wait_for_licence", "support.c", sleeps_at),
        ("main", "absent_rank.c", line_of("absent_rank", "wait_for_licence")),
    ]
    assert record.ranks_in("MPI_Allreduce") == launch.others
    for words in f"rank {launch.culprit}", f"support.c:{sleeps_at}", f"absent_rank.c:{waits_at}":
        assert words in job.message
