"""Packages, and hosts on which to install them without touching this machine."""
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from . import BUILD, ROOT

HOSTS = ("head", "n1", "n2")
BUILD_SECONDS = 3600
PACKAGED_HELPERS = Path("/usr/libexec/pmix-watch")


def two_nodes(*config):
    """A cluster of the test's own, whose jobs stay on HOSTS."""
    return pytest.mark.own_cluster("PartitionName=two Nodes=n[1-2] Default=YES", *config)


def build(*command, cwd=None):
    environment = {**os.environ, "DPKG_DEB_COMPRESSOR_TYPE": "gzip"}  # xz takes many seconds
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True,
                            timeout=BUILD_SECONDS)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.strip()


def package_of_the_build(kind, directory):
    return build(ROOT / "contrib/packaging/build", kind, "--from", BUILD, "--output", directory)


def clone(directory, commit="HEAD"):
    build("git", "clone", "--no-checkout", ROOT, directory)
    build("git", "checkout", commit, cwd=directory)


def prepare_hosts(cluster, helpers=PACKAGED_HELPERS):
    """Takes the harness's install away, and lays an overlay over all that apt writes to."""
    shutil.rmtree(cluster.prefix)
    (cluster.dir / "bin/pmix-watch").unlink()
    (cluster.dir / "plugstack.conf").write_text("")
    cluster.prefix = helpers  # where the harness looks for monitors
    for host in HOSTS:
        cluster.on(host, """
            for tree in /usr /opt /var/lib/dpkg /var/lib/apt /var/cache/apt /var/log; do
                mkdir -p /run/overlay$tree/{upper,work}
                mount -t overlay overlay $tree \
                    -o lowerdir=$tree,upperdir=/run/overlay$tree/upper,workdir=/run/overlay$tree/work
            done
            echo 'APT::Get { Assume-Yes true; Upgrade false; }; DPkg::Options { --no-triggers; };' \
                >/etc/apt/apt.conf.d/99-test""")


def hide_the_project(cluster):
    for host in HOSTS:
        cluster.on(host, f"[ ! -d {ROOT} ] || mount -t tmpfs tmpfs {ROOT}")


def install(cluster, package):
    """Returns its files."""
    for host in HOSTS:
        cluster.on(host, f"dpkg --no-triggers --install {package}")
    return cluster.on("head", "dpkg --listfiles pmix-watch").split()


def plugin_among(files):
    [plugin] = [name for name in files if name.endswith("/spank_pmix_watch.so")]
    return plugin
