"""A folder of records for the command to read, without a cluster. Each is a changed copy of a sample."""
import contextlib
import json
import os
import pty
import subprocess
from datetime import datetime, timedelta, timezone

from . import DEADLINE, ROOT


class Records:
    def __init__(self, program, directory):
        self.program = program
        self.dir = directory
        (directory / "slurm.conf").touch()
        (directory / "plugstack.conf").write_text("include plugstack.d/*.conf\n")
        (directory / "plugstack.d").mkdir()
        (directory / "plugstack.d/a.conf").write_text(
            f"optional /x/spank_pmix_watch.so 5m report_dir={directory}/reports  # report_dir=/old\n")
        # Without a PATH there is no sacct, so nothing here reaches a real Slurm.
        self.environment = {"SLURM_CONF": f"{directory}/slurm.conf", "TZ": "UTC", "PATH": "/nonexistent"}

    def add(self, name, sample="stalled", days_ago=0, **changes):
        record = json.loads((ROOT / f"test/samples/format-1-{sample}.json").read_text())
        end = datetime.now(timezone.utc) - timedelta(days=days_ago)
        job, step = name.split(".")[:2]
        record.update(job_id=int(job), step_id=step)
        for key, hours in ("started_at", -1), ("updated_at", 0), ("ended_at", 0), ("time_limit_at", 5):
            record[key] = (end + timedelta(hours=hours)).isoformat()
        record.update(changes)
        path = self.dir / "reports" / record["user"] / f"{name}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(record))
        return path

    def run(self, *words, status=0):
        result = subprocess.run(
            [self.program, *words], env=self.environment, capture_output=True, text=True, timeout=DEADLINE)
        assert result.returncode == status, result.stderr
        return result

    def ids(self, *options):
        return self.run("list", "-nP", "-o", "jobid", *options).stdout.split()

    def on_terminal(self, *words, **environment):
        ours, theirs = pty.openpty()
        subprocess.run([self.program, *words], env=self.environment | environment, stdout=theirs, check=True)
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
            while block := terminal.read(4096):
                shown += block
        return shown
