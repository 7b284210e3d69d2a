"""Counts what came of the runs, by policy and application."""
from collections import Counter, defaultdict
from datetime import datetime

from .applications import APPLICATIONS
from .player import TIMEOUT
from .runs import FAULTS, POLICIES

HEALTHY_COLUMNS = ("healthy", "periods", "warned", "killed", "failed")
HANG_COLUMNS = ("hangs", "by kill", "by MPI", "spared", "wrong end", "right rank")


def count_healthy(outcome):
    record, job = outcome.record, outcome.job
    start, end = (datetime.fromisoformat(record[key]) for key in ("started_at", "updated_at"))
    killed = record["action"] == "killed"
    ended_well = not outcome.was_cancelled and job.wait() in APPLICATIONS[outcome.run.application].statuses
    return {"healthy": 1, "periods": int((end - start).total_seconds() / TIMEOUT), "warned": int(bool(job.warnings)),
            "killed": int(killed), "failed": int(not killed and not ended_well)}


def end_of_hang(outcome):
    run, record = outcome.run, outcome.record
    kind = record["stall"] and record["stall"]["kind"]
    if outcome.was_cancelled:
        may_be_spared = run.policy == "site" and not run.must_be_killed and kind != "deadlock"
        return "spared" if may_be_spared and record.outcome == ("stalled", "warned") else "wrong end"
    if record["action"] != "killed":
        return "by MPI" if run.fault == "leave" else "wrong end"
    if run.policy == "site" or run.fault == "deadlock":
        return "by kill" if kind == "deadlock" and not run.must_be_spared else "wrong end"
    return "by kill"


def count_hang(outcome):
    return {"hangs": 1, end_of_hang(outcome): 1, "right rank": int(outcome.record.suspects == {outcome.run.culprit})}


class Score:
    def __init__(self):
        self.total = Counter()
        self._rows = defaultdict(Counter)

    def add(self, outcome):
        """Returns whether the run went as it should. One that ended before its fault was due counts as healthy."""
        run = outcome.run
        counts = Counter(count_hang(outcome) if outcome.was_injected else count_healthy(outcome))
        self.total.update(counts)
        for row in run.application, f"helper: {'yes' if run.has_helper else 'no'}", f"fault: {run.fault}", "all":
            self._rows[run.policy, row].update(counts)
        went_wrong = counts["killed"] or counts["failed"] or counts["wrong end"]
        return not went_wrong and counts["right rank"] >= counts["hangs"]

    def table(self):
        columns = HEALTHY_COLUMNS + HANG_COLUMNS
        names = [*APPLICATIONS, "helper: no", "helper: yes", *(f"fault: {fault}" for fault in FAULTS), "all"]
        rows = [(policy, name, self._rows[policy, name]) for policy in POLICIES for name in names]
        lines = [f"{'policy':<7}{'':<16}" + "".join(f"  {column:>5}" for column in columns)]
        for policy, name, counts in [*rows, ("both", "all", self.total)]:
            cells = "".join(f"  {counts[each]:>{max(5, len(each))}}" for each in columns)
            lines.append(f"{policy:<7}{name:<16}{cells}")
        return "\n".join(lines)
