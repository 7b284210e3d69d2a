"""`show`, `list` and `summary` as records pile up.

The records are changed copies of test/samples. One in ten is a stall, each has 1 to 256 of 2,000 nodes,
and half belong to one of the 200 users.
"""
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from datetime import datetime, timedelta, timezone
from pathlib import Path

from figures import row
from harness import BUILD, ROOT

SAMPLES = ROOT / "test/samples"
COUNT = 100_000
MOST_SECONDS = 5
MOST_MIB = 200
RUNS = 5
SHOW = ["show", "1"]
SCANS = [["list", "-a", "-S", "now-30days"], ["list", "-a", "-S", "now-30days", "--json"], ["summary", "-a"]]


def write_records(directory, jobs):
    healthy, stalled = (json.loads((SAMPLES / f"format-1-{name}.json").read_text())
                        for name in ("healthy", "stalled"))
    now = datetime.now(timezone.utc)
    for job in jobs:
        dice = random.Random(job)
        record = dict(stalled if job % 10 == 1 else healthy)
        count, first = 2 ** dice.randrange(9), dice.randrange(1, 1745)
        end = now - timedelta(days=dice.uniform(0, 29))
        record.update(
            job_id=job, user=f"user{0 if job % 2 else dice.randrange(200)}", node_count=count,
            nodes=f"n[{first}-{first + count - 1}]", rank_count=64 * count,
            placement={f"n{first + index}": f"{64 * index}-{64 * index + 63}" for index in range(count)},
            started_at=(end - timedelta(hours=1)).isoformat(), updated_at=end.isoformat(),
            ended_at=end.isoformat())
        if record["verdict"] == "stalled":
            record["suspects"] = {**record["suspects"], "nodes": f"n{first + dice.randrange(count)}"}
        (directory / record["user"]).mkdir(exist_ok=True)
        (directory / record["user"] / f"{job}.0.json").write_text(json.dumps(record, indent=2))


def run_once(command):
    """Returns seconds and peak MiB. Without a PATH there is no sacct to wait for."""
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, env={"PATH": "/nonexistent"})
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, f"{command} failed"
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def cost_of(words, directory):
    runs = [run_once([BUILD / "monitor/cli/pmix-watch", *words, "--dir", directory]) for _ in range(RUNS)]
    return statistics.median(run[0] for run in runs), max(run[1] for run in runs)


def measure():
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        write_records(directory, range(1, COUNT // 10 + 1))
        early, _ = cost_of(SHOW, directory)
        write_records(directory, range(COUNT // 10 + 1, COUNT + 1))
        os.sync()
        late, _ = cost_of(SHOW, directory)
        row(f"show, among {COUNT // 10} and {COUNT} records", f"{1e3 * early:.1f} ms and {1e3 * late:.1f} ms",
            "no slower", late < 2 * early)
        for words in SCANS:
            seconds, mib = cost_of(words, directory)
            row(" ".join(words), f"{seconds:.2f} s, {mib:.0f} MiB", f"{MOST_SECONDS} s, {MOST_MIB} MiB",
                seconds < MOST_SECONDS and mib < MOST_MIB)
