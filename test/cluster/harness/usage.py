"""What the watcher's processes use."""
import os
import re
from pathlib import Path


def kib_of(pid, field):
    """A line of smaps_rollup, such as Pss or Anonymous."""
    return int(re.search(rf"^{field}: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.MULTILINE)[1])


def peak_kib_of(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def cpu_seconds_of(pid):
    return sum(int(file.read_text().split()[0]) for file in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def descriptors_of(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def monitors_of(cluster):
    """Their pids on this machine."""
    return [pid for pid in cluster.watcher_pids() if b"monitor" in Path(f"/proc/{pid}/cmdline").read_bytes()]
