"""PyTorch with Gloo. Importing it takes seconds for each rank, so most of these run only with --full."""
import re

import pytest

from harness import CONDA, ROOT, SEVERAL_TIMEOUTS, TIMEOUT, conda
from harness.mpi import NO_MPI
from harness.programs import SHARED
from harness.record import ranks_of
from harness.training import ENVIRONMENT, WATCH, Training, check_place

RELEASES = ("torch", "torch2.5")
full = pytest.mark.only_in_full


def in_full(*values):
    return pytest.param(*values, marks=full)


@pytest.fixture(params=[RELEASES[0], in_full(RELEASES[1])])
def release(request):
    return request.param


@pytest.fixture
def via():
    return "python"


@pytest.fixture
def training(site, release, via):
    return Training(site, release, via)


def ended(job):
    """A slow start may have been warned of first."""
    assert job.wait() != 0 and len(job.kills) == 1
    record = job.record()
    assert record.outcome == ("stalled", "killed") and record["runtime"] == "torch"
    assert "MPI" not in job.message
    return record


def check_blame(training, record, code):
    assert (record.leading["code"], record.suspects) == (code, {training.culprit})
    assert record["rank_count"] == training.size


@pytest.mark.parametrize("via", [
    in_full("python"), in_full("static"), in_full("c10d"), in_full("batch"), in_full("spawn"), in_full("batch_spawn"),
    in_full("container"), in_full("exec"), in_full("fork"), in_full("batch_exec"), "batch_fork",
    in_full("batch_shell")])
def test_a_rank_that_sleeps_is_named_by_pytorchs_number(training):
    record = ended(training.start("sleep"))

    check_blame(training, record, "rank_absent")
    check_place(record.group_of(training.culprit), "fetch_shard", "the shard never comes")
    assert record.ranks_in("backward") == training.others
    check_place(record.group_of(0), "step", ".backward()")


@full
@pytest.mark.parametrize("release, style, calls", [
    ("torch", "fsdp", {"all_gather_into_tensor", "all_gather_single"}),  # 2.5 shards only on GPUs
    *((release, "plain", {"all_reduce"}) for release in RELEASES),
    *((release, "ring", {"send", "recv"}) for release in RELEASES)])
def test_each_style_waits_in_its_own_call(training, style, calls):
    record = ended(training.start("sleep", f"--style={style}"))

    check_blame(training, record, "rank_absent")
    assert {record.group_of(rank)["call"] for rank in training.others} <= calls
    assert record.group_of(0)["stack"][0]["function"] == "step"


@pytest.mark.parametrize("turn, style, code, call", [
    in_full("stop", "ddp", "rank_stopped", None),
    in_full("run_out", "ddp", "collective_mismatch", "barrier"),
    in_full("broadcast", "plain", "collective_mismatch", "broadcast"),
    in_full("cross", "plain", "collective_mismatch", "all_reduce"),
    in_full("recv", "plain", "deadlock", "recv"),
    in_full("stay_away", "ddp", "rank_not_connected", None),
    ("wrong_port", "ddp", "rendezvous_mismatch", "init_process_group"),
])
def test_a_fault_is_put_down_to_its_rank(training, turn, style, code, call):
    record = ended(training.start(turn, f"--style={style}"))

    check_blame(training, record, code)
    assert record.group_of(training.culprit)["call"] == call
    assert record.group_of(training.culprit)["stack"][0]["file"] == "trainer.py"


@full
def test_a_rank_that_spins_is_busy(training):
    record = ended(training.start("spin", watch=f"{TIMEOUT},busy=15"))

    check_blame(training, record, "rank_absent")
    assert record["stall"]["kind"] == "busy"
    check_place(record.group_of(training.culprit), "search", "while True: pass")


@full
def test_a_stuck_loader_shows_its_workers_line(training):
    job = training.start("loader")
    record = ended(job)

    check_blame(training, record, "rank_absent")
    check_place(record.group_of(training.culprit), "fetch_shard", "the shard never comes")
    assert "its DataLoader worker is asleep in fetch_shard()" in job.message


@full
def test_a_world_that_is_too_large_is_named(training):
    record = ended(training.start("wrong_size"))

    assert record.leading["code"] == "rendezvous_mismatch" and record.stall == ("idle", "wireup")
    assert "WORLD_SIZE is 4, but this launch has 3 ranks" in record.leading["summary"]


@full
def test_an_exception_that_hangs_in_the_clean_up_is_named(training):
    record = ended(training.start("raise", "--style=plain"))

    check_blame(training, record, "early_finalize")
    assert "raised KeyError and went on to destroy_process_group" in record.leading["summary"]


def test_the_site_default_ends_a_deadlock_beside_a_logger(training):
    training.site.configure(f"default=on timeout={TIMEOUT}")
    record = ended(training.start("run_out", "--noise", watch=None))

    assert record["stall"]["kind"] == "deadlock"
    for words in ["show", record["job_id"]], ["list"], ["summary"]:
        assert "collective_mismatch" in training.site.output(["pmix-watch", *words])


@full
def test_a_stall_on_an_intel_gpu_is_only_warned_of(training):
    site = training.site
    driver = site.work_dir / "libze_intel_gpu.so.1"
    (site.work_dir / site.program(NO_MPI, "reduction_library", SHARED)).rename(driver)
    job = training.start("sleep", environment={"LD_PRELOAD": driver})
    job.wait_while_running("the warning", lambda: "it would be killed now, but for nccl=warn" in job.message)

    assert job.cancelled()["stall"]["limit_reached"]


@full
def test_status_shows_a_job_that_hangs(training):
    job = training.start("sleep", watch="10m")
    job.wait_for_start()
    job.wait_while_running("status to show the line", lambda: "fetch_shard" in training.site.start(
        ["pmix-watch", "status", training.site.job_id()]).output())

    assert job.cancelled()["verdict"] == "cancelled"


@full
def test_a_group_with_members_in_another_step_is_at_most_idle(training):
    training.site.configure(f"default=on timeout={TIMEOUT}")
    script = training.site.program(NO_MPI, "trainer.py")
    job = training.site.sbatch("-w n[1-2] -n2 --ntasks-per-node=1", f"""
        for rank in 0 1; do
            OWN_RANK=$rank WORLD_SIZE=2 srun -w n$((rank + 1)) -N1 -n1 {CONDA / training.release}/bin/python \\
                {script} 0 evaluate --seconds={2 * SEVERAL_TIMEOUTS} &
        done
        wait""", ENVIRONMENT)

    assert job.wait() == 0 and not job.kills
    assert "were started elsewhere" in job.message and "rank 1 " in job.message
    assert [record["verdict"] in ("healthy", "degraded") for record in training.site.records(2)] == [True, True]


@full
@pytest.mark.parametrize("release, turn", [
    ("torch", "compile"),  # 2.5 cannot on Python 3.13
    *((release, turn) for release in RELEASES for turn in ("evaluate", "checkpoint"))])
def test_one_rank_may_work_alone(training, turn):
    job = training.start(turn, watch=f"{TIMEOUT},busy=300")
    job.wait(deadline=300)

    assert "busy" in [stall["kind"] for stall in job.survived()["past_stalls"]]


@full
def test_steady_training_is_silent(training):
    assert training.start("none", "--steps=400", "--noise", watch=8).healthy()["runtime"] == "torch"


@full
def test_pytorch_without_a_group_is_left_alone(training):
    record = training.start("none", "--style=alone", "--steps=2", "--pause=4", watch="1,idle=1,busy=1").healthy()

    assert "runtime" not in record


@pytest.mark.parametrize("via", [in_full("batch"), in_full("c10d")])
def test_an_elastic_restart_is_no_failure(training, via):
    # A store that outlives the workers would give the new ones the addresses of the old.
    record = training.start(
        "crash_once", agent=["--max-restarts=2", *(["--standalone"] if via == "batch" else [])], watch="4,busy=40",
        environment={"TORCH_DISABLE_SHARE_RDZV_TCP_STORE": 1}).survived()

    assert [(ranks_of(each), each.get("code")) for each in record["exits"]] == [(set(range(training.size)), 0)]


@pytest.mark.parametrize("via", [in_full("python"), "batch", in_full("c10d")])
def test_pytorchs_own_timeout_does_not_hide_the_absent_rank(training, via):
    # Under plain srun the absent rank lives on, so the step ends only at the watcher's limit.
    job = training.start("sleep", "--style=plain", "--timeout=10", watch="12" if via == "python" else "25")
    record = job.failed()

    check_blame(training, record, "rank_absent")
    assert "as at PyTorch's own timeout" in job.message and "fetch_shard()" in job.message


@full
@pytest.mark.parametrize("turn", ["leave", "evaluate_badly"])
def test_a_rank_that_ends_by_itself_is_not_taken_for_absent(training, turn):
    record = training.start(turn, watch="20").failed()

    assert record.leading["code"] == "rank_exited" and record.suspects <= {training.culprit}


def test_an_unknown_release_is_a_doubt(site):
    library = site.program(NO_MPI, "later_torch", (*SHARED, "-Wl,-soname,./later_torch"))
    job = site.start(["srun", "-n2", f"--pmix-watch={TIMEOUT}", "env", f"LD_PRELOAD={library}", "sleep", 3600])
    job.warned()

    assert "its PyTorch is a release that is not known" in job.message
    job.cancelled()


@full
@pytest.mark.parametrize("via", ["batch_exec", "batch_fork", "batch_shell", "fork"])
def test_ranks_below_any_launcher_may_work_alone(training):
    assert training.start("evaluate").survived()["rank_count"] == training.size


@full
def test_workers_that_are_all_told_the_first_place_are_told_apart(site):
    training = Training(site, via="batch_virtual")

    check_blame(training, ended(training.start("sleep")), "rank_absent")


@full
def test_helper_threads_are_known_though_they_start_in_another_library(training):
    library = training.site.program(NO_MPI, "unnamed_start", (*SHARED, "-s"))
    record = ended(training.start("run_out", environment={"LD_PRELOAD": library}))

    assert record["stall"]["kind"] == "deadlock"


@pytest.mark.parametrize("options, words", [
    (["--nnodes=3", "--rdzv-endpoint=n1:29400"], "--nnodes is 3, but this launch has 2 nodes"),
    in_full(["--nnodes=2", "--rdzv-endpoint=localhost:29400"], "holds a rendezvous of its own")])
def test_a_rendezvous_that_lacks_a_node_is_a_stall(site, release, options, words):
    conda.require(release)
    record = ended(site.start([
        "srun", "-w", "n[1-2]", "--ntasks-per-node=1", f"--pmix-watch={WATCH}", CONDA / release / "bin/torchrun",
        "--rdzv-backend=c10d", *options, "--no-python", "true"]))

    assert record.leading["code"] == "rendezvous_mismatch" and words in record.leading["summary"]
    assert record.stall == ("idle", "wireup") and record.ranks_in("rendezvous") == {0, 1}


@full
@pytest.mark.parametrize("culprit, turn", [(0, "leave"), (1, "leave"), (0, "fail_at_the_end")])
def test_of_two_ranks_the_one_that_left_is_told_from_one_that_fails_by_itself(site, release, culprit, turn):
    conda.require(release)
    record = site.start([
        "srun", "-w", "n[1-2]", "-n2", "--pmix-watch=8,busy=60", CONDA / release / "bin/python",
        site.program(NO_MPI, "trainer.py"), culprit, turn, "--pause=0.3"], ENVIRONMENT).failed()

    assert (record.leading["code"], record.suspects) == ("rank_exited", {culprit})


@full
def test_a_storage_outage_is_warned_of_and_ended_by_asleep(training):
    job = training.start("outage", watch=f"{WATCH},asleep=8")
    record = ended(job)

    assert "(asleep=8s): it will be killed in" in job.message and "(asleep=8s)" in job.kills[0]
    assert not record.suspects
    check_place(record.group_of(0), "fetch_shard", "the shard never comes")


@full
def test_check_tries_an_installation_and_keeps_no_records(site, release):
    conda.require(release)
    job = site.start(["pmix-watch", "check", "-N2", "--torch", CONDA / release / "bin/python"], ENVIRONMENT)
    lines = job.output().splitlines()

    assert [line.split()[:2] for line in lines[1:]] == [
        *(["PASS", name] for name in ("torch", "healthy", "asleep", "first", "crossed")), ["SKIP", "nccl=kill"]], lines


def test_check_names_a_python_without_pytorch(site):
    job = site.start(["pmix-watch", "check", "--torch", "/usr/bin/python3"])

    assert job.wait() == 1 and "No module named 'torch'" in job.stdout
    site.any_records()


@full
def test_the_manuals_job_script_runs_as_printed(site):
    conda.require("torch")
    [script] = re.findall(r"```sh\n(#!/bin/bash\n.*?)```", (ROOT / "docs/training.md").read_text(), re.DOTALL)
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/training.md").read_text(), re.DOTALL)
    (site.work_dir / "train.py").write_text(f"{code}print('trains', flush=True)\ndist.barrier()\n")
    job = site.sbatch([], script.split("\n", 1)[1], {**ENVIRONMENT, "PATH": f"{CONDA}/torch/bin:/usr/bin:/bin"})

    assert job.wait() == 0 and job.stdout.count("trains") == 4
    assert {"asleep": "30m", "action": "requeue"}.items() <= job.record()["settings"].items()
