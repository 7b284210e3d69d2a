"""One rank of the jobs that `pmix-watch check --torch` runs, with the arguments JOB LIMIT."""
import os
import socket
import subprocess
import sys
import time

import torch
import torch.distributed as dist

STEPS = 40


def say(key: str, value: str) -> None:
    print("pmix-watch-check", key, value, flush=True)


def own_gpu() -> "int | None":
    """Every rank must come to the same answer on whether there is one."""
    count: int = torch.cuda.device_count()
    if count == 0 or not dist.is_nccl_available():
        return None
    shares_node = os.environ["SLURM_STEP_NUM_NODES"] == "1"
    if shares_node and count == 1 and os.environ.get("SLURM_GPUS_PER_TASK") is None:
        return None
    return int(os.environ["SLURM_LOCALID"]) % count


def join(rank: int) -> torch.device:
    nodes = subprocess.check_output(["scontrol", "show", "hostnames", os.environ["SLURM_STEP_NODELIST"]], text=True)
    first = socket.gethostname() if len(nodes.split()) == 1 else nodes.split()[0]
    # Below the ports that the kernel hands out.
    port = 20000 + (int(os.environ["SLURM_JOB_ID"]) * 16 + int(os.environ["SLURM_STEP_ID"])) % 10000
    os.environ.update(RANK=str(rank), WORLD_SIZE="2", MASTER_ADDR=first, MASTER_PORT=str(port))
    gpu = own_gpu()
    if gpu is not None:
        torch.cuda.set_device(gpu)
    dist.init_process_group("gloo" if gpu is None else "nccl")
    say("version", torch.__version__)
    say("backend", str(dist.get_backend()))
    return torch.device("cpu") if gpu is None else torch.device("cuda", gpu)


def hang() -> None:
    say("hangs", "now")
    time.sleep(3600)


def main(job: str, limit: float) -> None:
    rank = int(os.environ["SLURM_PROCID"])
    say("step", f"{os.environ['SLURM_JOB_ID']}.{os.environ['SLURM_STEP_ID']}")
    values = torch.ones(8, device=join(rank))
    groups = [dist.new_group(), dist.new_group()] if job == "crossed" else []
    if job == "first" and rank == 1:
        hang()
    for step in range(STEPS):
        if step == STEPS // 2 and job == "crossed":
            say("hangs", "now")
            dist.all_reduce(values, group=groups[rank])
        if step == STEPS // 2 and job == "asleep" and rank == 1:
            hang()
        until = time.monotonic() + (2 * limit if (job, step, rank) == ("healthy", STEPS // 2, 0) else 0.05)
        while time.monotonic() < until:
            values.cpu()
        dist.all_reduce(values)
        values.cpu()
    dist.destroy_process_group()


main(sys.argv[1], float(sys.argv[2]))
