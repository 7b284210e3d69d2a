"""Whatever a job or another user puts in the monitor's way, it judges that job and no other."""
import os
import random
import shutil

import pytest

from harness import DEADLINE, SEVERAL_TIMEOUTS, TIMEOUT
from harness.cluster import output_of
from harness.mpi import MPICH5, NO_MPI, OPENMPI4
from harness.programs import SHARED
from harness.release import needs_pmix
from harness.waiting import wait_for

LARGEST_MESSAGE = 64 << 10

SEND = """
import socket, struct, sys
with socket.socket(socket.AF_UNIX) as channel:
    channel.connect(sys.argv[1])
    size = int(sys.argv[2])
    channel.sendall(struct.pack("!II", 0, size) + bytes([255]) * size)
"""


@pytest.fixture
def nodes():
    return 2


def check_sleeper_is_named(launch, job):
    record = job.killed()
    launch.check_blame(record, "rank_absent")
    return record


@pytest.mark.own_cluster
@needs_pmix
def test_links_fifos_and_very_many_files_where_the_monitor_looks(launch, request):
    files = 1_000_000 if request.config.getoption("full") else 20_000
    task = launch.site.script("task", f"""
        if [ $SLURM_PROCID = 0 ]; then (
            cd /tmp/spmix_appdir_* || exit
            mkfifo dstore_sm.lock; ln -s /etc/shadow smlockseg-0; ln -s . loop; ln -s / root
            seq {files} | xargs touch
        ) || exit; fi
        exec "$@" """)
    job = launch.run(task, launch.program("absent_rank"), launch.culprit, watch=f"{TIMEOUT},busy=10m")

    assert job.wait() != 0 and len(job.kills) == 1
    record = launch.site.record()
    assert record.codes() == ["rank_absent"] and record.suspects == {launch.culprit}


def garble_debug_sections(path):
    dice = random.Random(5)
    for section in ".debug_info", ".debug_line", ".debug_abbrev", ".debug_aranges":
        path.with_name("noise").write_bytes(dice.randbytes(4096))
        output_of("objcopy", f"--update-section={section}={path.with_name('noise')}", path)


def garble_section_table(path):
    with path.open("r+b") as file:
        file.seek(40)  # e_shoff
        file.write((64).to_bytes(8, "little"))


@pytest.mark.parametrize("spoil", [
    garble_debug_sections, garble_section_table, lambda path: os.truncate(path, 1 << 36),
], ids=["malformed_dwarf", "malformed_elf", "huge"])
def test_the_binary_is_spoilt(launch, spoil):
    program = launch.program("absent_rank")
    spoil(launch.site.work_dir / program)

    check_sleeper_is_named(launch, launch.run(program, launch.culprit))


def test_the_binary_is_deleted(launch):
    job = launch.start("absent_rank", watch=2 * TIMEOUT)
    job.wait_for_start()
    (launch.site.work_dir / "absent_rank").unlink()

    check_sleeper_is_named(launch, job)
    assert "wait_for_licence" in job.message


def test_names_hold_control_characters_and_invalid_utf8(launch):
    name = os.fsdecode(b"a\x1b[2J\n\xff)b")
    program = launch.site.work_dir / launch.program("absent_rank")
    output_of("objcopy", f"--redefine-sym=wait_for_licence={name}", "--strip-debug", program, program.with_name(name))
    job = launch.run(f"--job-name={name}", f"./{name}", launch.culprit)
    record = check_sleeper_is_named(launch, job)

    escaped = "a\\x1b[2J\\x0a\\xff)b"
    assert record["job_name"] == escaped and escaped in record["command"] and escaped in job.message
    assert "\x1b" not in job.message + launch.site.output(f"pmix-watch show {record['job_id']}")


def start_with_false_variables(launch, *command, **variables):
    environment = {f"FALSE_{name}": value for name, value in variables.items()}
    environment["LD_PRELOAD"] = launch.site.work_dir / launch.site.program(NO_MPI, "false_variables", SHARED)
    return launch.run(*command, environment=environment)


@pytest.mark.own_cluster
def test_the_environment_claims_another_users_job(launch):
    site = launch.site
    srun = ["srun", f"--mpi={launch.mpi.slurm_plugin}", *launch.options()]
    bystander = site.start([*srun, launch.program("loop_until_file")], user="bob")
    bystander.wait_for_start()
    his_job = site.job_id()
    liar = start_with_false_variables(
        launch, "--mpi=none", site.program(MPICH5, "receive_first"),
        SLURM_JOB_ID=his_job, SLURM_STEP_NUM_TASKS=4, SLURM_STEP_NODELIST="n[1-4]")
    liar.wait_while_running("a message", lambda: liar.messages)
    site.cluster.on("head", "scancel --user=alice")
    wait_for("the liar's monitors to leave while that job runs",
             lambda: len(site.cluster.watcher_pids("pmix-watch-monitor")) <= launch.nodes)

    assert f"step {his_job + 1}.0" in liar.message and f"step {his_job}." not in liar.message
    (site.work_dir / "stop").touch()
    assert bystander.wait() == 0 and bystander.messages == []
    site.cluster.settle()
    assert [record.outcome for record in site.any_records() if record["user"] == "bob"] == [("healthy", "none")]


def test_the_environment_holds_site_settings(launch):
    site = launch.site
    hook = site.work_dir / site.script("hook", f"touch {site.work_dir}/hook_ran")
    settings = f"report_dir={site.work_dir},on_stall={hook},on_stall_user=root"
    job = start_with_false_variables(launch, launch.program("receive_first"), SLURM_PMIX_WATCH=settings)
    record = job.warned()
    job.cancelled()

    assert record.path.parent == site.report_dir / "alice"
    assert not (site.work_dir / "hook_ran").exists()
    assert "report_dir" in (site.cluster.dir / "log/slurmd.n1").read_text()


def test_a_setuid_child_shows_nothing_but_its_name(launch):
    shutil.copy("/usr/bin/sleep", launch.site.work_dir / "privileged")
    (launch.site.work_dir / "privileged").chmod(0o4755)
    record = check_sleeper_is_named(launch, launch.start("run_child", 0, "exec ./privileged 4711"))

    assert record.group_of(launch.culprit)["child"] == "privileged"


def test_users_cannot_write_to_the_monitors_socket(launch):
    site = launch.site
    job = launch.start("loop_until_file")
    job.wait_for_start()
    channel, _ = (f"/run/pmix-watch/{name}" for name in site.cluster.sockets_on("n1"))

    for user in "bob", "alice":
        sender = site.start(["srun", "--nodelist=n1", "/usr/bin/python3", "-c", SEND, channel, 8], user=user)
        assert sender.wait() != 0 and "PermissionError" in sender.stderr
    (site.work_dir / "stop").touch()
    job.healthy()


def test_a_monitor_answers_its_owner_and_no_other_user(launch):
    site = launch.site
    job = launch.start("absent_rank", watch="10m")
    job.wait_for_start()
    _, status = site.cluster.sockets_on("n1")
    program = site.work_dir / site.program(NO_MPI, "ask_status.py")
    ask = ["srun", "--nodelist=n1", "/usr/bin/python3", program, f"/run/pmix-watch/{status}"]

    assert site.start([*ask, SEVERAL_TIMEOUTS], user="bob").output() == "no answer\n"
    assert "absent_rank" in site.start([*ask, DEADLINE]).output()
    job.cancelled()


def test_nonsense_of_any_size_does_not_upset_a_monitor(launch):
    site = launch.site
    job = launch.start("loop_until_file")
    job.wait_for_start()
    (site.dir / "send.py").write_text(SEND)
    for name in site.cluster.sockets_on("n1"):
        for size in 0, LARGEST_MESSAGE, LARGEST_MESSAGE + 1, 64 << 20:
            site.cluster.on("n1", f"/usr/bin/python3 {site.dir}/send.py /run/pmix-watch/{name} {size}", check=False)

    site.cluster.on("n2", "kill -STOP $(pgrep --exact loop_until_file)")
    launch.check_blame(job.killed(), "rank_stopped")


@needs_pmix
def test_a_programs_audit_module_runs_only_in_the_job(site):
    runs = site.work_dir / "runs"
    module = site.work_dir / site.program(NO_MPI, "audit_module", (*SHARED, "-D_GNU_SOURCE", f'-DRUNS="{runs}"'))
    program = site.program(OPENMPI4, "hello", (f"-Wl,--audit={module}",))
    site.start(["srun", "--mpi=pmix", "--pmix-watch=1m", program]).wait()

    assert site.record()["verdict"] == "healthy"
    assert runs.read_text() == "run\n"
