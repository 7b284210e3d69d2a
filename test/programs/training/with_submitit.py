"""Submits itself from the login host, and passes the job's errors on."""
import os
import sys

import submitit

import turns


def train(arguments):
    sys.argv = arguments
    import torch
    import turns
    submitit.helpers.TorchDistributedEnvironment().export(set_cuda_visible_devices=False, overwrite=True)
    torch.distributed.init_process_group("gloo")
    for step in range(turns.STEPS):
        turns.take_turn(torch.distributed.get_rank(), step)
        torch.distributed.all_reduce(torch.ones(4))


executor = submitit.SlurmExecutor("logs")
executor.update_parameters(nodes=2, ntasks_per_node=1, time=10,
                           additional_parameters={"pmix-watch": os.environ["WATCH"]})
job = executor.submit(train, [__file__, str(turns.CULPRIT), turns.TURN])
os.execvp("bash", ["bash", "-c", f"""
    while squeue --noheader --jobs={job.job_id} | grep --quiet .; do sleep 0.2; done
    cat logs/*.err >&2
    test "$(grep --files-with-matches 'completed successfully' logs/*.out | wc --lines)" = 2"""])
