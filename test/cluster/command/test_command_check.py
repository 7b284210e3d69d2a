"""`pmix-watch check` on a sound cluster, and on clusters with real faults."""
import re
import struct

import pytest

from harness import faults
from harness.cluster import ACCOUNTING, NODES, output_of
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


@needs_pmix
def test_check_prints_the_policy_and_fails_on_what_does_not_exist(site):
    site.set_policy("# CR alone\rpartition=main user=alice 30 idle=120m\r", "default=on on_stall=/bin/true")
    shown = site.output("pmix-watch check -N1")
    assert "PASS  policy" in shown and re.search(r"line 2 +partition=main user=alice timeout=30s idle=2h", shown)
    assert "SKIP  hook" in shown and "Policy in force" in shown

    site.set_policy("user=alicia idle=2h\npartition=mian busy=1h\n", "partitions=debug on_stall=/no/hook")
    job = site.start("pmix-watch check -N1")
    assert job.wait() == 1
    for words in ("line 1: there is no user alicia", "line 2: there is no partition mian", "no partition debug",
                  "n1: on_stall=/no/hook: No such file"):
        assert words in job.stdout

    site.configure("on_stall=/bin/true on_stall_user=nobdy")
    assert "on_stall_user=nobdy is no user" in site.start("pmix-watch check -N1").output()


@pytest.mark.own_cluster(ACCOUNTING)
@needs_pmix
def test_a_policy_that_does_not_protect_whom_it_names(site):
    cluster, policy = site.cluster, site.dir / "policy"
    plugstack = cluster.dir / "plugstack.conf"
    cluster.on("head", "sacctmgr -i add qos long; sacctmgr -i add account physics")
    site.set_policy("qos=Long account=physics idle=1h\nuser=alice off\n")
    cluster.on("n2", f"(echo '# a copy'; cat {policy}) >/run/policy; mount --bind /run/policy {policy}")
    assert "PASS  policy" in check(site, status=0)[0]

    cluster.on("n2", "echo 'qos=Long account=physics idle=1h' >/run/policy")
    cluster.on("n3", f"sed 's/$/ idle=1m/' {plugstack} >/run/line; mount --bind /run/line {plugstack}")
    cluster.on("n4", f"install -m 600 {policy} /run/policy; mount --bind /run/policy {policy}")
    shown, failures = check(site)
    assert failures["settings"].startswith("n3: the plugin's line there differs") and "in force" not in shown
    assert "n2: the policy there differs" in failures["policy"]
    assert re.search(r"n4: cannot read the policy .* Permission denied.* as root", failures["policy"])

    policy.write_text("qos=lnog off\naccount=physcs idle=2h\nqos=long, off idle=2h\n")
    problems = re.findall(r"line (\d): there is no (\w+ \w+)", check(site, "pmix-watch check -w n1")[1]["policy"])
    assert problems == [("1", "qos lnog"), ("2", "account physcs"), ("3", "qos off")]


@needs_pmix
def test_names_that_cannot_be_looked_up_do_not_pass(site):
    site.set_policy("account=physcs off\n")

    assert re.search(r"^SKIP  policy .* account=", check(site, "pmix-watch check -N1", status=0)[0], re.MULTILINE)


@pytest.mark.own_cluster()
@needs_pmix
def test_a_hook_is_tried_on_each_node_and_its_failure_is_logged(site):
    log = faults.listen_to_syslog(site, "n2")
    hook = site.script("hook", '[ "$(hostname)" != n2 ] || { echo "a secret at $PMIX_WATCH_EVENT" >&2; exit 3; }')
    site.configure(f"on_stall={site.work_dir / hook}")
    shown, failures = check(site, "pmix-watch check -w n[1-2] --hook")

    assert list(failures) == ["hook"] and re.match(r"n2: on_stall=\S+ exited with code 3", failures["hook"])
    assert "secret" not in shown and "a secret at test" in log.recv(4096).decode()

    site.start("srun -w n2 --pmix-watch=asleep=1 sleep 1000").wait()
    entries = iter(lambda: log.recv(4096).decode(), None)
    assert re.search(r"exited with code 3, at the event kill .* a secret", next(e for e in entries if "on_stall" in e))
    site.record()
