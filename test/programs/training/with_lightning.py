"""Lightning, as Slurm's tasks or with its own subprocesses."""
import os

import lightning
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment

import turns


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 1)

    def training_step(self, batch, index):
        turns.take_turn(self.global_rank, index)
        return self.layer(batch).sum()

    def on_train_epoch_end(self):
        if turns.TURN == "save_alone" and self.global_rank == turns.CULPRIT:
            self.trainer.save_checkpoint("best.ckpt")

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)


if own_devices := os.environ.get("OWN_DEVICES"):
    layout = {"devices": int(own_devices), "plugins": [LightningEnvironment()]}
else:
    nodes = int(os.environ["SLURM_NNODES"])
    layout = {"devices": int(os.environ["SLURM_NTASKS"]) // nodes, "num_nodes": nodes}
trainer = lightning.Trainer(accelerator="cpu", strategy="ddp", max_epochs=1, use_distributed_sampler=False, **layout)
trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(turns.STEPS, 4)))
