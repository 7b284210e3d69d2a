"""The packages and an install from a clone, each on its own with nothing else of the project in sight.

Packages are unpacked into overlays that only one cluster's hosts see. With --full, each is built afresh
from a clone of the last commit; otherwise they wrap the existing build.
"""
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import ROOT
from harness.cluster import NODES, output_of
from harness.release import HAS_PMIX

HOSTS = ("head", *NODES)
BUILD_SECONDS = 1800


def pytest_generate_tests(metafunc):
    if "source" in metafunc.fixturenames:
        metafunc.parametrize("source", ["clone" if metafunc.config.getoption("full") else "build"])


@pytest.fixture
def nodes():
    return 2


def build(*command):
    result = subprocess.run(command, capture_output=True, text=True, timeout=BUILD_SECONDS)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.strip()


def make_package(kind, source, directory):
    if source == "build":
        return build(ROOT / "contrib/packaging/build", kind, "--from", ROOT / "build", "--output", directory)
    build("git", "clone", ROOT, directory / "clone")
    package = build(directory / "clone/contrib/packaging/build", kind, "--output", directory)
    shutil.rmtree(directory / "clone")
    return package


def slurm_release():
    year, month, _ = output_of("dpkg-query", "--show", "libslurm-dev").split()[-1].split(".", 2)
    return f"{year}.{month}", f"{year}.{int(month) + 1:02}"


def hide_the_project(cluster):
    """Leaves the hosts neither the harness's install nor the checkout with its build folder."""
    shutil.rmtree(cluster.prefix)
    (cluster.dir / "bin/pmix-watch").unlink()
    (cluster.dir / "plugstack.conf").write_text("")
    for host in HOSTS:
        cluster.on(host, f"[ ! -d {ROOT} ] || mount -t tmpfs tmpfs {ROOT}")


def kill_a_hung_step(launch, plugin, prefix):
    site = launch.site
    site.cluster.prefix = prefix / "libexec/pmix-watch"  # where the harness looks for monitors
    command = prefix / "bin/pmix-watch"
    (site.cluster.dir / "plugstack.conf").write_text(f"optional {plugin} report_dir={site.report_dir}\n")
    record = launch.start("absent_rank").killed()
    shown = site.start([command, "show", record["job_id"]])

    assert shown.wait() == 0 and "Suspects: rank 1 on n2" in shown.stdout
    assert site.start([command, "check"]).wait() == (0 if HAS_PMIX else 1)


@pytest.mark.own_cluster()
def test_the_deb_kills_a_hung_step(launch, source):
    cluster = launch.site.cluster
    package = make_package("deb", source, launch.site.dir)
    release, next_release = slurm_release()
    fields = output_of("dpkg-deb", "--field", package)
    assert "License: GPL-2.0-or-later" in fields and "libslurm" in fields
    assert f"plugins (<< {release}~)" in fields and f"plugins (>= {next_release})" in fields

    hide_the_project(cluster)
    for host in HOSTS:
        cluster.on(host, f"""
            for tree in /usr /var/lib/dpkg; do
                mkdir -p /run/overlay$tree/{{upper,work}}
                mount -t overlay overlay $tree \
                    -o lowerdir=$tree,upperdir=/run/overlay$tree/upper,workdir=/run/overlay$tree/work
            done
            dpkg --log=/dev/null --no-triggers --install {package}""")
    files = cluster.on("head", "dpkg --listfiles pmix-watch").split()
    assert not [name for name in files if name.startswith("/etc")]
    assert "pmix-watch" not in cluster.on("head", "srun --help")

    [plugin] = [name for name in files if name.endswith("/spank_pmix_watch.so")]
    assert f"optional {plugin} " in output_of(
        "bash", "-c", f"dpkg-deb --fsys-tarfile {package} | tar -xO ./usr/share/doc/pmix-watch/plugstack.conf")
    kill_a_hung_step(launch, plugin, Path("/usr"))


def test_the_rpm_is_tied_to_its_slurm(source, tmp_path):
    package = make_package("rpm", source, tmp_path)
    release, next_release = slurm_release()

    def query(*options):
        return output_of("rpm", "--dbpath", tmp_path / "database", "--query", "--package", package, *options)

    assert query("--queryformat", "%{LICENSE}") == "GPL-2.0-or-later"
    assert {f"slurm >= {release}", f"slurm < {next_release}"} <= set(query("--requires").splitlines())
    assert query("--scripts") == "" and "/etc/" not in query("--list")
    for name in "bin/pmix-watch", "spank_pmix_watch.so", "pmix-watch-monitor", "pmix-watch.1.gz":
        assert f"/{name}\n" in query("--list")


@pytest.mark.own_cluster()
def test_an_install_under_any_prefix_kills_a_hung_step(launch, source, tmp_path):
    prefix = launch.site.dir / "opt/watch"
    if source == "clone":
        build("git", "clone", ROOT, tmp_path / "clone")
        build("cmake", "-S", tmp_path / "clone", "-B", tmp_path / "clone/build", "-DBUILD_TESTING=OFF")
        build("cmake", "--build", tmp_path / "clone/build", "--parallel", "2")
    build("cmake", "--install", (tmp_path / "clone" if source == "clone" else ROOT) / "build", "--prefix", prefix)
    shutil.rmtree(tmp_path)

    hide_the_project(launch.site.cluster)
    kill_a_hung_step(launch, prefix / "lib/slurm/spank_pmix_watch.so", prefix)
