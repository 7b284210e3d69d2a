"""What the watcher's processes use."""
import contextlib
import os
import re
import threading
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


def pinned_kib_of(pid):
    """Perf's rings, which not every kernel counts as resident."""
    ranges = re.findall(r"^(\w+)-(\w+) .*perf_event", Path(f"/proc/{pid}/maps").read_text(), re.MULTILINE)
    return sum(int(end, 16) - int(start, 16) for start, end in ranges) // 1024


class Peak:
    """The most that a cluster's monitors and workers have used together, while this is entered."""

    def __init__(self, cluster):
        self.mib = self.descriptors = 0
        self._cluster = cluster
        self._cpu_seconds = {}
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._follow)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *error):
        self._done.set()
        self._thread.join()

    @property
    def cpu_seconds(self):
        return sum(self._cpu_seconds.values())

    def is_within_totals(self, ranks, mib_for_symbols=0):
        """Those of docs/dev/security.md, for one monitor."""
        return 0 < self.mib < 64 + ranks + mib_for_symbols and self.descriptors < 1024 + 8 * ranks

    def __repr__(self):
        return f"{self.mib:.1f} MiB, {self.descriptors} descriptors and {self.cpu_seconds:.2f} s"

    def _follow(self):
        while not self._done.wait(0.2):
            kib = descriptors = 0
            for pid in self._cluster.watcher_pids():
                # It may have exited, which leaves no files or empty ones.
                with contextlib.suppress(OSError, TypeError):
                    kib += kib_of(pid, "Pss") + pinned_kib_of(pid)
                    descriptors += descriptors_of(pid)
                    self._cpu_seconds[pid] = max(self._cpu_seconds.get(pid, 0), cpu_seconds_of(pid))
            self.mib = max(self.mib, kib / 1024)
            self.descriptors = max(self.descriptors, descriptors)
