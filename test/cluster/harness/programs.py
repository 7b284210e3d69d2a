"""Builds the sources in test/programs on demand."""
import functools
import re

from . import ROOT, conda
from .cluster import output_of

SOURCES = ROOT / "test/programs"
COMMON_FLAGS = ("-g", "-O2", "-Wall", "-Werror", "-Wl,--build-id", f"-I{SOURCES}")
SHARED = ("-shared", "-fPIC")
LANGUAGE_FLAGS = {
    ".c": ("-Wextra", "-D_GNU_SOURCE", "-pthread"),
    ".cpp": ("-Wextra", "-std=c++20", "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX"),
    # mpif.h declares many constants that a program does not use, which -Wextra would report.
    ".F90": ("-fno-inline",),
}


def source_of(name):
    [source] = SOURCES.rglob(name if "." in name else f"{name}.*")
    return source


def line_of(name, text):
    """The number of the only line of a program that holds the text."""
    lines = source_of(name).read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, start=1) if text in line]
    return number


def build_id_of(path):
    found = re.search(r"Build ID: (\w+)", output_of("readelf", "--notes", path))
    return found and found[1]


@functools.cache
def pmix_flags():
    return tuple(output_of("pkg-config", "--cflags", "--libs", "pmix").split())


class Builder:
    def __init__(self, directory):
        self._directory = directory
        self._built = {}

    def build(self, mpi, name, flags=()):
        """Returns the path of the executable. A script is its own executable."""
        conda.require(mpi.conda)
        source = source_of(name)
        if source.suffix not in LANGUAGE_FLAGS:
            return source
        key = (mpi.name, name, tuple(flags))
        if key not in self._built:
            folder = self._directory / str(len(self._built))
            folder.mkdir(exist_ok=True)
            support = [SOURCES / "support.c"] if '"support.h"' in source.read_text() else []
            modules = [f"-J{folder}"] if source.suffix == ".F90" else []
            output_of(
                mpi.compiler(source.suffix), *COMMON_FLAGS, *LANGUAGE_FLAGS[source.suffix], *modules,
                "-o", folder / name, source, *support, *flags, *mpi.flags,
            )
            self._built[key] = folder / name
        return self._built[key]
