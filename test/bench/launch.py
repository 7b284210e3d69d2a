"""What the plugin adds to a step from srun's start to its end. Runs with and without it take turns."""
import statistics
import time

from figures import row, with_spread
from harness.applications import YIELDING
from harness.mpi import OPENMPI4
from harness.standalone import standalone_site


def paired_times(site, rounds, option, command, starter="srun"):
    """Milliseconds without the plugin's line, and with it and the option. The order changes in each round."""
    plugstack = site.cluster.dir / "plugstack.conf"
    plugstack.chmod(0o666)
    job = site.start(site.script("rounds", f"""
        line=$(<{plugstack})
        bare() {{ : >{plugstack}; timed bare; }}
        with() {{ echo "$line" >{plugstack}; timed with {option}; }}
        timed() {{
            sleep 0.1
            local start=$EPOCHREALTIME
            {starter} $2 {command} >/dev/null || exit
            echo $1 $start $EPOCHREALTIME
        }}
        for _ in $(seq {rounds // 2}); do bare; with; with; bare; done
        echo "$line" >{plugstack}"""), YIELDING)
    while job.is_running:
        time.sleep(1)
    assert job.wait() == 0, job.stderr
    lines = [line.split() for line in job.stdout.splitlines()]
    return ([1e3 * (float(end) - float(start)) for kind, start, end in lines if kind == wanted]
            for wanted in ("bare", "with"))


def ratio_row(what, times, most):
    bare, loaded = times
    ratios = [with_it / without for without, with_it in zip(bare, loaded)]
    row(what, f"{with_spread(ratios, 3)} times {statistics.median(bare):.0f} ms", most,
        statistics.median(ratios) <= most)


def measure():
    with standalone_site() as site:
        hello = site.program(OPENMPI4, "hello")
        ratio_row("not watched, srun -N4 true", paired_times(site, 100, "", "-N4 true"), 1.02)
        ratio_row("watched, MPI hello on 4 nodes",
                  paired_times(site, 40, "--pmix-watch", f"-N4 --mpi=pmix {hello}"), 1.04)
        bare, watched = paired_times(site, 100, "--pmix-watch", "-N1 true")
        added = [with_it - without for without, with_it in zip(bare, watched)]
        row("watched, srun -N1 true", f"{with_spread(added, 1)} ms added to {statistics.median(bare):.0f} ms", "10 ms",
            statistics.median(added) < 10)
        site.configure("default=on")
        many = site.script("many", "seq 200 | xargs --max-procs=16 --replace srun --overlap true")
        ratio_row("default=on, 200 steps without MPI", paired_times(site, 8, "", many, "salloc -N1"), 1.1)
