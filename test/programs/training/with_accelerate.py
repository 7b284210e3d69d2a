import accelerate
import torch

import turns

accelerator = accelerate.Accelerator(cpu=True)
model = accelerator.prepare(torch.nn.Linear(4, 1))
for step in range(turns.STEPS):
    turns.take_turn(accelerator.process_index, step)
    accelerator.backward(model(torch.ones(4)).sum())
accelerator.end_training()
