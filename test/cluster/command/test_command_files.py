"""The command on folders of records, which needs no cluster."""
import json
import os
import re
import subprocess
from datetime import datetime, timedelta, timezone
from html.parser import HTMLParser

import pytest

from harness import ROOT
from harness.record import Record

HOSTILE = "=1|<script>\"'&\x1b[2J\n\x9b"
NOBODY = 65534


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def tiles(self, style):
        return [each["title"] for _, each in self.tags if "title" in each and style in each["class"]]


def test_show_gives_the_cause_first(records):
    path = records.add("7.0")
    records.add("7.1", "healthy")
    record = json.loads(path.read_text())
    shown = records.run("show", "7").stdout

    parts = ["Step 7.0 stalled and was killed", record["findings"][0]["summary"], "Suspects: rank 3 on n2",
             "Stacks", "Timeline", record["findings"][0]["advice"], "Step 7.1 was healthy"]
    assert sorted(parts, key=shown.index) == parts
    assert json.loads(records.run("show", "7.0", "--json").stdout) == record
    assert records.run("show", path).stdout == records.run("show", "7.0").stdout


@pytest.mark.parametrize("sample", sorted((ROOT / "test/samples").glob("*.json")), ids=lambda path: path.stem)
def test_a_record_of_any_release_opens_whole(records, sample):
    record = Record(sample)
    copy = records.dir / sample.name
    copy.write_text(sample.read_text())
    shown = records.run("show", copy).stdout

    assert json.loads(records.run("show", copy, "--json").stdout) == record
    assert all(finding["code"] in shown for finding in record["findings"])


@pytest.mark.parametrize("others", [0, 3000], ids=["small_folder", "large_folder"])
def test_show_finds_every_step_launch_and_run(records, others):
    records.add("7.0")
    records.add("7.0.run0", job_name="first try")
    records.add("7.200")
    records.add("7.batch.2", launch=2)
    records.add("20.5000")
    task = records.add("12.0", array_job_id=9, array_task_id=3)
    task.with_name("9_3.0.json").symlink_to(task.name)
    for job in range(others):
        task.with_name(f"{100 + job}.0.json").touch()

    def steps(*words):
        result = records.run("show", *words)
        assert "skipping" not in result.stderr
        return sorted(line.split()[1] for line in result.stdout.splitlines() if line.startswith("Step "))

    assert steps("7") == steps("7+1") == ["7.0", "7.200", "7.batch.2"]
    assert steps("7.0", "--duplicates") == ["7.0", "7.0"]
    assert "first try" not in records.run("show", "7.0").stdout
    assert steps("7.batch") == ["7.batch.2"]
    assert steps("20") == ["20.5000"]
    assert steps("9_3") == steps("9_3.0") == steps("12") == ["9_3.0"]
    assert "no record of 9_4" in records.run("show", "9_4", status=1).stderr


def test_the_page_maps_ranks_and_needs_no_other_file(records):
    records.add("7.0")
    records.run("show", "7.0", "--html", records.dir / "page.html")
    page = Page((records.dir / "page.html").read_text())

    assert [title[:9] for title in page.tiles("suspect")] == ["3: asleep"]
    assert page.tiles("waiting") == [f"{rank}: waiting in MPI_Allreduce" for rank in range(3)]
    assert "wait_for_licence()" in page.text and "the stall began" in page.text
    assert not [each for _, each in page.tags if "src" in each or "href" in each]


def test_list_selects_as_sacct_does(records):
    records.add("10.0")
    records.add("10.batch", "healthy", nodes="gpu[01-04]", partition="gpu")
    records.add("9.0", user="bob")
    records.add("3.0", days_ago=10)
    task = records.add("14.0", array_job_id=11, array_task_id=2)
    task.with_name("11_2.0.json").symlink_to(task.name)

    assert records.ids() == records.ids("-a") == ["9.0", "10.batch", "10.0", "11_2.0"]
    assert records.ids("-u", "bob") == ["9.0"]
    assert records.ids("-j", "3,10.0,11") == ["3.0", "10.0", "11_2.0"]
    assert records.ids("-S", "now-2weeks", "-E", "now-1days") == ["3.0"]
    for option in "-Ngpu[04-09],x", "--verdict=Healthy", "-rgpu":
        assert records.ids(option) == ["10.batch"]
    assert records.run("list", "-j11_2", "-oJobIDRaw,Elapsed,Cause%6,Suspects").stdout == (
        "JobIDRaw Elapsed  Cause  Suspects\n"
        "-------- -------- ------ --------\n"
        "14.0     01:00:00 rank_+ 3\n")
    [row] = json.loads(records.run("list", "-j9", "--json").stdout)
    assert (row["job_id"], row["verdict"], row["suspect_nodes"]) == (9, "stalled", "n2")


def test_bad_records_are_named_and_the_rest_are_shown(records):
    good = records.add("1.0")
    os.chown(good, json.loads(good.read_text())["uid"], -1)
    records.add("2.0").write_text(good.read_text()[:300])
    records.add("3.0", schema_version=2)
    os.truncate(records.add("4.0"), 1 << 36)
    os.chown(records.add("5.0"), NOBODY, -1)
    os.chown(records.add("6.0", uid=NOBODY), NOBODY, -1)
    os.mkfifo(good.with_name("7.0.json"))
    records.add("8.0", stall={"kind": "idle", "phase": "run", "seconds": None})
    causes = {8: 'damaged: "seconds"', 2: "damaged", 3: "in the newer format", 4: "larger than 4 MiB",
              5: "foreign", 6: "foreign", 7: "not a regular file"}

    assert records.ids() == ["1.0"]
    assert records.run("summary").stdout.startswith("1 watched step ")
    for job, cause in causes.items():
        complaint = f"/{job}.0.json: {cause}"
        assert complaint in records.run("list").stderr
        assert complaint in records.run("show", str(job), status=1).stderr


def test_a_job_name_stays_text(records):
    records.add("7.0", job_name=HOSTILE, command=HOSTILE, placement={HOSTILE: "0-3"})
    outputs = [records.run(*words).stdout for words in (
        ["show", "7"], ["show", "7", "--json"], ["show", "7", "--html", "-"], ["list"], ["list", "--json"])]

    assert all(letter.isprintable() or letter == "\n" for letter in "".join(outputs))
    assert json.loads(outputs[1])["job_name"] == HOSTILE
    page = Page(outputs[2])
    assert "script" not in dict(page.tags) and "=1|<script>\"'&\\x1b" in page.text
    [line] = records.run("list", "-nP", "-oJobName,JobID").stdout.splitlines()
    assert line.split("|") == ["'=1\\x7c<script>\"'&\\x1b[2J\\x0a\\xc2\\x9b", "7.0"]


def test_colour_is_for_a_terminal_that_wants_it(records):
    records.add("7.0")

    assert b"\x1b[31m" in records.on_terminal("show", "7")
    assert b"\x1b" not in records.on_terminal("show", "7", NO_COLOR="1")


def test_summary_as_a_table_and_for_prometheus(records):
    for job, user in enumerate(["ann", "bob", "cy"] * 2, start=1):
        records.add(f"{job}.0", user=user)
    records.add("7.0", days_ago=40)
    passed = {"kind": "idle", "phase": "run", "seconds": 900, "limit_reached": True}
    records.add("8.0", "healthy", verdict="degraded", action="warned", past_stalls=[passed])
    table = [" ".join(line.split()) for line in records.run("summary").stdout.splitlines()]
    records.run("summary", "--prometheus", records.dir / "pmix.prom")
    metrics = (records.dir / "pmix.prom").read_text().splitlines()

    assert {"rank_absent 6 6", "Node-hours saved against time limits 60.0", "n2 6 6 3.0 3",
            "Steps that would have been killed 1", "of those, stalls that ended by themselves 1"} <= set(table)
    assert {'pmix_watch_stalls{cause="rank_absent"} 6', "pmix_watch_saved_node_seconds 216000",
            'pmix_watch_unusual_node_suspicions{node="n2"} 6', "pmix_watch_would_kill_recovered 1"} <= set(metrics)
    assert records.run("summary", "--prometheus").stdout.splitlines()[:-1] == metrics[:-1]


def test_only_the_manuals_codes_become_metric_labels(records):
    manual = (ROOT / "docs/findings.md").read_text()
    codes = re.findall(r"^### (\w+)$", manual, re.MULTILINE)
    for job, code in enumerate([*codes, "made_up"], start=1):
        path = records.add(f"{job}.0")
        path.write_text(path.read_text().replace('"rank_absent"', f'"{code}"'))
    labels = re.findall(r'pmix_watch_stalls{cause="(\w+)"}', records.run("summary", "--prometheus").stdout)

    assert len(codes) > 30 and sorted(labels) == sorted([*codes, "unknown"])


@pytest.mark.parametrize("owner, is_followed", [(0, True), (NOBODY, False)])
def test_summary_writes_through_no_link_of_another_user(records, owner, is_followed):
    target, link = records.dir / "target", records.dir / "pmix.prom"
    target.write_text("precious")
    link.symlink_to(target)
    os.lchown(link, owner, -1)
    records.add("1.0")
    records.run("summary", "--prometheus", link)

    assert "pmix_watch_stalls" in link.read_text()
    assert (target.read_text() != "precious") == is_followed


def test_prune_removes_old_records_and_nothing_else(records):
    old = records.add("5.0", days_ago=40, array_job_id=4, array_task_id=1)
    old.with_name("4_1.0.json").symlink_to(old.name)
    old.with_name("keep.json").write_text(old.read_text())
    for name in (".5.0.json.123", ".6.0.json.456", ".notes.1"):
        old.with_name(name).touch()
        os.utime(old.with_name(name), None if name.startswith(".6") else (0, 0))
    records.add("6.0", days_ago=20)
    outside = records.add("7.0", days_ago=40, user="bob").parent.rename(records.dir / "outside")
    (records.dir / "reports/bob").symlink_to(outside)

    assert records.run("prune", "--older-than", "30d", "--dry-run").stdout.startswith(f"{old}\nWould remove 1 ")
    assert old.exists()
    records.run("prune", "--older-than=4w")
    assert sorted(os.listdir(old.parent)) == [".6.0.json.456", ".notes.1", "6.0.json", "keep.json"]
    assert os.listdir(outside) == ["7.0.json"]


@pytest.mark.parametrize("command, status, cause", [
    ("show banana", 2, '"banana" is neither a file nor a job id'),
    ("show missing.json", 1, "No such file"),
    ("show 7 --html /nonexistent/page.html", 3, "cannot write /nonexistent/page.html"),
    ("list -S 2026-02-30", 2, 'bad --starttime "2026-02-30"'),
    ("list -S now -E yesterday", 2, "is before the start"),
    ("list -o colour", 2, 'unknown field "colour"'),
    ("list --verdict hung", 2, "running healthy"),
    ("list -N n[1-", 2, "host list"),
    ("list --dir /nonexistent", 3, "cannot read /nonexistent"),
    ("prune --older-than 30", 2, "needs a unit"),
    ("prune --older-than 6M", 2, "Six months are 180d"),
    ("prune --older-than 90min", 2, "minutes and months are not taken"),
    ("prune --older-than 600s", 2, "the least age is an hour"),
    ("prune --older-than 0", 2, "the least age is an hour"),
    ("prune --older-than 2099-01-01", 2, "in the future"),
    ("check --timeout soon", 2, 'bad --timeout "soon"'),
    ("frobnicate", 2, "frobnicate"),
])
def test_bad_input_is_named(records, command, status, cause):
    records.add("7.0")

    assert cause in records.run(*command.split(), status=status).stderr


@pytest.mark.parametrize("command", ["show", "list", "status", "check", "summary", "prune"])
def test_completion_and_the_man_page_know_every_option(records, installed, command):
    def complete(*words):
        script = 'source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _pmix_watch "$1" "${@: -1}" "${@: -2:1}"'
        completion = installed / "share/bash-completion/completions/pmix-watch"
        return subprocess.check_output(
            ["bash", "-c", script + '; echo "${COMPREPLY[@]}"', completion, records.program, *words],
            text=True).split()

    manual = (installed / "share/man/man1/pmix-watch.1").read_text()
    options = complete(command, "--")

    assert command in complete(command[:2])
    assert len(options) > 1 and [each for each in options if each[1:] not in manual] == []
    assert complete("list", "-o", "User,verd") == ["User,Verdict"]


def add_trial_step(records, name, passed=None, unended=None, **changes):
    """An hour on two nodes under action=record, with an idle stall of that many seconds."""
    stall = {"kind": "idle", "phase": "run", "seconds": passed or unended, "limit_reached": False}
    lengths = {"deadlock": 0, "idle": stall["seconds"], "busy": 0}
    records.add(name, **{
        "verdict": "degraded" if passed else "cancelled", "action": "warned", "node_count": 2,
        "settings": {"timeout": "10m", "action": "record"}, "stall": None if passed else stall,
        "past_stalls": [stall] if passed else [], "longest_passed" if passed else "longest_unended": lengths,
        **changes})


def test_summary_tries_limits_and_proposes_the_lowest_harmless_ones(records):
    add_trial_step(records, "1.0", passed=1500)
    add_trial_step(records, "2.0", unended=3000)
    records.add("3.0")

    tried = records.run("summary", "--try", "idle=20m,busy=12h").stdout
    assert re.findall(r"  ([\d.]+)\n", tried) == ["2", "1", "1.0", "2.0"] and "Went on: 1.0\n" in tried
    proposed = records.run("summary", "--try").stdout
    assert "timeout=10m idle=26m busy=1h10m" in proposed and re.findall(r"  (\d+)\n", proposed) == ["1", "0"]
    assert "rests on 2 steps" in proposed and "1 killed step" in proposed and "too few" in proposed
    for bad in "idel=2h", "action=warn":
        assert "--try: " in records.run("summary", "--try", bad, status=2).stderr


def test_steps_that_no_limit_could_have_killed_are_no_evidence(records):
    trial = {"settings": {"timeout": "10m", "action": "record"}}
    just_now = (datetime.now(timezone.utc) - timedelta(minutes=1)).isoformat()
    for job in range(1, 121):
        records.add(f"{job}.0", "healthy", wireup={"connected": 0}, **trial)
        records.add(f"{job}.1", "healthy", started_at=just_now, **trial)
    assert "There is no step to try limits on" in records.run("summary", "--try").stdout

    for job in range(1, 121):
        records.add(f"{job}.2", "healthy", **trial)
    proposed = records.run("summary", "--try").stdout
    assert "rests on 120 steps" in proposed and "killed them: 240 steps" in proposed and "1 in 40 " in proposed


@pytest.mark.parametrize("changes, limits", [
    ({"passed": 7500}, "timeout=10m idle=2h10m busy=2h10m"),
    ({"passed": 1500, "verdict": "stalled", "action": "killed"}, "timeout=10m idle=26m busy=1h10m"),
    ({"passed": 1900, "settings": {"timeout": "30m"}}, "timeout=31m idle=32m busy=3h10m"),
], ids=["idle_could_have_turned_busy", "killed_later", "longer_timeout"])
def test_a_proposal_spares_every_stall_that_may_have_passed(records, changes, limits):
    for name in "1.0", "2.0":
        add_trial_step(records, name, passed=700)
    add_trial_step(records, "3.0", **changes)

    assert f"harmed nobody: {limits}\n" in records.run("summary", "--try").stdout


def test_list_tells_a_requeued_run_from_a_killed_one(records):
    records.add("7.0.run0", job_action="requeued")
    records.add("7.0", restart_count=1)

    assert [line.split()[-2:] for line in records.run("list").stdout.splitlines()[2:]] == [
        ["requeued", "0"], ["none", "1"]]


def test_summary_by_a_key_and_as_a_page(records):
    year_ahead = (datetime.now(timezone.utc) + timedelta(days=364)).isoformat()
    records.add("1.0", account=HOSTILE, node_count=2, command="/opt/bin/python3 -u code/train.py")
    records.add("2.0", account="physics", time_limit_at=year_ahead, days_ago=3, command="./solver in.txt")

    by_command = records.run("summary", "--by", "Command").stdout
    assert re.search(r"^train.py +1 +1 +0 +1 +10.0$", by_command, re.MULTILINE)
    assert re.search(r"^solver +1 +1 +0 +1 +0.0$", by_command, re.MULTILINE)
    assert "use one of user" in records.run("summary", "--by", "node", status=2).stderr
    page = records.run("summary", "--by", "account", "--html", "-").stdout
    assert page.count(" stalled, ") == 5 and "<script" not in page and "physics" in page and "rank_absent" in page


def test_prune_takes_a_verdict(records):
    healthy, stalled = records.add("1.0", "healthy", days_ago=9), records.add("2.0", days_ago=9)
    records.run("prune", "--older-than", "7d", "--verdict", "healthy")

    assert (healthy.exists(), stalled.exists()) == (False, True)
