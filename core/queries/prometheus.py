"""The home's state as Prometheus metrics. Like notices, they hold no arguments, paths or output."""

from __future__ import annotations

from collections.abc import Iterable

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from ..engine.engine import Engine
from ..launcher.watcher_health import await_start
from ..model import RECENT_FAILURE_SECONDS, Incident, Job
from ..notify.failures import notifier_failures
from ..policy.pace import pace
from ..text.printable import shorten
from .status import health_of

MOST_FAILED = 200
LONGEST_LABEL = 120
GAUGES = {
    "metrics_timestamp_seconds": "When these metrics were taken.",
    "watcher_up": "1 if a watcher runs and all that run do their rounds. None runs while there is nothing to watch.",
    "jobs": "Live jobs in each state.",
    "job_stalled": "1 if the job's threshold has expired and its review is due.",
    "job_silent_seconds": "Time since the job's last progress.",
    "job_timeout_seconds": "The threshold for the job's present silence.",
    "job_blind_sources": "Sources of the job that could not be read.",
    "job_progress_ratio": "How much of its known total the job has done.",
    "job_failed_timestamp_seconds": "When a job failed, for failures of the last hour.",
    "incident_opened_timestamp_seconds": "When an incident opened, for those still open.",
    "notifier_failing": "1 for each channel whose last notice failed.",
}


class Metrics(Collector):
    """One reading. `owner` labels every series, so that several homes can share a node_exporter."""

    def __init__(self, engine: Engine, owner: str) -> None:
        # Keyed by labels: a series that appeared twice would be an error in every scrape.
        self._series: dict[str, dict[tuple[tuple[str, str], ...], float]] = {name: {} for name in GAUGES}
        self._owner = owner
        await_start(engine.home)
        store, now = engine.store, engine.clock()
        jobs = store.jobs.live()
        self._set("metrics_timestamp_seconds", now.wall)
        self._set("watcher_up", health_of(engine).up)
        for state in ("armed", "stalled"):
            self._set("jobs", sum(job.state == state for job in jobs), state=state)
        for job in jobs:
            names = _names(job) | {"class": job.job_class}
            self._set("job_stalled", job.state == "stalled", **names)
            self._set("job_silent_seconds", round(job.silent_seconds(now), 3), **names)
            self._set("job_timeout_seconds", job.window_seconds, **names)
            self._set("job_blind_sources", len(store.looks.get(job.id).blind), **names)
            if (speed := pace(job, now)) and speed.total:
                self._set("job_progress_ratio", min(1.0, speed.done / speed.total), **names)
        for job in reversed(store.jobs.failed_since(now.wall - RECENT_FAILURE_SECONDS, MOST_FAILED)):
            self._set("job_failed_timestamp_seconds", job.ended_at or 0, **_names(job))
        for incident in reversed(store.incidents.open()):
            about = {"kind": incident.kind, "severity": incident.severity, "cause": incident.cause or "unknown"}
            subject = "agent" if incident.job_id is None else "job"
            self._set(
                "incident_opened_timestamp_seconds", incident.opened_at, **_names(incident), **about, subject=subject
            )
        for failure in notifier_failures(store):
            self._set("notifier_failing", 1, channel=failure["channel"])

    def collect(self) -> Iterable[GaugeMetricFamily]:
        for name, series in self._series.items():
            family = GaugeMetricFamily(f"headway_{name}", GAUGES[name])
            for labels, value in series.items():
                family.add_sample(family.name, dict(labels), float(value))
            yield family

    def _set(self, name: str, value: float, **labels: str) -> None:
        self._series[name][(("owner", self._owner), *labels.items())] = value


def _names(subject: Job | Incident) -> dict[str, str]:
    return {"tag": subject.tag, "label": shorten(subject.label, LONGEST_LABEL), "program": subject.program or ""}
