"""docs/install.md from the trial to everybody, with the guide's own lines and commands."""
import re

import pytest

from harness import ROOT, TIMEOUT
from harness.release import needs_pmix
from harness.waiting import wait_for


def blocks_under(heading):
    section = (ROOT / "docs/install.md").read_text().split(f"\n## {heading}")[1].split("\n## ")[0]
    return re.findall(r"```\w*\n(.*?)```", section, re.DOTALL)


@needs_pmix
@pytest.mark.own_cluster("AccountingStorageType=accounting_storage/slurmdbd", "PartitionName=gpu Nodes=n4")
def test_the_guide_leads_from_a_trial_to_everybody(launch):
    site = launch.site
    prefix, policy = site.cluster.prefix, site.dir / "policy"

    def as_root(command):
        return site.cluster.on("head", f"PATH=$PATH:{prefix}/bin; {command}")

    def use_line(line):
        """Only the paths and the timeout differ from the guide's."""
        for there, here in (("/usr/lib/x86_64-linux-gnu", prefix / "lib"), ("/usr/share", prefix / "share"),
                            ("/shared/pmix-watch", site.report_dir), ("/etc/slurm/pmix-watch.policy", policy)):
            line = line.replace(there, str(here))
        (site.cluster.dir / "plugstack.conf").write_text(f"{line.strip()} timeout={TIMEOUT}\n")

    trial_line, check = blocks_under("3. ")
    use_line(trial_line)
    site.output(check)
    job = launch.start("wrong_tag", watch=None)
    job.wait_while_running("the limit", lambda: site.record(final=False)["stall"]["limit_reached"])
    assert job.cancelled()["action"] == "warned" and job.messages == []

    proposal, tried, listed = map(as_root, blocks_under("4. ")[0].splitlines())
    assert "harmed nobody" in proposal and re.search(r"would have been killed +1\n", tried) and "deadlock" in listed

    policy.write_text(blocks_under("5. ")[0])
    final_line, cron = blocks_under("6. ")
    use_line(final_line)
    assert "partition=gpu timeout=30m idle=4h" in site.output(check)
    job = site.sbatch("-N2 -n2", f"srun hostname; srun --mpi=pmix {launch.program('wrong_tag')} 1; true")
    sacct = f"sacct -nXP -j {site.job_id()} -o JobID,State,AdminComment"
    wait_for("accounting", lambda: re.search(r"FAILED\|pmix-watch run 1: step 1 killed", site.output(sacct)))
    assert len(job.kills) == 1 and "Removed 0 records" in as_root(cron.partition("root")[2])
    assert [record["job_action"] for record in site.records(2)] == ["none", "failed"]
