"""`headway --check`, after the Monitoring Plugins convention."""

from __future__ import annotations

import sys
import time
from typing import TYPE_CHECKING

from ...core import VERSION
from ...core.engine.engine import Engine
from ...core.errors import UsageError
from ...core.launcher.lock import running_watchers, touch, watcher_state
from ...core.launcher.watcher_health import await_start, watcher_health
from ...core.model import RECENT_FAILURE_SECONDS, Incident, Job
from ..call import Call, print_json, print_lines

if TYPE_CHECKING:
    from ...core.launcher.lock import WatcherState

STATUSES = ("OK", "WARNING", "CRITICAL", "UNKNOWN")
CODES = {"info": 0, "warning": 1, "review": 2}
MOST_LINES = 50
WATCHER_PATIENCE_SECONDS = 1.0


def execute(call: Call) -> int:
    if call.args.version:
        raise UsageError(f"--version checks nothing; this is headway {VERSION}")
    engine = Engine(call.home, "check")
    try:
        engine.sweep_after_upgrade()
        return _check(call, engine)
    finally:
        engine.close()


def print_unknown(error: Exception, as_json: bool) -> None:
    if as_json:
        print_json({"status": STATUSES[3], "exit_code": 3, "summary": str(error)})
    else:
        print_lines([_plain(f"HEADWAY {STATUSES[3]}: {error}")])
    sys.stdout.flush()


def _check(call: Call, engine: Engine) -> int:
    store, tags = engine.store, list(dict.fromkeys(call.args.tags))
    if call.args.agents:
        _look_at_agents_if_nobody_does(engine)
    agents = store.incidents.open_of_agents() if call.args.agents else []
    named_ids = [engine.job(tag).id for tag in tags if not any(one.tag == tag for one in agents)]
    unobserved, problem = _look_if_nobody_does(engine)
    now = engine.clock()
    if tags:
        named = [job for job_id in named_ids if (job := store.jobs.by_id(job_id))]
        armed, stalled = (sum(job.state == state for job in named) for state in ("armed", "stalled"))
        failed = [job for job in named if job.outcome == "failed"]
        failures = len(failed)
    else:
        (armed, stalled), since = store.jobs.counts(), now.wall - RECENT_FAILURE_SECONDS
        failed, failures = store.jobs.failed_since(since, MOST_LINES), store.jobs.count_failed_since(since)
    incidents = [one for one in store.incidents.open() if one.job_id is not None or call.args.agents]
    incidents = sorted((one for one in incidents if not tags or one.tag in tags), key=lambda one: -CODES[one.severity])
    reviews, warnings = (
        len({one.tag for one in incidents if one.severity == level}) for level in ("review", "warning")
    )
    code = 2 if reviews or (tags and failed) else 1 if warnings or problem else 0
    counts = {"armed": armed, "stalled": stalled, "reviews": reviews, "warnings": warnings, "failed": failures}
    summary = _summary(counts, unobserved, problem)
    if call.json:
        from ...core.queries.json_views import incident_view, job_view

        jobs = [
            job
            for job_id in dict.fromkeys(one.job_id for one in incidents)
            if job_id and (job := store.jobs.by_id(job_id))
        ]
        details = {
            "incidents": list(map(incident_view, incidents)),
            "jobs": [job_view(job, now) for job in jobs + failed],
        }
        status = {"status": STATUSES[code], "exit_code": code, "summary": summary}
        print_json(status | counts | {"unobserved_seconds": round(unobserved, 3), "watcher_problem": problem} | details)
        return code
    perfdata = " ".join(f"{name}={count};;;0" for name, count in counts.items()) + f" unobserved={unobserved:.0f}s;;;0"
    print_lines([f"HEADWAY {STATUSES[code]}: {_plain(summary)} | {perfdata}", *_details(incidents, failed, failures)])
    return code


def _look_if_nobody_does(engine: Engine) -> tuple[float, str | None]:
    """Sample the jobs here unless watchers do. Returns for how long nobody had looked, and the watcher's problem."""
    jobs, unobserved = engine.store.jobs, 0.0
    if not engine.needs_watcher():
        return 0.0, None
    own = watcher_state(engine.home)
    is_up = own.running and watcher_health(engine).up
    deadline = time.monotonic() + WATCHER_PATIENCE_SECONDS
    while (due := jobs.any_due(engine.clock().mono)) and is_up and time.monotonic() < deadline:
        time.sleep(0.02)
    if due or not is_up:
        unobserved = _stand_in(engine, own)
    elif not own.starting:
        return 0.0, None
    engine.ensure_watcher()
    await_start(engine.home)
    return unobserved, watcher_health(engine).problem


def _stand_in(engine: Engine, own: WatcherState) -> float:
    from ...core.watcher.scheduler import Watcher

    last = max(own.looked_at or 0.0, min((job.armed_at for job in engine.store.jobs.live()), default=0.0))
    if not Watcher(engine).stand_in():
        return 0.0
    try:
        if not own.running:
            touch(engine.home.watcher_lock(own.name))
    except OSError:
        pass
    return max(0.0, time.time() - last)


def _look_at_agents_if_nobody_does(engine: Engine) -> None:
    from ...core.engine.agents import watching_agents

    if watching_agents(engine.store) and not running_watchers(engine.home):
        from ...core.agents.monitor import Monitor
        from ...core.config import settings

        Monitor(engine).look(settings.load(engine.home))


def _summary(counts: dict[str, int], unobserved: float, problem: str | None) -> str:
    words = {"reviews": "to review", "warnings": "waiting", "failed": "failed"}
    parts = [f"{counts[name]} {word}" for name, word in words.items() if counts[name]] + [f"{counts['armed']} armed"]
    clauses = [", ".join(parts), problem]
    if unobserved:
        from ...core.text.units import duration

        clauses.append(f"nobody looked for {duration(unobserved)}")
    return "; ".join(filter(None, clauses))


def _details(incidents: list[Incident], failed: list[Job], failures: int) -> list[str]:
    lines: dict[str, str] = {}
    for one in incidents:
        words = f"{one.kind}{f' ({one.cause})' if one.cause else ''}: {one.summary}"
        lines[one.tag] = f"{lines[one.tag]} Also {words}" if one.tag in lines else f"{one.tag} [{one.label}] {words}"
    listed = [*lines.values(), *(f"{job.tag} [{job.label}] failed: {job.ending}" for job in failed)][:MOST_LINES]
    more = len(lines) + failures - len(listed)
    return [_plain(line) for line in listed] + ([f"and {more} more; see headway list --all"] if more else [])


def _plain(line: str) -> str:
    """A monitoring system reads whatever follows a bar as perfdata."""
    return line.replace("|", "¦")
