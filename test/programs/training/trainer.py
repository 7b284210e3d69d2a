"""A small training job, in which one rank may go wrong after a few steps."""
import argparse
import datetime
import os
import signal
import threading
import time

import torch
import torch.distributed as dist
import tqdm

TURNING_STEP = 6


def parse_options():
    parser = argparse.ArgumentParser()
    parser.add_argument("culprit", type=int)
    parser.add_argument("turn", help="what that rank does; see take_turn")
    parser.add_argument("--style", default="ddp", choices=["ddp", "fsdp", "plain", "ring", "alone", "graph", "ahead"])
    parser.add_argument("--steps", type=int, default=12)
    parser.add_argument("--seconds", type=float, default=6, help="of a healthy turn")
    parser.add_argument("--pause", type=float, default=0.05, help="in each step")
    parser.add_argument("--timeout", type=float, default=1800)
    parser.add_argument("--spawn", type=int, help="start this many ranks with mp.spawn")
    parser.add_argument("--noise", action="store_true", help="run a progress bar and a logger")
    parser.add_argument("--hook", action="store_true", help="have NCCL's group report each finished operation")
    parser.add_argument("--groups", type=int, default=1)
    parser.add_argument("--device", default="cpu")
    return parser.parse_args()


def fetch_shard():
    time.sleep(3600)  # the shard never comes


def search():
    while True: pass  # noqa: E701


class Samples(torch.utils.data.Dataset):
    def __init__(self, count, is_stuck):
        self.count, self.is_stuck = count, is_stuck

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        if self.is_stuck and index == TURNING_STEP:
            fetch_shard()
        return torch.ones(8)


class Model(torch.nn.Module):
    def __init__(self, device):
        super().__init__()
        self.weights = torch.nn.Parameter(torch.ones(8, device=device))

    def forward(self, batch):
        return batch * self.weights


def keep_log():
    with open(os.devnull, "w") as log:
        while True:
            print("loss", time.time(), file=log, flush=True)
            time.sleep(0.5)


def take_turn(options, batch, groups):
    until = time.monotonic() + options.seconds
    if options.turn in ("sleep", "outage"):
        fetch_shard()
    elif options.turn == "spin":
        search()
    elif options.turn == "stop":
        os.kill(os.getpid(), signal.SIGSTOP)
    elif options.turn == "broadcast":
        dist.broadcast(batch, 0)
    elif options.turn == "recv":
        dist.recv(batch, 0, tag=9)
    elif options.turn == "cross":
        dist.all_reduce(batch, group=groups[1])
    elif options.turn == "raise":
        dist.broadcast(batch, 0, async_op=True)
        raise KeyError("label")
    elif options.turn == "leave":
        os._exit(0)
    elif options.turn == "crash_once" and os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
        os._exit(3)
    elif options.turn == "compile":
        torch.compile(lambda values: values.sin().sum())(batch)
    elif options.turn == "long_kernel":
        torch.cuda._sleep(int(options.seconds * 1e9))
        torch.cuda.synchronize()
    while options.turn in ("evaluate", "evaluate_badly") and time.monotonic() < until:
        torch.ones(200, 200) @ torch.ones(200, 200)
    if options.turn == "evaluate_badly":
        raise KeyError("metric")
    while options.turn == "checkpoint" and time.monotonic() < until:
        torch.save(torch.ones(50_000), "checkpoint.pt")
        time.sleep(0.1)


def make_step(options, rank, size):
    model, values = Model(options.device), torch.ones(8, device=options.device)
    if options.style == "ddp":
        model = torch.nn.parallel.DistributedDataParallel(model)
    elif options.style == "fsdp":
        from torch.distributed._composable.fsdp import fully_shard
        fully_shard(model, mesh=dist.device_mesh.init_device_mesh("cpu", (size,)))
    elif options.style == "graph":
        graph = torch.cuda.CUDAGraph()
        dist.all_reduce(values)
        with torch.cuda.graph(graph):
            dist.all_reduce(values)

    def step(batch):
        if options.style == "ahead":
            return dist.all_reduce(values)  # and nothing waits for the result
        batch = batch.to(options.device)
        if options.style == "plain":
            dist.all_reduce(batch)
        elif options.style == "graph":
            graph.replay()
        elif options.style != "ring":
            model(batch).sum().backward()
        elif rank == 0:
            dist.send(batch, 1)
            dist.recv(batch, size - 1)
        else:
            dist.recv(batch, rank - 1)
            dist.send(batch, (rank + 1) % size)
        return batch.cpu()

    return step


def train(options, rank, size):
    turn = options.turn if rank == options.culprit or options.turn == "outage" else None
    groups = [dist.new_group() for _ in range(2)] if options.turn == "cross" else []
    for _ in range(options.groups - 1):
        dist.new_group()
    step = make_step(options, rank, size)
    samples = Samples(TURNING_STEP if turn == "run_out" else options.steps, turn == "loader")
    batches = torch.utils.data.DataLoader(samples, num_workers=2 if options.turn == "loader" else 0)
    if options.noise:
        batches = tqdm.tqdm(batches, file=open(os.devnull, "w"))
        threading.Thread(target=keep_log, daemon=True).start()
    for number, batch in enumerate(batches):
        if number == 1 and rank == 0:
            print("started", flush=True)
        if number == TURNING_STEP and turn:
            take_turn(options, batch, groups)
        if number == TURNING_STEP and groups:
            dist.all_reduce(batch, group=groups[0])
        time.sleep(options.pause)
        step(batch)


def run_rank(rank, options):
    size = options.spawn or int(os.environ.get("WORLD_SIZE") or os.environ["SLURM_NTASKS"])
    turn = options.turn if rank == options.culprit else None
    if options.style == "alone":
        return train(options, rank, size)
    if turn == "stay_away":
        fetch_shard()
    os.environ.update(RANK=str(rank), WORLD_SIZE=str(size + (options.turn == "wrong_size")))
    os.environ["MASTER_PORT"] = str(int(os.environ["MASTER_PORT"]) + (turn == "wrong_port"))
    timeout = datetime.timedelta(seconds=options.timeout)
    dist.init_process_group("nccl" if options.device == "cuda" else "gloo", timeout=timeout)
    if options.hook:
        dist.group.WORLD._register_on_completion_hook(lambda work: None)
    try:
        train(options, rank, size)
        dist.barrier()
    finally:
        dist.destroy_process_group()
    if turn == "fail_at_the_end":
        raise KeyError("metric")


if __name__ == "__main__":
    given = parse_options()
    if given.spawn:
        torch.multiprocessing.spawn(run_rank, (given,), given.spawn)
    else:
        run_rank(int(os.environ.get("RANK") or os.environ.get("OWN_RANK") or os.environ["SLURM_PROCID"]), given)
