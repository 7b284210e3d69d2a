"""Hugging Face's Trainer."""
import torch
import transformers

import turns


class Turns(transformers.TrainerCallback):
    def on_step_begin(self, args, state, control, **others):
        turns.take_turn(args.process_index, state.global_step)


class Model(torch.nn.Linear):
    def forward(self, values):
        return {"loss": super().forward(values).sum()}


arguments = transformers.TrainingArguments(
    "out", use_cpu=True, ddp_backend="gloo", max_steps=turns.STEPS, per_device_train_batch_size=1, report_to="none")
transformers.Trainer(Model(4, 1), arguments, train_dataset=[{"values": torch.ones(4)}] * 64,
                     callbacks=[Turns()]).train()
