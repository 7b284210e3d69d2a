"""Fixtures and hooks. The scenarios use `site`, or `launch`, which builds on it."""
import fcntl
import os
from collections import defaultdict
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import BUILD, conda, matrix, release  # noqa: E402
from harness.cluster import Cluster, output_of  # noqa: E402
from harness.launch import Launch  # noqa: E402
from harness.mpi import MPICH5, OPENMPI4  # noqa: E402
from harness.packages import package_of_the_build  # noqa: E402
from harness.programs import Builder  # noqa: E402
from harness.samples import Records  # noqa: E402
from harness.site import Site  # noqa: E402

FAILED = pytest.StashKey[bool]()


def pytest_addoption(parser):
    parser.addoption("--one-case", action="store_true", help="run one case of each scenario")
    parser.addoption("--full", action="store_true", help="run each scenario in all of its ways")
    parser.addoption("--recorder", action="store_true", help="run each scenario with the site's setting `trace`")
    parser.addoption("--no-skips", action="store_true", help="fail if this machine cannot run a scenario")


def pytest_configure(config):
    if os.geteuid() != 0:
        raise pytest.UsageError("the scenarios start a Slurm cluster, which takes root")
    if config.getoption("no_skips") and conda.MISSING:
        raise pytest.UsageError(f"conda-forge's {', '.join(conda.MISSING)} are missing. {conda.REMEDY}")
    os.umask(0o022)


def pytest_generate_tests(metafunc):
    matrix.span(metafunc)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if reason := matrix.reason_to_skip(item):
            item.add_marker(pytest.mark.skip(reason))
    if config.getoption("full"):
        return
    whole_suite = not config.getoption("keyword") and all(Path(each).is_dir() for each in config.args)
    usual = [item for item in items if not item.get_closest_marker("only_in_full")]
    kept = matrix.sample(usual, cover_pairs=whole_suite, one_case=config.getoption("one_case"))
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    """Dumps the cluster's state into the report while the failed test's job is still there."""
    report = (yield).get_result()
    if report.skipped and item.config.getoption("no_skips"):
        report.outcome, report.longrepr = "failed", f"--no-skips forbids this: {report.longrepr[2]}"
    elif report.failed and call.when == "call" and "site" in item.funcargs:
        item.stash[FAILED] = True
        report.sections.extend(item.funcargs["site"].describe())


def pytest_terminal_summary(terminalreporter):
    left_out = defaultdict(list)
    for report in terminalreporter.stats.get("skipped", []):
        left_out[report.longrepr[2].removeprefix("Skipped: ")].append(report.nodeid)
    if left_out or conda.MISSING:
        terminalreporter.section("left out")
    for reason, scenarios in sorted(left_out.items()):
        terminalreporter.line("\n  ".join([f"{reason}:", *sorted(scenarios)]))
    if conda.MISSING:
        terminalreporter.line(f"Nothing ran with conda-forge's {', '.join(conda.MISSING)}. {conda.REMEDY}")


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    if prefix := os.environ.get("PMIX_WATCH_PREFIX"):
        return Path(prefix)
    prefix = tmp_path_factory.mktemp("prefix")
    output_of("cmake", "--install", BUILD, "--prefix", prefix)
    return prefix


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory, worker_id):
    """Of all pytest's workers."""
    own = tmp_path_factory.getbasetemp()
    return own if worker_id == "master" else own.parent


@pytest.fixture(scope="session")
def deb(shared_folder):
    with (shared_folder / "deb.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return next(shared_folder.glob("*.deb"), None) or package_of_the_build("deb", shared_folder)


@pytest.fixture(scope="session")
def builder(tmp_path_factory):
    return Builder(tmp_path_factory.mktemp("programs"))


@pytest.fixture(scope="session")
def spare_clusters():
    """Clusters that earlier tests left in good order, by proctrack."""
    clusters = {}
    yield clusters
    for cluster in clusters.values():
        cluster.down()


@pytest.fixture
def site(request, installed, builder, spare_clusters, proctrack):
    own = request.node.get_closest_marker("own_cluster")
    if own:
        cluster = Cluster(installed, proctrack, own.args)
    else:
        cluster = spare_clusters.pop(proctrack, None) or Cluster(installed, proctrack)
    site = Site(cluster, builder, traces=request.config.getoption("recorder"))
    yield site
    try:
        if FAILED not in request.node.stash:
            site.close()
            if not own:
                spare_clusters[proctrack] = cluster
    except AssertionError:
        for title, text in site.describe():
            print(f"--- {title}\n{text}")
        raise
    finally:
        if spare_clusters.get(proctrack) is not cluster:
            cluster.down()


@pytest.fixture
def records(installed, tmp_path):
    return Records(installed / "bin/pmix-watch", tmp_path)


@pytest.fixture
def launch(site, mpi, via, nodes, per_node):
    return Launch(site, mpi, via, nodes, per_node)


# What a scenario gets where its `choices` say nothing.

@pytest.fixture
def proctrack():
    return "cgroup"


@pytest.fixture
def mpi():
    return OPENMPI4 if release.HAS_PMIX else MPICH5


@pytest.fixture
def via():
    return "srun"


@pytest.fixture
def nodes():
    return 4


@pytest.fixture
def per_node():
    return 1
