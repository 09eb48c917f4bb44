import json
import os
import re
import shutil
import socket
import subprocess
import urllib.request
from pathlib import Path

import pytest

from support import wait_until

RULES = Path(__file__).parents[3] / "docs" / "alerts.yml"
needs_prometheus = pytest.mark.skipif(
    not all(map(shutil.which, ("prometheus", "promtool", "prometheus-node-exporter"))),
    reason="Prometheus and its node exporter are not installed",
)

# Each alert, with series (one point a minute) under which it fires at minute 15, and others under which it must not.
INCIDENT = 'headway_incident_opened_timestamp_seconds{subject="%s", kind="%s"}'
WRITTEN, ARMED = "headway_metrics_timestamp_seconds", 'headway_jobs{state="armed"}'
ALERTS = {
    "HeadwayJobStalled": ({INCIDENT % ("job", "hard_limit"): "1x15"}, {INCIDENT % ("job", "weak_evidence"): "1x15"}),
    "HeadwayJobShowsFailure": ({INCIDENT % ("job", "failure"): "1x15"}, {INCIDENT % ("job", "no_progress"): "1x15"}),
    "HeadwayJobNeedsInput": (
        {INCIDENT % ("job", "needs_input"): "1x15"},
        {INCIDENT % ("agent", "needs_input"): "1x15"},
    ),
    "HeadwayJobFailed": ({"headway_job_failed_timestamp_seconds": "1x15"}, {ARMED: "1x15"}),
    "HeadwayWatcherDown": (
        {"headway_watcher_up": "0x15", ARMED: "1x15"},
        {"headway_watcher_up": "0x15", ARMED: "0x15"},
    ),
    "HeadwayMetricsStale": ({WRITTEN: "0+60x5 300x10"}, {WRITTEN: "0+60x15"}),
    "HeadwayMetricsMissing": ({WRITTEN: "0+60x2 stale"}, {WRITTEN: "0+60x15"}),
    "HeadwayNotifierFailing": ({"headway_notifier_failing": "1x15"}, {"headway_notifier_failing": "_x12 1x3"}),
}


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def test_the_textfile_is_kept_fresh_and_readable_to_the_exporter(headway, tmp_path):
    textfile = tmp_path / "headway.prom"
    headway.start("metrics", "--textfile", textfile, "--every", 0.05, "--owner", "ci", umask=0o077)
    wait_until(lambda: textfile.exists() and 'headway_jobs{owner="ci",state="armed"} 0.0' in textfile.read_text())
    headway.ok("arm")
    wait_until(lambda: 'headway_jobs{owner="ci",state="armed"} 1.0' in textfile.read_text())
    assert textfile.stat().st_mode & 0o777 == 0o644
    assert headway.json("metrics")["headway_watcher_up"][0]["value"] == 1


@pytest.mark.parametrize(
    "words,code,cause",
    [
        (["--every", "5"], 2, "--textfile"),
        (["--textfile", "notes.txt"], 2, ".prom"),
        (["--textfile", "a.prom", "--every", "0"], 2, "--every"),
        (["--textfile", "absent/a.prom", "--every", "5"], 1, "cannot write absent/a.prom"),
    ],
)
def test_bad_arguments_name_their_cause(headway, tmp_path, words, code, cause):
    done = headway("metrics", *words)
    assert done.returncode == code and cause in done.stderr
    assert os.listdir(tmp_path) == []


@needs_prometheus
def test_each_alert_fires_when_it_should_and_only_then(headway, tmp_path):
    assert re.findall(r"alert: (\w+)", RULES.read_text()) == list(ALERTS)
    assert set(re.findall(r"headway_\w+", RULES.read_text())) <= headway.json("metrics").keys()
    cases = [
        {
            "interval": "1m",
            "input_series": [{"series": name, "values": values} for name, values in series.items()],
            "promql_expr_test": [
                {
                    "expr": f'count(ALERTS{{alertname="{alert}", alertstate="firing"}}) or vector(0)',
                    "eval_time": "15m",
                    "exp_samples": [{"labels": "{}", "value": firing}],
                }
            ],
        }
        for alert, both in ALERTS.items()
        for series, firing in zip(both, (1, 0), strict=True)
    ]
    (tmp_path / "cases.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": cases}))
    for words in (["check", "rules", RULES], ["test", "rules", tmp_path / "cases.yml"]):
        done = subprocess.run(["promtool", *words], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@needs_prometheus
def test_a_stalled_job_fires_the_alert_in_a_real_prometheus(headway, spawn, tmp_path):
    exporter, server = free_address(), free_address()
    config = {
        "global": {"scrape_interval": "200ms", "evaluation_interval": "200ms"},
        "rule_files": [str(RULES)],
        "scrape_configs": [{"job_name": "node", "static_configs": [{"targets": [exporter]}]}],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))
    only_textfiles = ["--collector.disable-defaults", "--collector.textfile", "--collector.textfile.directory=."]
    spawn(["prometheus-node-exporter", f"--web.listen-address={exporter}", *only_textfiles])
    spawn(["prometheus", f"--web.listen-address={server}", "--config.file=prometheus.yml", "--storage.tsdb.path=data"])
    headway.start("metrics", "--textfile", "headway.prom", "--every", 0.3)
    headway.ok("arm", "--tag", "healthy")
    headway.ok("arm", "--tag", "stuck", "--label", 'the "nightly" \\ {{ export }}', "--timeout-seconds", 0.5)

    def alerts():
        try:
            with urllib.request.urlopen(f"http://{server}/api/v1/alerts", timeout=5) as answer:
                return json.load(answer)["data"]["alerts"]
        except OSError:
            return None

    (alert,) = wait_until(alerts, timeout=60)
    assert (alert["state"], alert["labels"]["alertname"]) == ("firing", "HeadwayJobStalled")
    assert alert["annotations"]["summary"] == f"stuck on {exporter} needs review"
    assert alert["annotations"]["description"].startswith('the "nightly" \\ {{ export }} makes no progress')
    checked = subprocess.run(["promtool", "check", "metrics"], input=headway("metrics").stdout, text=True)
    assert checked.returncode == 0
    headway.ok("disarm", "stuck", "--reason", "completed")
    wait_until(lambda: alerts() == [])
