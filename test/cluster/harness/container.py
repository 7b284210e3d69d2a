"""An Apptainer sandbox, put together from the machine's files so that nothing is downloaded."""
from dataclasses import replace

from . import CONDA, conda
from .mpi import MPICH5, conda_flags

# No host has anything at this path, so the library can be found only through a rank's own mounts.
IMAGE_MPI_PREFIX = "/opt/image-only/mpich"
IMAGE_MPI = replace(MPICH5, name="image-mpich", flags=conda_flags("mpich5", runtime_prefix=IMAGE_MPI_PREFIX))

# The image's name for the working directory, which hides the program's path from the host too.
IMAGE_WORK_DIR = "/opt/image-only/work"


def apptainer_exec(site, *options, also=()):
    """Returns the words that run a command inside the image, which `also` shows those folders."""
    conda.require("apptainer", "intelmpi", "mpich5")
    image = site.dir / "image"
    binds = {
        **{path: path for path in ("/usr", "/etc/alternatives", "/etc/openmpi", CONDA / "intelmpi", *also)},
        CONDA / "mpich5": IMAGE_MPI_PREFIX,
        site.work_dir: IMAGE_WORK_DIR,
    }
    for folder in "/dev", "/proc", "/sys", "/tmp", "/var/tmp", *binds.values():
        (image / str(folder).lstrip("/")).mkdir(parents=True)
    for name in "bin", "lib", "lib64", "sbin":
        (image / name).symlink_to(f"usr/{name}")
    for name in "group", "hosts", "localtime", "passwd", "resolv.conf":
        (image / "etc" / name).touch()
    return [
        CONDA / "apptainer/bin/apptainer", "--silent", "exec", "--no-home", "--no-mount=cwd",
        f"--pwd={IMAGE_WORK_DIR}", *(f"--bind={source}:{target}" for source, target in binds.items()),
        *options, image,
    ]
