"""PyTorch's real CUDA build and NCCL backend, on stand-ins for the driver and NCCL. test/nccl runs these."""
import pytest

from harness import CONDA, SEVERAL_TIMEOUTS, usage
from harness.mpi import NO_MPI
from harness.programs import SHARED
from harness.training import ENVIRONMENT, WATCH, Training, check_place

KILL = f"{WATCH},nccl=kill"


@pytest.fixture
def start(site):
    driver = site.work_dir / "libcuda.so.1"
    (site.work_dir / site.program(NO_MPI, "gpu_stand_in", (*SHARED, "-Wl,-soname,libcuda.so.1"))).rename(driver)

    def on_stand_ins(turn, *options, watch=KILL, device="cuda", via="python"):
        return Training(site, "torch-cuda", via).start(
            turn, f"--device={device}", *options, watch=watch,
            environment={"LD_PRELOAD": driver, "TORCH_NCCL_ENABLE_TIMING": int("--hook" in options)})

    return on_stand_ins


@pytest.mark.parametrize("options", [
    ["--style=plain"], ["--style=ddp"], ["--style=ahead", "--steps=9999", "--pause=0"]])
def test_the_unfinished_operation_and_the_rank_that_never_issued_it_are_named(start, options):
    job = start("sleep", *options)
    assert job.wait() != 0 and len(job.kills) == 1
    record = job.record()

    assert record.suspects == {2} and record.ranks_in("all_reduce") == {0, 1}
    assert "Rank 2 never issued all_reduce #" in record.leading["summary"]
    if "--style=ddp" not in options:
        assert record.leading["evidence"]["sequence"] == "7"
    check_place(record.group_of(2), "fetch_shard", "the shard never comes")


@pytest.mark.parametrize("device", ["cuda", "cpu"])
def test_without_nccl_kill_a_stall_beside_the_driver_is_only_warned_of(start, device):
    job = start("sleep", "--style=plain", watch=WATCH, device=device)
    job.wait_while_running("the warning", lambda: "it would be killed now, but for nccl=warn" in job.message)

    assert job.cancelled()["stall"]["limit_reached"]


@pytest.mark.parametrize("style", ["plain", "ddp", "graph"])
def test_steady_training_is_silent(start, style):
    start("none", f"--style={style}", "--steps=400", watch="8,idle=8,busy=8,nccl=kill").healthy()


def test_a_long_kernel_is_work(start):
    record = start("long_kernel", "--style=plain", f"--seconds={SEVERAL_TIMEOUTS}").survived()

    assert {stall["kind"] for stall in record["past_stalls"]} == {"busy"}


def test_a_completion_hook_does_not_hide_progress(start):
    start("none", "--style=plain", "--steps=600", "--hook", watch="8,idle=8,busy=8,nccl=kill").healthy()


def test_a_hang_beside_a_completion_hook_is_ended(start):
    job = start("sleep", "--style=plain", "--hook")

    assert job.wait() != 0 and job.record().suspects == {2}


def test_a_hang_in_a_graph_is_ended(start):
    job = start("sleep", "--style=graph", watch=f"{KILL},busy=15")

    assert job.wait() != 0 and job.record().suspects == {2}
    assert "2 ranks wait for their GPUs" in job.message


def test_eight_ranks_of_twenty_groups_are_watched_within_the_totals(site, start):
    with usage.Peak(site.cluster) as peak:
        job = start("sleep", "--style=plain", "--groups=20", watch="10,busy=300,nccl=kill", via="eight")
        assert job.wait(deadline=400) != 0

    assert len(job.kills) == 1 and job.record().suspects == {7}
    assert peak.is_within_totals(8), peak


def test_check_says_whether_nccl_kill_can_be_trusted(site, start):
    # The stand-in counts operations in a file, which must be new for each job.
    python = site.script("python", f"""export LD_PRELOAD=$PWD/libcuda.so.1 ISSUED=issued.$SLURM_JOB_ID
        exec {CONDA}/torch-cuda/bin/python "$@" """)
    job = site.start(["pmix-watch", "check", "-N2", "--torch", python], ENVIRONMENT)
    job.wait(deadline=400)

    assert "runs two ranks on nccl" in job.stdout
    assert all(f"PASS  {name}" in job.stdout for name in ("healthy", "asleep", "first")), job.stdout
