"""`pmix-watch check` on a sound cluster, and on clusters with real faults."""
import re
import struct

import pytest

from harness import faults
from harness.cluster import NODES, output_of
from harness.release import needs_pmix

pytestmark = pytest.mark.old_kernel

SUBJECTS = ["this host", "launch", "plugin", "report_dir", "monitors", "settings", "kernel", "names", "pmix"]


def check(site, command="pmix-watch check", status=1):
    """Returns the output, and the failing lines by subject."""
    job = site.start(command)
    assert job.wait() == status, job.stdout + job.stderr
    failures = {}
    for subject, text in re.findall(r"^FAIL  (.{10})  (.*)", job.stdout, re.MULTILINE):
        assert ". Remedy: " in text
        failures[subject.strip()] = failures.get(subject.strip(), "") + text
    site.cluster.settle()
    for record in site.report_dir.glob("*/*.json"):
        assert status != 0, "a check that passed left its record behind"
        record.unlink()
    return job.stdout, failures


def plugin_of(site):
    return site.cluster.prefix / "lib/slurm/spank_pmix_watch.so"


def plugin_of_another_release(site):
    """A copy of the plugin that claims to be built for Slurm 21.08."""
    listing = output_of("objdump", "--disassemble-all", "--file-offsets", "--section=.rodata", plugin_of(site))
    offset = int(re.search(r"<plugin_version\S*> \(File Offset: (\w+)\)", listing)[1], 16)
    content = bytearray(plugin_of(site).read_bytes())
    struct.pack_into("<I", content, offset, 21 << 16 | 8 << 8)
    (site.dir / "old.so").write_bytes(content)
    return site.dir / "old.so"


@pytest.mark.parametrize("command, nodes", [
    ("pmix-watch check", NODES),
    ("pmix-watch check -w n[2-3]", ("n2", "n3")),
    ("salloc -w n[1-3] -N3 -n6 --pmix-watch=off pmix-watch check", NODES[:3]),
], ids=["into_an_allocation", "named_nodes", "in_an_allocation"])
@needs_pmix
def test_a_sound_cluster_passes(site, command, nodes):
    shown, _ = check(site, command, status=0)

    assert [subject.strip() for subject in re.findall(r"^PASS  (.{10})", shown, re.MULTILINE)] == SUBJECTS
    assert sorted(re.findall(r"^(n\d)(?: +\d+\.\d\d){4}$", shown, re.MULTILINE)) == list(nodes)


@needs_pmix
def test_without_report_dir_the_working_directory_serves(site):
    site.configure(report_dir=False)
    shown, _ = check(site, status=0)

    assert "arrived in the current directory" in shown


@needs_pmix
def test_a_bad_setting(site):
    site.configure("timeuot=5m")
    _, failures = check(site)

    assert list(failures) == ["this host", "settings"]
    assert all('unknown setting "timeuot"' in text for text in failures.values())


@needs_pmix
def test_a_plugin_that_is_not_switched_on(site):
    (site.cluster.dir / "plugstack.conf").write_text("")
    _, failures = check(site)

    assert list(failures) == ["this host", "plugin"]
    assert "n[1-4]: not loaded: no line of" in failures["plugin"]


def test_no_nodes_to_be_had(site):
    _, failures = check(site, "pmix-watch check -p nowhere", status=3)

    assert "partition" in failures["launch"]


def test_a_missing_pmix_plugin_hides_nothing_else(site):
    _, failures = check(site, "pmix-watch check --mpi=pmix_v99")

    assert list(failures) == ["pmix"]


@pytest.mark.own_cluster()
def test_each_node_is_named_for_its_own_fault(site):
    cluster = site.cluster
    plugstack = cluster.dir / "plugstack.conf"
    plugstack.write_text(plugstack.read_text().replace("required", "optional"))
    cluster.on("n4", f"mount --bind {plugin_of_another_release(site)} {plugin_of(site)}")
    cluster.on("n3", f"mount -t tmpfs -o ro tmpfs {site.report_dir}")
    faults.set_hosts_entry(cluster, "n2", "n1", "192.0.2.1 n1")
    # Through slurmd, whose sockets the wrong address does not affect.
    _, failures = check(site, "env SLURM_PMIX_DIRECT_CONN=false pmix-watch check --timeout=5")

    assert re.match(r"n4: not loaded: .* built for Slurm 21.08, .* without a word", failures["plugin"])
    assert re.match(r"n3: .* is read-only", failures["report_dir"])
    assert "192.0.2.1 on n2" in failures["names"]


@pytest.mark.own_cluster()
@needs_pmix
def test_a_firewall_between_nodes(site):
    faults.block_new_connections(site.cluster, "n2", "reject with tcp reset")
    _, failures = check(site, "pmix-watch check --timeout=5")

    assert list(failures) == ["pmix"]
    assert "fence" in failures["pmix"]
