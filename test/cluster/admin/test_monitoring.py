"""contrib/monitoring against a real Prometheus, which scrapes the command's output through the node exporter."""
import contextlib
import json
import re
import socket
import subprocess
import urllib.parse
import urllib.request

import pytest

from harness import ROOT
from harness.cluster import output_of
from harness.waiting import wait_for

RULES = ROOT / "contrib/monitoring/prometheus-rules.yml"
DASHBOARD = ROOT / "contrib/monitoring/grafana-dashboard.json"


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return "{}:{}".format(*listener.getsockname())


@contextlib.contextmanager
def serving(*command):
    with subprocess.Popen([str(word) for word in command]) as server:
        try:
            yield
        finally:
            server.kill()


class Prometheus:
    def __init__(self, address, gauges):
        self.address, self.gauges = address, gauges

    def ask(self, what, **parameters):
        url = f"http://{self.address}/api/v1/{what}?{urllib.parse.urlencode(parameters)}"
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
            return json.load(answer)["data"]

    def values(self, query):
        return [float(series["value"][1]) for series in self.ask("query", query=query)["result"]]

    def alerts(self):
        return {alert["labels"]["alertname"].removeprefix("PmixWatch") for alert in self.ask("alerts")["alerts"]}

    def is_up(self):
        with contextlib.suppress(OSError):
            return self.values("up") == [1]


@pytest.fixture
def prometheus(tmp_path):
    exporter, server = free_address(), free_address()
    (tmp_path / "prometheus.yml").write_text(json.dumps({
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"}, "rule_files": [str(RULES)],
        "scrape_configs": [{"job_name": "node", "static_configs": [{"targets": [exporter]}]}]}))
    with (serving("prometheus-node-exporter", f"--web.listen-address={exporter}", "--collector.disable-defaults",
                  "--collector.textfile", f"--collector.textfile.directory={tmp_path}"),
          serving("prometheus", f"--web.listen-address={server}", f"--config.file={tmp_path}/prometheus.yml",
                  f"--storage.tsdb.path={tmp_path}/data")):
        running = Prometheus(server, tmp_path / "pmix-watch.prom")
        wait_for("the first scrape", running.is_up)
        yield running


def add_a_bad_day(records):
    def finding(code, severity, nodes):
        return [{"code": code, "severity": severity, "ranks": "0", "count": 1, "nodes": nodes, "summary": "."}]

    for job, user in enumerate(["ann", "bob", "cy"] * 7, start=10):
        records.add(f"{job}.0", user=user)
        records.add(f"{job}.1", "healthy", user=user, findings=finding("slow_rank", "info", "n1"))
    records.add("2.0", "healthy", verdict="failed", findings=finding("no_space", "error", "n1"))
    passed = {"kind": "idle", "phase": "run", "seconds": 900, "limit_reached": True}
    records.add("3.0", "healthy", verdict="degraded", action="warned", past_stalls=[passed])
    line = records.dir / "plugstack.d/a.conf"
    line.write_text(line.read_text().replace(".so ", ".so kills=off "))


def test_the_alerts_and_the_dashboard_follow_the_gauges(records, prometheus):
    assert "SUCCESS" in output_of("promtool", "check", "rules", RULES)
    wait_for("the alert of missing gauges", lambda: prometheus.alerts() == {"SummaryStale"})
    records.add("1.0", "healthy")
    records.run("summary", "--prometheus", prometheus.gauges)
    wait_for("a quiet day to raise no alert", lambda: prometheus.alerts() == set())

    add_a_bad_day(records)
    records.run("summary", "--prometheus", prometheus.gauges)
    others = set(re.findall(r"alert: PmixWatch(\w+)", RULES.read_text())) - {"SummaryStale"}
    wait_for("every other alert", lambda: prometheus.alerts() == others)

    dashboard = json.loads(DASHBOARD.read_text())
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", dashboard["templating"]["list"][1]["query"]).groups()
    [instance] = prometheus.ask(f"label/{label}/values", **{"match[]": metric})
    shown = {panel["title"]: [prometheus.values(each["expr"].replace("$instance", instance))
                              for each in panel["targets"]] for panel in dashboard["panels"]}
    assert [title for title, answers in shown.items() if not all(answers)] == []
    assert shown["Killed"] == shown["Suspect nodes"] == shown["Slow nodes"] == [[21]]
    assert shown["Watched steps"] == [[45]] and shown["Node-hours saved"] == [[210]]
