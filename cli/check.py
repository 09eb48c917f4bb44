"""`headway --check`, after the Monitoring Plugins convention."""

from __future__ import annotations

import os
import sys
import time

from ..core import VERSION
from ..core.engine import Engine
from ..core.errors import UsageError
from ..core.model import RECENT_FAILURE_SECONDS
from ..core.system import identity
from ..core.watcher.launch import watcher_state
from .call import print_json, print_lines

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.model import Incident, Job
    from .call import Call

STATUSES = ("OK", "WARNING", "CRITICAL", "UNKNOWN")
CODES = {"info": 0, "warning": 1, "review": 2}
MOST_LINES = 50
WATCHER_PATIENCE_SECONDS = 1.0


def execute(call: Call) -> int:
    if call.args.version:
        raise UsageError(f"--version checks nothing; this is headway {VERSION}")
    engine = Engine(call.home, "check")
    try:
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
    unobserved = _look_if_nobody_does(engine)
    engine.ensure_watcher()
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
    code = 2 if reviews or (tags and failed) else 1 if warnings else 0
    counts = {"armed": armed, "stalled": stalled, "reviews": reviews, "warnings": warnings, "failed": failures}
    summary = _summary(counts, unobserved)
    if call.json:
        from ..core.views import incident_view, job_view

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
        print_json(status | counts | {"unobserved_seconds": round(unobserved, 3)} | details)
        return code
    perfdata = " ".join(f"{name}={count};;;0" for name, count in counts.items()) + f" unobserved={unobserved:.0f}s;;;0"
    print_lines([f"HEADWAY {STATUSES[code]}: {summary} | {perfdata}", *_details(incidents, failed, failures)])
    return code


def _look_if_nobody_does(engine: Engine) -> float:
    """Sample the jobs here if no watcher does. Returns for how long nobody had looked."""
    jobs, watcher = engine.store.jobs, watcher_state(engine.home)
    if watcher.responsive(time.time()):
        deadline = time.monotonic() + WATCHER_PATIENCE_SECONDS
        while (due := jobs.any_due(engine.clock().mono)) and time.monotonic() < deadline:
            time.sleep(0.02)
        if not due:
            return 0.0
    elif not jobs.any_live():
        return 0.0
    from ..core.watcher.watcher import Watcher

    last = max(watcher.looked_at or 0.0, min((job.armed_at for job in jobs.live()), default=0.0))
    if not Watcher(engine).stand_in():
        return 0.0
    try:
        if not watcher.running:
            os.utime(engine.home.watcher_lock(identity.namespace()))
    except OSError:
        pass
    return max(0.0, time.time() - last)


def _look_at_agents_if_nobody_does(engine: Engine) -> None:
    from ..core.agents.sessions import watching_agents

    if watching_agents(engine.store) and not watcher_state(engine.home).running:
        from ..core import settings
        from ..core.agents.monitor import Monitor

        Monitor(engine).look(settings.load(engine.home))


def _summary(counts: dict[str, int], unobserved: float) -> str:
    words = {"reviews": "to review", "warnings": "waiting", "failed": "failed"}
    parts = [f"{counts[name]} {word}" for name, word in words.items() if counts[name]] + [f"{counts['armed']} armed"]
    if not unobserved:
        return ", ".join(parts)
    from ..core.text.units import duration

    return f"{', '.join(parts)}; nobody looked for {duration(unobserved)}"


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
