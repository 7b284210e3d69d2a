"""What slurmctld says of a job."""
import re

from .waiting import wait_for


def field_of(site, job, name):
    return re.search(rf"\b{name}=(\S*)", site.cluster.on("head", f"scontrol show job {job}"))[1]


def wait_for_state(site, job, *states):
    wait_for(f"job {job} to be {' or '.join(states)}", lambda: field_of(site, job, "JobState") in states)


def start_again(site, job):
    """Spares a requeued job its wait for the old credentials to expire."""
    wait_for_state(site, job, "PENDING")
    # A node refuses a job that comes back within the second in which it was revoked.
    site.cluster.on("head", f"scontrol update JobId={job} StartTime=now+2")


def is_whole(site):
    """The checkpoint of save_on_signal.c."""
    return len((site.work_dir / "checkpoint").read_text().splitlines()) == 100
