"""pmix-watch is replaced under running steps, which keep their protection and their records."""
import shutil

import pytest

from harness import packages
from harness.packages import HOSTS, PACKAGED_HELPERS

LAST_RELEASE = "8a8a6ec"


@pytest.fixture
def nodes():
    return 2


def outlive(launch, change):
    """A step that will hang and a healthy one run while `change` is made. Returns the records of both."""
    site = launch.site
    hung, healthy = launch.start_held("absent_rank"), launch.start_held("hello")
    for job in site.cluster.on("head", "squeue --noheader --format=%A").split():
        site.output(f"pmix-watch status {job}")
    change()
    (site.work_dir / "go").touch()

    assert hung.wait() != 0 and healthy.wait() == 0 and healthy.messages == []
    of_hung, of_healthy = sorted(site.records(2), key=lambda record: record["job_id"])
    hung.check_kill(of_hung)
    launch.check_blame(of_hung, "rank_absent")
    assert of_healthy.outcome == ("healthy", "none")
    return of_hung, of_healthy


@pytest.mark.not_sanitized
@packages.two_nodes()
@pytest.mark.parametrize("release", ["this", pytest.param(LAST_RELEASE, marks=pytest.mark.only_in_full)])
def test_the_package_is_replaced(launch, release, deb):
    site, cluster = launch.site, launch.site.cluster
    old = new = shutil.copy(deb, site.dir)
    if release != "this":
        packages.clone(site.dir / "old", release)
        old = packages.build("contrib/packaging/build", "deb", cwd=site.dir / "old").splitlines()[-1]
    packages.prepare_hosts(cluster)

    def switch_to(package):
        plugin = packages.plugin_among(packages.install(cluster, package))
        (cluster.dir / "plugstack.conf").write_text(f"optional {plugin} report_dir={site.report_dir}\n")

    def upgrade():
        switch_to(new)
        assert site.output("pmix-watch status -a").count(" running") == 2

    switch_to(old)
    for record in outlive(launch, upgrade):
        assert f"Step {record['job_id']}.0 " in site.output(f"pmix-watch show {record['job_id']}")
        record.path.unlink()
    launch.start("absent_rank").killed()
    for host in HOSTS:
        cluster.on(host, f"dpkg --no-triggers --remove pmix-watch; test ! -e {PACKAGED_HELPERS}")


@pytest.mark.own_cluster()
def test_the_old_prefix_is_removed(launch):
    site, old = launch.site, launch.site.cluster.prefix

    def upgrade():
        new = shutil.copytree(old, old.with_name("next"))
        plugstack = site.cluster.dir / "plugstack.conf"
        plugstack.write_text(plugstack.read_text().replace(str(old), str(new)))
        shutil.rmtree(old)

    outlive(launch, upgrade)
