"""Fixtures and hooks for the scenarios that run inside a guest. They stand on the harness of test/cluster."""
import pytest

from guest import FOLDER, PREFIX, Prebuilt
from harness.cluster import Cluster
from harness.site import Site

FAILED = pytest.StashKey[bool]()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if report.failed and call.when == "call":
        item.stash[FAILED] = True
        if "site" in item.funcargs:
            report.sections.extend(item.funcargs["site"].describe())


def pytest_terminal_summary(terminalreporter):
    """Leaves test/platforms its counts. A test that was skipped, or whose cleaning up failed, has not passed."""
    def tests(*outcomes):
        return {report.nodeid for outcome in outcomes for report in terminalreporter.stats.get(outcome, [])}

    failed = tests("failed", "error", "skipped")
    (FOLDER / "counts").write_text(f"{len(tests('passed') - failed)} {len(failed)}\n")


@pytest.fixture(scope="session")
def cluster():
    return Cluster(PREFIX, "cgroup", ["MessageTimeout=60"], node_count=2)


@pytest.fixture
def site(request, cluster):
    site = Site(cluster, Prebuilt())
    yield site
    if FAILED in request.node.stash:
        cluster.settle()
    else:
        site.close()
