"""What the flight recorder costs a call, a job and a rank."""
import re
from pathlib import Path

from figures import row
from harness.launch import Launch
from harness.mpi import MPICH5, OPENMPI4
from harness.standalone import standalone_site

MOST_NANOS = 10
LAMMPS_SECONDS = 10


def nanos_by_case(launch, *arguments):
    """Bare and recorded, for a call."""
    job = launch.run(launch.program("time_recorded_calls"), *arguments, watch="trace")
    assert job.wait() == 0, job.stderr
    return {case: (float(bare), float(recorded)) for case, bare, recorded in map(str.split, job.stdout.splitlines())}


def recorders_kib(site):
    """The recording whole, and those of the library's pages that no other process could share."""
    pid = site.cluster.on("n1", "pgrep --oldest --exact lmp").strip()
    mappings = re.split(r"\n(?=[0-9a-f]+-)", Path(site.cluster.path_on("n1", f"/proc/{pid}/smaps")).read_text())
    fields = {"pmix-watch-recording": "Size", "watch_recorder.so": "Anonymous"}
    return sum(int(re.search(rf"{field}: +(\d+)", mapping)[1])
               for mapping in mappings for name, field in fields.items() if name in mapping)


def measure():
    with standalone_site(1) as site:
        dearest = 0
        for mpi in OPENMPI4, MPICH5:
            (site.work_dir / "time_recorded_calls").unlink(missing_ok=True)
            for threads in "single", "multiple":
                added = {case: recorded - bare
                         for case, (bare, recorded) in nanos_by_case(Launch(site, mpi, "srun", 1, 1), threads).items()}
                dearest = max(dearest, *added.values())
                row(f"added to a call, {mpi.name}, thread level {threads}",
                    ", ".join(f"{case} {nanos:.1f} ns" for case, nanos in added.items()), f"{MOST_NANOS} ns",
                    max(added.values()) <= MOST_NANOS)
            bare, recorded = nanos_by_case(Launch(site, mpi, "srun", 1, 2))["allreduce"]
            row(f"two-rank 8-byte allreduce, {mpi.name}", f"{recorded / bare:.3f} times {bare:.0f} ns", 1.05,
                recorded / bare <= 1.05)

        launch = Launch(site, OPENMPI4, "srun", 1, 2)
        job = launch.run("stdbuf", "-oL", "lmp", "-in", launch.program("melt.lammps"),
                         "-var", "seconds", LAMMPS_SECONDS, watch="trace")
        job.wait_while_running("the run", lambda: "Step" in job.stdout)
        kib = recorders_kib(site)
        job.wait()
        record = max(site.any_records(), key=lambda each: each["job_id"])
        calls = int(record.finding("calls_completed")["evidence"]["calls"])
        ratio = 1 + calls / 2 * dearest / 1e9 / LAMMPS_SECONDS
        row("LAMMPS, as its calls times the dearest",
            f"{ratio:.4f}, at {calls / 2 / LAMMPS_SECONDS:.0f} calls a second", 1.01, ratio <= 1.01)
        row("memory of a rank", f"{kib} KiB", "256 KiB", kib <= 256)
