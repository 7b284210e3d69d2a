"""Runs unmodified applications under a short timeout, half of them with a hang injected, and scores each record.

The seed decides every run: its application, policy, layout, rank, fault and moment. SHARE scales the targets' counts.
"""
import itertools
import sys
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

from campaign.player import Player
from campaign.runs import drawn
from campaign.score import Score
from harness.standalone import standalone_site

LEAST_PERIODS, LEAST_HANGS, LEAST_SHARE_NAMED = 5000, 300, 0.99
RUNS_ALONE = 4
AT_ONCE = 8


def wanted_runs(seed, total, periods, hangs):
    """Healthy runs and hung ones in turn, each until its count is reached."""
    for number in itertools.count():
        lacks_periods, lacks_hangs = total["periods"] < periods, total["hangs"] < hangs
        if not lacks_periods and not lacks_hangs:
            return
        run = drawn(seed, number)
        if lacks_hangs if run.fault else lacks_periods:
            yield run


def outcomes_of(runs, player, at_once):
    with ThreadPoolExecutor(at_once) as pool:
        under_way = set()
        while True:
            under_way |= {pool.submit(player.play, run) for run in itertools.islice(runs, at_once - len(under_way))}
            if not under_way:
                return
            done, under_way = wait(under_way, return_when=FIRST_COMPLETED)
            yield from (each.result() for each in done)


def tell_of_miss(outcome):
    record = outcome.record
    print(f"MISS {outcome.run}\n{outcome.job.stderr[-2500:]}",
          *(f"{key}: {record[key]}" for key in ("verdict", "action", "stall", "exits", "findings")), sep="\n")


def main(seed="1", share="1"):
    sys.stdout.reconfigure(line_buffering=True)
    score = Score()
    total = score.total
    with standalone_site() as site:
        player = Player(site)
        runs = wanted_runs(seed, total, float(share) * LEAST_PERIODS, float(share) * LEAST_HANGS)
        alone = outcomes_of(itertools.islice(runs, int(float(share) * RUNS_ALONE)), player, 1)
        for count, outcome in enumerate(itertools.chain(alone, outcomes_of(runs, player, AT_ONCE)), start=1):
            if not score.add(outcome):
                tell_of_miss(outcome)
            if count % 50 == 0:
                print(f"{total['periods']} periods and {total['hangs']} hangs so far")
        print(score.table())
        site.cluster.settle()
    went_wrong = total["killed"] + total["failed"] + total["wrong end"]
    return went_wrong > 0 or total["right rank"] < LEAST_SHARE_NAMED * total["hangs"]


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
