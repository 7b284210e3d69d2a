"""Ray Train, with two workers on this node."""
import os
import sys

import ray.train.torch
import torch


def train(config):
    sys.argv = config["arguments"]
    import turns
    model = ray.train.torch.prepare_model(torch.nn.Linear(4, 1))
    for step in range(turns.STEPS):
        turns.take_turn(ray.train.get_context().get_world_rank(), step)
        model(torch.ones(4)).sum().backward()


ray.init(address="local", num_cpus=4, include_dashboard=False, object_store_memory=100 << 20)
ray.train.torch.TorchTrainer(
    train, train_loop_config={"arguments": sys.argv}, scaling_config=ray.train.ScalingConfig(num_workers=2),
    run_config=ray.train.RunConfig(storage_path=os.path.abspath("out"))).fit()
