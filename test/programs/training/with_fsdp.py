"""FSDP2, with an asynchronous checkpoint at the end, which may race the main thread for its group."""
import time

import torch
import torch.distributed as dist
from torch.distributed import checkpoint, device_mesh, fsdp

import turns

dist.init_process_group("gloo")
model = fsdp.fully_shard(torch.nn.Linear(4, 4), mesh=device_mesh.init_device_mesh("cpu", (dist.get_world_size(),)))
for step in range(turns.STEPS):
    turns.take_turn(dist.get_rank(), step)
    model(torch.ones(4)).sum().backward()
saving = checkpoint.async_save(model.state_dict(), checkpoint_id="out")
if turns.TURN == "race":
    time.sleep(3 if dist.get_rank() == turns.CULPRIT else 0)
    dist.barrier()
saving.result()
dist.destroy_process_group()
