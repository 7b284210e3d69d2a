"""docs/install.md, with each of its commands for Debian as it is printed, and in its order.

With --full the commands that compile run too, in a clone of the last commit. Otherwise the existing build takes their
place. A script stands in for sendmail.
"""
import re
import shutil
from pathlib import Path

import pytest

from harness import BUILD, ROOT, TIMEOUT, packages
from harness.cluster import ACCOUNTING
from harness.packages import HOSTS, PACKAGED_HELPERS
from harness.release import needs_pmix
from harness.waiting import wait_for

ROUTES = {"package": "As a package", "prefix": "Under a prefix"}


@pytest.fixture
def nodes():
    return 2


class Guide:
    def __init__(self, site, route):
        text = (ROOT / "docs/install.md").read_text()
        self.site, self.source = site, site.dir / "source"
        self.blocks = [
            block for section in re.split(r"^##+ ", text, flags=re.MULTILINE)
            if not section.startswith(tuple(title for name, title in ROUTES.items() if name != route))
            for block in re.findall(r"```sh\n(.*?)```", section, re.DOTALL) if "dnf " not in block]

    def next_block(self, words):
        block = self.blocks.pop(0)
        assert words in block
        return block

    def as_root(self, words, hosts=("head",)):
        """Each host's shell remembers PREFIX."""
        block = self.next_block(words)
        script = f'PREFIX=$(cat /run/prefix || true); cd {self.source}\n{block}\necho "$PREFIX" >/run/prefix'
        return "".join(self.site.cluster.on(host, script) for host in hosts)

    def as_user(self, words):
        return self.site.output(self.next_block(words))

    def run_cron(self, name):
        [line] = self.site.cluster.on("head", f"cat /etc/cron.d/{name}").splitlines()
        return self.site.cluster.on("head", "PATH=/usr/bin:/bin; " + line.split(maxsplit=6)[6])


def lay_out_hosts(site, route):
    """Gives the cluster the guide's paths."""
    cluster, shared = site.cluster, site.dir / "srv"
    [version] = re.findall(r"project\(pmix-watch VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())
    packages.prepare_hosts(cluster, PACKAGED_HELPERS if route == "package" else Path(f"/opt/pmix-watch-{version}"))
    shared.mkdir()
    site.report_dir = shared / "pmix-watch"
    for host in HOSTS:
        cluster.on(host, f"""
            mkdir -p /etc/slurm /etc/cron.d
            mount --bind {cluster.dir} /etc/slurm
            mount --bind {shared} /srv
            mount -t tmpfs tmpfs /var/lib/prometheus
            mkdir /var/lib/prometheus/node-exporter
            rm -f /usr/sbin/sendmail""")


def build_and_install(guide, compiles):
    cluster = guide.site.cluster
    guide.source.mkdir()
    guide.as_root("apt install g++")
    compilation = guide.next_block("build")
    if compiles:
        packages.clone(guide.source)
        packages.build("bash", "-ec", compilation, cwd=guide.source)
    else:
        (guide.source / "build").symlink_to(BUILD)
    guide.as_root("install", HOSTS)
    shutil.rmtree(guide.source)
    guide.source.mkdir()
    packages.hide_the_project(cluster)
    assert "pmix-watch" not in cluster.on("head", "srun --help")


def last_record(site):
    return max(site.any_records(), key=lambda record: record["job_id"])


def hold_a_trial(guide, launch):
    site = guide.site
    guide.as_root("install -d")
    guide.as_root("action=record")
    assert "default=on" in guide.as_user("pmix-watch check")
    job = launch.start("wrong_tag")
    job.wait_while_running("the limit", lambda: site.record(final=False)["stall"]["limit_reached"])
    assert job.cancelled()["action"] == "warned" and job.messages == []

    shown = guide.as_root("--try")
    assert "harmed nobody" in shown and re.search(r"would have been killed +1\n", shown) and "deadlock" in shown


def switch_it_on(guide):
    site, mailbox = guide.site, guide.site.dir / "mailbox"
    guide.as_root("pmix-watch.policy")
    guide.as_root("action=fail")
    assert re.search(r"line 1 +idle=2h busy=12h", guide.as_user("pmix-watch check"))

    guide.as_root("on_stall")
    without_mailer = site.start(guide.blocks[0])
    assert without_mailer.wait() == 1 and re.search(r"FAIL  hook .* exited with code 127", without_mailer.stdout)
    mailbox.touch()
    mailbox.chmod(0o666)
    for host in HOSTS:
        site.cluster.on(host, f"printf '#!/bin/sh\\ncat >>{mailbox}' | install /dev/stdin /usr/sbin/sendmail")
    assert "PASS  hook" in guide.as_user("--hook") and "tests the mail of pmix-watch on n1" in mailbox.read_text()
    return mailbox


def lose_a_hung_job(launch, mailbox):
    site = launch.site
    job = site.sbatch(f"-N2 -n2 --pmix-watch=idle={TIMEOUT}", f"{launch.line(launch.program('absent_rank'), 1)}; true")
    job_id = site.job_id()
    sacct = f"sacct -nXP -j {job_id} -o JobID,State,AdminComment"
    wait_for("accounting", lambda: re.search(r"FAILED\|pmix-watch run 1: step 0 killed", site.output(sacct)))
    wait_for("the mail", lambda: "its job was ended as failed" in mailbox.read_text())

    assert len(job.kills) == 1 and last_record(site)["job_action"] == "failed"
    assert "Suspects: rank 1 on n2" in site.output(f"pmix-watch show {job_id}")


def name_a_slow_rank(launch):
    site = launch.site
    job = launch.start("uneven", 200, "sleep,coarse", watch=None)
    job.wait_for_start()

    assert "waiting for rank 1." in site.output(f"pmix-watch slow {site.job_id()} --for=15")
    (site.work_dir / "stop").touch()
    assert job.wait() == 0


@needs_pmix
@pytest.mark.not_sanitized
@packages.two_nodes(ACCOUNTING)
@pytest.mark.parametrize("route", [pytest.param("package", marks=pytest.mark.only_in_full), "prefix"])
def test_the_guide_works_as_it_is_printed(launch, route, request):
    site = launch.site
    guide = Guide(site, route)
    lay_out_hosts(site, route)
    build_and_install(guide, compiles=request.config.getoption("full"))
    hold_a_trial(guide, launch)
    lose_a_hung_job(launch, switch_it_on(guide))
    name_a_slow_rank(launch)

    guide.as_root("prune")
    assert "Removed 0 records" in guide.run_cron("pmix-watch-prune")
    guide.as_root("--prometheus")
    guide.run_cron("pmix-watch-gauges")
    assert 'kills{cause="rank_absent"} 1' in site.cluster.on("head", "cat /var/lib/prometheus/node-exporter/*.prom")

    guide.as_root("kills=off")
    assert "n[1-2]: kills=off is set" in site.start("pmix-watch check").output()
    guide.as_root("kills=off")
    guide.as_root("default=off")
    assert "default=off" in site.output("pmix-watch check")
    before = len(site.any_records())
    site.output("srun --pmix-watch=off true")
    site.output("srun true")
    assert len(site.any_records()) == before and guide.blocks == []
