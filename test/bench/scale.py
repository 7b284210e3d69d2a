"""Measures a message on the real cluster, checks the model against real surveys, and simulates 10,000 nodes."""
import json
import os
import shutil
import statistics

from figures import row, with_spread
from harness import BUILD
from harness.cluster import output_of
from harness.standalone import standalone_site

REAL_SIZES = (8, 32, 64)
LARGE_KIB = 50
# A node's own look at 128 ranks that it already follows.
MILLIS_TO_LOOK = 200
CASES = ("block", "cyclic", "silent", "distinct")


def real_survey_millis(cluster, nodes, size=0):
    command = f"{cluster.dir}/bench_channel n[1-{nodes}] $(hostname) {size}"
    for node in cluster.nodes[1:nodes]:
        cluster.on(node, f"{command} &>/dev/null &")
    return [float(line) for line in cluster.on("n1", command).split()][5:]


def simulate(costs, case, nodes, per_node, look=MILLIS_TO_LOOK, shared_cores=0):
    program = BUILD / "test/bench/bench_simulation"
    return json.loads(output_of(program, case, nodes, per_node, *costs, look, shared_cores))


def measure_the_channel():
    """Returns microseconds for a message, and for each KiB in it."""
    with standalone_site(max(REAL_SIZES)) as site:
        shutil.copy(BUILD / "test/bench/bench_channel", site.cluster.dir)
        small, large = (statistics.median(real_survey_millis(site.cluster, 2, size)) for size in (0, LARGE_KIB << 10))
        costs = round(1e3 * small / 2), max(0, round(1e3 * (large - small) / LARGE_KIB))
        row("a real message", f"{costs[0]} us, and {costs[1]} us a KiB")
        for nodes in REAL_SIZES:
            model = simulate(costs, "block", nodes, 1, look=0, shared_cores=os.cpu_count())
            row(f"a survey of {nodes} nodes that share this machine's cores",
                f"{with_spread(real_survey_millis(site.cluster, nodes), 0)} ms real, "
                f"{1e3 * model['survey_seconds']:.0f} ms in the model")
    return costs


def describe(result):
    return (f"{result['verdict_seconds']:.2f} s, {result['most_messages']} messages into a node, "
            f"{result['lead_bytes'] / (1 << 20):.1f} MiB in the lead, {result['groups']} groups in "
            f"{result['record_bytes'] / 1024:.0f} KiB, {result['missing']} missing")


def measure():
    costs = measure_the_channel()
    for case in CASES:
        result = simulate(costs, case, 10_000, 128)
        is_bounded = result["stacks_cut"] if case == "distinct" else result["record_bytes"] < 64 << 10
        row(f"simulated, 10000 nodes of 128 ranks, {case}", describe(result), "5 s, 64, 64 MiB, 64 KiB, the suspect",
            result["verdict_seconds"] <= 5 and result["most_messages"] <= 64 and result["lead_bytes"] < 64 << 20
            and is_bounded and result["suspect_kept"])
    for nodes, per_node in (1000, 16), (1000, 160), (10_000, 16), (10_000, 160):
        row(f"simulated, {nodes} nodes of {per_node} ranks, cyclic",
            describe(simulate(costs, "cyclic", nodes, per_node)))
