"""A DDP loop until the file "stop" exists. Rank 1 is held up in each step, in "backward" or in the "loader"."""
import os
import sys
import time

import torch
import torch.distributed as dist

STEP = 0.1
dist.init_process_group("gloo", rank=int(os.environ["SLURM_PROCID"]), world_size=int(os.environ["SLURM_NTASKS"]))
delay = {sys.argv[1]: 2 * STEP * dist.get_rank()}


class Samples(torch.utils.data.IterableDataset):
    def __iter__(self):
        while True:
            time.sleep(STEP + delay.get("loader", 0))
            yield torch.ones(4)


def clip(gradient):
    time.sleep(delay.get("backward", 0))


model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
for step, batch in enumerate(torch.utils.data.DataLoader(Samples(), num_workers=1)):
    loss = model(batch).sum()
    loss.register_hook(clip)
    loss.backward()
    stop = torch.tensor(int(os.path.exists("stop")))
    dist.all_reduce(stop)
    if step == 3:
        print("started", flush=True)
    if stop:
        break
dist.destroy_process_group()
