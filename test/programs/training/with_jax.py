import jax
import numpy
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import turns

jax.config.update("jax_cpu_collectives_implementation", "gloo")
jax.distributed.initialize(cluster_detection_method="slurm")
spread = NamedSharding(Mesh(numpy.array(jax.devices()), ("data",)), PartitionSpec("data"))
total = jax.jit(lambda values: values.sum())
for step in range(turns.STEPS):
    turns.take_turn(jax.process_index(), step)
    if turns.TURN == "skip" and (jax.process_index(), step) == (turns.CULPRIT, turns.TURNING_STEP):
        continue
    total(jax.make_array_from_process_local_data(spread, numpy.ones(4, "f"))).block_until_ready()
