"""Real training frameworks, unmodified. Each has a healthy job and a hung one."""
import shlex

import pytest

from harness import CONDA, conda
from harness.mpi import NO_MPI
from harness.programs import line_of
from harness.record import place_of
from harness.training import ENVIRONMENT

pytestmark = pytest.mark.only_in_full

# Imports take long on a crowded machine.
WATCH = "3,busy=90"
# Ray's reports come in bursts, which a shorter timeout would take for a download.
WATCH_OF_RAY = "12,busy=40"
OFFLINE = {
    "HF_HUB_OFFLINE": 1, "HF_HUB_DISABLE_TELEMETRY": 1, "RAY_USAGE_STATS_ENABLED": 0, "JAX_PLATFORMS": "cpu",
    "TPU_SKIP_MDS_QUERY": 1, "AWS_EC2_METADATA_DISABLED": "true", "PYTHONWARNINGS": "ignore"}
ON_TWO_NODES = "srun -N2 --ntasks-per-node=1"
TORCHRUN = f"{ON_TWO_NODES} torchrun --nnodes=2 --rdzv-backend=c10d --rdzv-endpoint=n1:29400"
# Without this file, Ray asks the clouds' metadata services where it runs.
RAY = "echo 'provider: {type: local}' >~/ray_bootstrap_config.yaml; export GLOO_SOCKET_IFNAME=lo PYTHONPATH=$PWD\n" \
      "export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0;"
# Each has its packages, its script, and what stands before that in a batch script.
JOBS = {
    "lightning": ("frameworks", "with_lightning.py", f"{ON_TWO_NODES} python"),
    "lightning_alone": ("frameworks", "with_lightning.py", "OWN_DEVICES=2 python"),
    "lightning_in_a_task": ("frameworks", "with_lightning.py", "OWN_DEVICES=2 srun -N1 -n1 python"),
    "accelerate": ("frameworks", "with_accelerate.py",
                   "accelerate launch --multi_gpu --num_processes 2 --mixed_precision no --dynamo_backend no"),
    "trainer": ("frameworks", "with_trainer.py", TORCHRUN),
    "fsdp": ("frameworks", "with_fsdp.py", TORCHRUN),
    "submitit": ("frameworks", "with_submitit.py", None),
    "ray": ("ray", "with_ray.py", f"{RAY} srun -N1 -n1 python"),
    "ray_alone": ("ray", "with_ray.py", f"{RAY} python"),
    "jax": ("jax", "with_jax.py", f"{ON_TWO_NODES} python"),
}


def start(site, name, turn, culprit=1, steps=10):
    packages, script, before = JOBS[name]
    conda.require(packages)
    site.program(NO_MPI, "turns.py")
    command = [site.program(NO_MPI, script), str(culprit), turn, str(steps)]
    watch, evaluation = (WATCH_OF_RAY, 25) if packages == "ray" else (WATCH, 9)
    environment = {**ENVIRONMENT, **OFFLINE, "WATCH": watch, "EVALUATION": evaluation,
                   "PATH": f"{CONDA / packages}/bin:/usr/bin:/bin"}
    if before is None:
        return site.start(["python", *command], environment)
    return site.sbatch(f"-w n[1-2] --ntasks-per-node=1 --pmix-watch={watch}", f"{before} {shlex.join(command)}",
                       environment)


def killed(job):
    assert job.wait() != 0 and len(job.kills) == 1
    record = job.record()
    assert record.outcome == ("stalled", "killed") and record["rank_count"] == 2
    return record


@pytest.mark.parametrize("name", JOBS)
def test_one_rank_may_evaluate_alone(site, name):
    job = start(site, name, "evaluate", culprit=0)

    assert job.wait() == 0 and not job.kills
    record = job.record()
    assert "busy" in [stall["kind"] for stall in record["past_stalls"]] and record.codes() == []


@pytest.mark.parametrize("name", JOBS)
def test_a_rank_that_sleeps_is_named_with_its_line(site, name):
    record = killed(start(site, name, "sleep"))

    assert (record.leading["code"], record.suspects) == ("rank_absent", {1})
    assert record["runtime"] == ("jax" if name == "jax" else "torch")
    assert place_of(record.group_of(1)["stack"][0]) == ("fetch_shard", "turns.py", line_of("turns.py", "never comes"))


def test_where_all_ranks_are_at_fit_the_frameworks_frames_tell_them_apart(site):
    job = start(site, "lightning", "save_alone", culprit=0)
    group = killed(job).group_of(1)

    assert group["stack"][0]["line"] == line_of("with_lightning.py", "trainer.fit(")
    assert "model_checkpoint.py" in [frame["file"] for frame in group["library_stack"]]
    assert f", in {group['library_stack'][0]['function']}() at " in job.message


def test_lightning_that_waits_for_tasks_which_nobody_started_is_ended(site, monkeypatch):
    monkeypatch.setitem(JOBS, "without_srun", ("frameworks", "with_lightning.py", "python"))
    job = start(site, "without_srun", "none")

    assert job.wait() != 0 and len(job.kills) == 1
    assert job.record().leading["code"] == "rendezvous_mismatch"


def test_a_second_thread_in_a_collective_is_shown(site):
    job = start(site, "fsdp", "race")
    record = killed(job)

    assert any(group.get("second_call") and group["second_stack"] for group in record["groups"])
    assert "a second thread in" in job.message and "a group of its own" in record.leading["advice"]


def test_a_jax_rank_that_skips_a_step_is_named(site):
    record = killed(start(site, "jax", "skip"))

    assert (record.leading["code"], record.suspects) == ("early_finalize", {1})


def test_steady_jax_is_silent_once_it_has_started(site):
    job = start(site, "jax", "none", steps=200)

    assert all(stall["phase"] == "wireup" for stall in job.survived()["past_stalls"])
