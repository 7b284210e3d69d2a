"""What the packages hold and require. test_install_guide.py and test_upgrade.py put them to use."""
import pytest

from harness.cluster import output_of
from harness.packages import package_of_the_build, plugin_among

pytestmark = pytest.mark.not_sanitized


def slurm_release():
    year, month, _ = output_of("dpkg-query", "--show", "libslurm-dev").split()[-1].split(".", 2)
    return f"{year}.{month}", f"{year}.{int(month) + 1:02}"


def test_the_deb_is_tied_to_its_slurm_and_switches_nothing_on(deb, tmp_path):
    release, next_release = slurm_release()
    fields = output_of("dpkg-deb", "--field", deb)
    root = tmp_path / "root"
    files = [name[1:] for name in output_of("dpkg-deb", "--vextract", deb, root).split()]

    assert "License: GPL-2.0-or-later" in fields and "libslurm" in fields
    assert f"plugins (<< {release}~)" in fields and f"plugins (>= {next_release})" in fields
    assert not [name for name in files if name.startswith("/etc")]
    assert f"optional {plugin_among(files)} " in (root / "usr/share/doc/pmix-watch/plugstack.conf").read_text()


def test_the_rpm_is_tied_to_its_slurm(tmp_path):
    package = package_of_the_build("rpm", tmp_path)
    release, next_release = slurm_release()

    def query(*options):
        return output_of("rpm", "--dbpath", tmp_path / "database", "--query", "--package", package, *options)

    assert query("--queryformat", "%{LICENSE}") == "GPL-2.0-or-later"
    assert {f"slurm >= {release}", f"slurm < {next_release}"} <= set(query("--requires").splitlines())
    assert "/etc/" not in query("--scripts") + query("--list")
    for tag, stage in ("PREIN", "before"), ("POSTTRANS", "after"), ("PREUN", "removal"):
        assert f"case {stage} in" in query("--queryformat", f"%{{{tag}}}")
    for name in "bin/pmix-watch", "spank_pmix_watch.so", "pmix-watch-monitor", "pmix-watch.1.gz":
        assert f"/{name}\n" in query("--list")
