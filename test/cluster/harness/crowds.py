"""Jobs and nodes with very many of something."""
import shutil

from .cluster import output_of
from .mpi import NO_MPI


def start_crowd(launch, kinds, count, **how):
    """Starts crowded.c, and waits until it works."""
    if "libraries" in kinds:
        folder = launch.site.work_dir / "libraries"
        folder.mkdir(exist_ok=True)
        (folder / "code.c").write_text("void nothing(void) {}")
        output_of("cc", "-shared", "-nostdlib", "-o", folder / "empty", folder / "code.c")
        for number in range(count):
            shutil.copyfile(folder / "empty", folder / f"{number}.so")
    job = launch.start("crowded", count, kinds, **how)
    job.wait_for_start()
    return job


def leave_sockets(site, node, count):
    """The node must be of the test's own cluster."""
    program = site.work_dir / site.program(NO_MPI, "leave_sockets")
    site.cluster.on(node, f"echo {2 * count} >/proc/sys/net/ipv4/tcp_max_tw_buckets; {program} {count}")
