"""A submitted job: what its user sees, and the ways it is expected to end."""
import re

from . import DEADLINE, TIMEOUT
from .waiting import wait_for

PREFIX = "pmix-watch: "
STALLED = "has made no progress for"
PASSED = "is no longer stalled"
PAUSED = "it is not killed while that lasts"
CANCELLING = ": cancelling it"


def text_of(path):
    return path.read_text(errors="replace") if path.exists() else ""


class Job:
    def __init__(self, site, command, poll, output_stem):
        """poll() gives the exit status, or None while the job runs."""
        self.command = command
        self._site = site
        self._poll = poll
        self._output_stem = output_stem

    def with_status(self, status):
        return Job(self._site, self.command, lambda: status, self._output_stem)

    @property
    def stdout(self):
        return text_of(self._output_stem.with_suffix(".out"))

    @property
    def stderr(self):
        return text_of(self._output_stem.with_suffix(".err"))

    @property
    def messages(self):
        # PRRTE ends its own messages with a NUL.
        return [line for line in self.stderr.replace("\0", "").splitlines() if line.startswith(PREFIX)]

    @property
    def message(self):
        return "\n".join(self.messages)

    @property
    def kills(self):
        return [line for line in self.messages if line.endswith(CANCELLING)]

    @property
    def warnings(self):
        return [line for line in self.messages if STALLED in line and CANCELLING not in line]

    @property
    def _slow_start(self):
        """On crowded cores MPI_Init itself can work for longer than the timeout. These lines tell of that."""
        told = re.match(rf".*{STALLED}.*\n(?:{PREFIX} .*\n)+.* still moves? data in MPI_Init(?:.*\n)+?.*{PASSED}.*",
                        self.message)
        return told[0].splitlines() if told else []

    @property
    def is_running(self):
        return self._poll() is None

    def wait(self, deadline=DEADLINE):
        """Returns the exit status."""
        wait_for("the job to end", lambda: not self.is_running, deadline)
        return self._poll()

    def output(self):
        self.wait()
        return self.stdout

    def record(self):
        return self._site.record()

    def wait_while_running(self, what, probe):
        def has_happened():
            was_running = self.is_running
            happened = probe()
            assert happened or was_running, f"the job ended before {what}"
            return happened
        return wait_for(what, has_happened)

    def wait_for_start(self):
        self.wait_while_running("the ranks to start", lambda: "started" in self.stdout)

    def warned(self):
        """The job got one warning and runs on. Returns its record as of now."""
        self.wait_while_running("a warning", lambda: self.warnings)
        record = self._site.record(final=False)
        assert record.outcome == ("stalled", "warned")
        assert len(self.warnings) == 1 and not self.kills
        return record

    def cancelled(self):
        """Cancels the job, which must not have ended by itself. Returns its record."""
        assert self.is_running and not self.kills
        self._site.cluster.on("head", "scancel --user=alice")
        self.wait()
        self._site.cluster.settle()
        return self._site.record()

    def killed(self, limit=TIMEOUT):
        """The job was told once why it is killed, and failed. Returns its record."""
        assert self.wait() != 0
        record = self._site.record()
        self.check_kill(record, limit)
        return record

    def check_kill(self, record, limit=TIMEOUT):
        assert len(self.kills) == 1 and len(self.warnings) <= 1 + bool(self._slow_start)
        step = re.escape(f"{record['job_id']}.{record['step_id']}")
        assert re.fullmatch(rf"{PREFIX}step {step}\S* {STALLED} .+ \(.+=.+\){CANCELLING}", self.kills[0])
        assert f"pmix-watch show {record['job_id']}" in self.message
        assert record.leading["summary"] in self.message
        assert record.outcome == ("stalled", "killed")
        assert record["stall"]["seconds"] >= limit
        assert record["missing_nodes"] == ""

    def failed(self):
        """The job failed, with or without a kill, and was told the cause once. Returns its record."""
        assert self.wait() != 0
        return self.explained()

    def explained(self):
        """The same, whatever the exit status."""
        self.wait()
        record = self._site.record()
        assert record.outcome in (("failed", "none"), ("failed", "warned"), ("stalled", "killed"))
        assert len(self.kills) == (record["action"] == "killed")
        assert 1 <= self.message.count(record.leading["summary"]) <= 1 + len(self.warnings)
        return record

    def completed(self):
        """The job ended well, whatever was found on the way. Returns its record."""
        assert self.wait() == 0
        record = self._site.record()
        assert not self.kills
        assert record["verdict"] in ("healthy", "degraded") and record["action"] != "killed"
        return record

    def survived(self):
        """The job may have been warned, but ended well and nothing was held against it."""
        record = self.completed()
        assert record.codes() == []
        assert len(self.warnings) <= len(record["past_stalls"])
        return record

    def paused(self):
        """The job ended well, and was at most told once that it was paused. Returns its record."""
        record = self.completed()
        assert len(self.messages) == self.message.count(PAUSED) <= 1
        assert record.outcome == ("healthy", "none") and record.codes() == []
        return record

    def healthy(self):
        """The job ended well and pmix-watch was silent. Returns its record."""
        record = self.completed()
        assert self.messages == self._slow_start and record.codes() == []
        assert record.outcome == (("degraded", "warned") if self._slow_start else ("healthy", "none"))
        return record
