"""A site outside pytest, for the benchmarks and the soaks."""
import contextlib
import itertools
import os
import tempfile
from pathlib import Path

from . import BUILD
from .cluster import Cluster, output_of
from .programs import Builder
from .site import Site


@contextlib.contextmanager
def standalone_site(node_count=4, config=()):
    os.umask(0o022)
    with tempfile.TemporaryDirectory() as scratch:
        output_of("cmake", "--install", BUILD, "--prefix", f"{scratch}/prefix")
        cluster = Cluster(f"{scratch}/prefix", "cgroup", config, node_count)
        try:
            yield Site(cluster, Builder(Path(scratch)))
        except AssertionError:
            for title, text in itertools.islice(cluster.describe(), 6):
                print(f"--- {title}\n{text}")
            raise
        finally:
            cluster.down()
