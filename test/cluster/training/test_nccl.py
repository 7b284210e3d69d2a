"""NCCL with no framework in the process, on a stand-in for it and for the driver. That is no GPU."""
import pytest

from harness import TIMEOUT
from harness.mpi import NO_MPI
from harness.programs import SHARED, line_of
from harness.record import place_of

KILL = f"{TIMEOUT},busy=5,nccl=kill"


@pytest.fixture
def start(site, builder):
    library = builder.build(NO_MPI, "gpu_stand_in", (*SHARED, "-Wl,-soname,./libnccl.so.2"))
    (site.work_dir / "libnccl.so.2").write_bytes(library.read_bytes())
    (site.work_dir / site.program(NO_MPI, "reduction_library", SHARED)).rename(site.work_dir / "libcuda.so.1")
    program = site.program(NO_MPI, "nccl_loop", (str(library),))

    return lambda turn, way, watch=KILL: site.start([
        "srun", "-w", "n[1-2]", "-n3", f"--pmix-watch={watch}", "env", "LD_PRELOAD=./libcuda.so.1", program, 2, turn,
        way])


@pytest.mark.variations
@pytest.mark.parametrize("way, kind, call", [("connect", "idle", "ncclAllToAll"), ("calls", "busy", None),
                                             ("graph", "busy", None)])
def test_the_rank_that_does_not_come_is_named(start, way, kind, call):
    record = start("sleep", way).killed()

    assert (record["runtime"], record["stall"]["kind"]) == ("nccl", kind)
    assert (record.leading["code"], record.suspects) == ("rank_absent", {2})
    assert record.group_of(0)["call"] == call
    assert place_of(record.group_of(2)["stack"][0])[2] == line_of("nccl_loop.c", "never comes")


def test_without_nccl_kill_it_is_only_warned_of(start):
    job = start("sleep", "connect", watch=TIMEOUT)
    job.wait_while_running("the warning", lambda: "it would be killed now, but for nccl=warn" in job.message)

    assert job.cancelled()["stall"]["limit_reached"]


@pytest.mark.parametrize("way", [pytest.param("calls", marks=pytest.mark.only_in_full), "graph"])
def test_many_short_kernels_without_a_collective_are_no_stall(start, way):
    assert start("evaluate", way, watch="4,nccl=kill").healthy()["runtime"] == "nccl"
