"""A private Slurm cluster with pmix-watch installed, driven through contrib/cluster."""
import contextlib
import itertools
import os
import shutil
import subprocess
from pathlib import Path

from . import DEADLINE, ROOT
from .job import text_of
from .waiting import wait_for

NODES = ("n1", "n2", "n3", "n4")
ACCOUNTING = "AccountingStorageType=accounting_storage/slurmdbd"


def output_of(*command, check=True):
    # Some kernels share the processors among sessions first, and every spinning rank has one of its own.
    result = subprocess.run(
        [str(word) for word in command], stdin=subprocess.DEVNULL, capture_output=True,
        text=True, errors="replace", timeout=DEADLINE, start_new_session=True,
    )
    assert not check or result.returncode == 0, f"{command} failed:\n{result.stderr}"
    return result.stdout


class Cluster:
    _serial = itertools.count()

    def __init__(self, installed, proctrack, config=(), node_count=len(NODES)):
        self.nodes = [f"n{number + 1}" for number in range(node_count)]
        name = f"test-{os.getpid()}-{next(self._serial)}"
        self.script = [ROOT / "contrib/cluster", "--name", name]
        self.dir = Path(output_of(*self.script, "dir").strip())
        self.finished_jobs = self.dir / "state/finished-jobs"
        lines = ["JobCompType=jobcomp/filetxt", f"JobCompLoc={self.finished_jobs}", *config]
        output_of(
            *self.script, "up", node_count, "--proctrack", proctrack, "--owner", os.getpid(),
            *(word for line in lines for word in ([line] if line.startswith("--") else ["--config", line])),
        )
        self.prefix = self.dir / "prefix"
        shutil.copytree(installed, self.prefix, symlinks=True)
        output_of("chmod", "-R", "a+rX", self.prefix)
        (self.dir / "bin/pmix-watch").symlink_to(self.prefix / "bin/pmix-watch")

    def down(self):
        output_of(*self.script, "down")

    def on(self, host, shell_command, check=True):
        """Runs a command as root on a host, and returns its output."""
        return output_of(*self.script, "on", host, "bash", "-ec", shell_command, check=check)

    def init_pid(self, host):
        return int((self.dir / "hosts" / host).read_text())

    def path_on(self, host, path):
        return Path(f"/proc/{self.init_pid(host)}/root{path}")

    def restart_daemon(self, host):
        output_of(*self.script, "restart", host)

    def monitor_on(self, node):
        """The pid, as the node knows it, of its only monitor."""
        return int(self.on(node, "pgrep --full '^[^ ]*/pmix-watch-monitor$'"))

    def probes_on(self, node):
        return self.on(node, f"ls -l /proc/{self.monitor_on(node)}/fd", check=False).count("perf_event")

    def sockets_on(self, node):
        return sorted(path.name for path in self.path_on(node, "/run/pmix-watch").glob("*") if path.is_socket())

    def logs(self):
        """Every node's. They have all of slurmstepd's errors, of which a step that is killed passes on only some."""
        return "".join(text_of(self.dir / f"log/slurmd.{node}") for node in self.nodes)

    def job_cgroups_on(self, node):
        """Of steps that Slurm has finished. PMIx 4.2 can crash or hang a slurmstepd before that, plugin or not."""
        log = text_of(self.dir / f"log/slurmd.{node}")
        steps = self.path_on(node, "/sys/fs/cgroup").glob("**/job_*/step_*")
        done = [step for step in steps if f"[{step.parent.name[4:]}.{step.name[5:]}] done with job" in log]
        # Slurm does not wait for a killed rank to leave `user`. What the plugin starts would keep `slurm`.
        return [step for step in done if (step / "slurm").exists() or not (step / "user").exists()]

    def address(self, host):
        return self.on(host, "hostname --ip-address").strip()

    def slurm_version(self):
        return tuple(map(int, self.on("head", "srun --version").split()[-1].split(".")))

    def watcher_pids(self, program=""):
        """The processes, on any node, that run an installed pmix-watch program."""
        pids = []
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError):
                path = os.readlink(f"/proc/{pid}/exe")
                if path.startswith(f"{self.prefix}/") and path.endswith(program) and not self._is_anothers(pid):
                    pids.append(pid)
        return pids

    def _is_anothers(self, pid):
        """Other clusters may have a package at the same path. One under systemd has no cgroup of its own."""
        cgroups = Path(f"/proc/{pid}/cgroup").read_text()
        return "/pmix-watch-cluster." in cgroups and f"/{self.dir.name}/" not in cgroups

    def settle(self):
        """Ends all jobs, and checks that they leave nothing behind and no node drained. Probes end with a monitor."""
        self.on("head", "squeue --noheader --format=%i | xargs --no-run-if-empty scancel --quiet")
        wait_for("the queue to empty", lambda: not self.on("head", "squeue --noheader"))
        wait_for("the monitors to exit", lambda: not self.watcher_pids())
        for node in self.nodes:
            assert [path.read_text() for path in self.path_on(node, "/tmp").glob("pmix-watch-sanitizer.*")] == []
            wait_for(f"the sockets on {node} to go", lambda: not self.sockets_on(node))
            wait_for(f"the cgroups on {node} to go", lambda: not self.job_cgroups_on(node))
        assert not self.on("head", "sinfo --noheader --list-reasons"), "a node is down or drained"

    def describe(self):
        """Yields (title, text) pairs that help to explain a failed test."""
        yield "Slurm", self.on("head", "sinfo; squeue; squeue --steps", check=False)
        yield "status", self.on(
            "head", f"squeue -h -o %A | xargs -r -n1 {self.prefix}/bin/pmix-watch status --json 2>&1", check=False)
        for node in self.nodes:
            yield node, self.on(
                node,
                "ps -e --forest -o pid,user,stat,wchan:20,time,args; ss --tcp --numeric --processes;"
                f"tail --lines=25 {self.dir}/log/slurmd.{node}",
                check=False,
            )
