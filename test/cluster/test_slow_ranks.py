"""Naming the rank that the others wait for. Most ranks sleep in place of work, since the cores are shared."""
import json

import pytest

from harness import CONDA, conda
from harness.mpi import NO_MPI
from harness.programs import line_of
from harness.record import ranks_of, validator
from harness.training import ENVIRONMENT

full = pytest.mark.only_in_full
WATCH = "20"


@pytest.fixture
def nodes():
    return 2


def ask(site, *options, user="alice"):
    return site.start(["pmix-watch", "slow", site.job_id(), *options], user=user)


def sampled(site, seconds=12):
    record = json.loads(ask(site, f"--for={seconds}", "--json").output())
    validator().validate(record)
    return record


def finished(site, job):
    (site.work_dir / "stop").touch()
    return job.healthy()


def test_the_slow_rank_is_named_with_its_function_and_only_one_may_ask(launch):
    site = launch.site
    job = launch.start("uneven", 200, "sleep,coarse", watch=WATCH)
    job.wait_for_start()
    both = ask(site, "--for=15"), ask(site, "--for=15")
    answered, refused = sorted(both, key=lambda asker: asker.wait())

    assert refused.wait() == 1 and "is being sampled already" in refused.stderr
    lines = answered.stdout.splitlines()
    assert lines[0].endswith("of its time waiting for rank 1.")
    assert "mostly in relax_cells()" in lines[1] and f"uneven.c:{line_of('uneven.c', 'the extra work')}" in lines[1]
    assert "in MPI_Allreduce" in lines[2] and f"uneven.c:{line_of('uneven.c', 'MPI_IN_PLACE')}" in lines[2]
    record = finished(site, job)
    assert ranks_of(record.finding("slow_rank")) == {1} and record.codes(["info"]) == ["slow_rank"]
    site.output(["pmix-watch", "show", record["job_id"], "--html", "page.html"])
    assert (site.work_dir / "page.html").read_text().count('class="share suspect"') == 2


@full
def test_with_the_setting_the_record_names_it_and_nothing_is_printed(launch):
    site = launch.site
    site.configure("keep=trouble")
    job = launch.start("uneven", 400, "sleep,coarse", watch=f"{WATCH},slow")
    job.wait_for_start()
    job.wait_while_running("status to name it", lambda: "waiting for rank 1." in site.output(["pmix-watch", "status",
                                                                                              site.job_id()]))
    record = finished(site, job)

    assert record["settings"]["slow"] == "on" and record["balance"]["lost"] > 0.2


def test_without_the_setting_nothing_is_sampled(launch):
    assert "balance" not in launch.start("hello").healthy()


@full
@pytest.mark.parametrize("shape, culprit, words", [("farm", 2, "task farm"), ("pipeline", 1, "pipeline")])
def test_a_shape_that_would_fool_a_comparison_gets_no_answer(launch, shape, culprit, words):
    launch.per_node = 2
    job = launch.run(launch.program("uneven"), culprit, 100, f"sleep,coarse,{shape}", watch=WATCH)
    job.wait_for_start()
    record = sampled(launch.site)

    assert words in record["balance"]["cannot_tell"] and record["findings"] == []
    finished(launch.site, job)


@full
@pytest.mark.parametrize("where, text", [("backward", 'delay.get("backward"'), ("loader", "for step, batch")])
def test_a_delay_in_training_is_found(site, where, text):
    conda.require("torch")
    job = site.start(["srun", "-w", "n[1-2]", "-n2", f"--pmix-watch={WATCH}", CONDA / "torch/bin/python",
                      site.program(NO_MPI, "late_trainer.py"), where], ENVIRONMENT)
    job.wait_for_start()
    [finding] = sampled(site, 20)["findings"]

    assert (finding["code"], ranks_of(finding)) == ("slow_rank", {1})
    assert finding["evidence"]["line"] == f"late_trainer.py:{line_of('late_trainer.py', text)}"
    finished(site, job)


def test_a_step_that_cannot_be_sampled_gets_a_clear_error(site):
    job = site.start(["srun", "sh", "-c", "echo started; until test -e stop; do sleep 0.1; done"])
    job.wait_for_start()
    job_id = site.job_id()
    for asker, status, words in (
            (ask(site), 1, "is not watched"), (ask(site, user="bob"), 1, "is not yours"), (ask(site, "--for=1h"), 2,
                                                                                           "1s to 10m")):
        assert asker.wait() == status and words in asker.stderr
    (site.work_dir / "stop").touch()
    job.wait()
    site.cluster.settle()
    late = site.start(["pmix-watch", "slow", job_id])

    assert late.wait() == 1 and "is not running" in late.stderr
