"""Trains until the file "stop" appears. Rank 0 then prints when each step ended."""
import os
import time

import torch
import torch.distributed as dist

rank = int(os.environ["SLURM_PROCID"])
dist.init_process_group("gloo", rank=rank, world_size=int(os.environ["SLURM_NTASKS"]))
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(512, 512))
batch, go_on, ends = torch.ones(512, 512), torch.ones(1), []
if rank == 0:
    print("started", flush=True)
while go_on.item():
    model(batch).sum().backward()
    go_on.fill_(not os.path.exists("stop"))
    dist.broadcast(go_on, 0)
    ends.append(time.monotonic())
if rank == 0:
    print(*ends)
dist.destroy_process_group()
