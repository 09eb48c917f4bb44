"""`headway --check`, after the Monitoring Plugins convention."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import closing

from ...core import VERSION
from ...core.engine.engine import Engine
from ...core.errors import UsageError
from ...core.model import Incident, Job
from ...core.policy.verdicts import CHECK_STATUSES as STATUSES
from ...core.queries.check_summary import MOST_LINES, check, named_job_ids
from ...core.watcher.substitute import look_at_agents_if_nobody_does, look_if_nobody_does
from ...core.wiring import open_for_command
from ..call import Call, print_json, print_lines


def execute(call: Call) -> int:
    if call.args.version:
        raise UsageError(f"--version checks nothing; this is headway {VERSION}")
    with closing(open_for_command(call.home, "check")) as engine:
        return _check(call, engine)


def print_unknown(error: Exception, as_json: bool) -> None:
    if as_json:
        print_json({"status": STATUSES[3], "exit_code": 3, "summary": str(error)})
    else:
        print_lines([_plain(f"HEADWAY {STATUSES[3]}: {error}")])


def _check(call: Call, engine: Engine) -> int:
    tags, agents = list(dict.fromkeys(call.args.tags)), call.args.agents
    if agents:
        look_at_agents_if_nobody_does(engine)
    ids = named_job_ids(engine, tags, agents=agents)
    unobserved, problem = look_if_nobody_does(engine)
    found = check(engine, tags, ids, agents=agents, watcher_fails=bool(problem))
    code, counts, summary = found.code, found.counts, _summary(found.counts, unobserved, problem)
    if call.json:
        from ...core.queries.json_views import incident_view, job_view
        from ...core.queries.stored import Stored

        troubled = map(Stored(engine).job, dict.fromkeys(one.job_id for one in found.incidents if one.job_id))
        details = {
            "unobserved_seconds": round(unobserved, 3),
            "watcher_problem": problem,
            "incidents": list(map(incident_view, found.incidents)),
            "jobs": [job_view(job, engine.clock()) for job in (*troubled, *found.failed) if job],
        }
        print_json({"status": STATUSES[code], "exit_code": code, "summary": summary, **counts, **details})
        return code
    perfdata = " ".join(f"{name}={count};;;0" for name, count in counts.items()) + f" unobserved={unobserved:.0f}s;;;0"
    lines = _details(found.incidents, found.failed, counts["failed"])
    print_lines([f"HEADWAY {STATUSES[code]}: {_plain(summary)} | {perfdata}", *lines])
    return code


def _summary(counts: Mapping[str, int], unobserved: float, problem: str | None) -> str:
    words = {"reviews": "to review", "warnings": "with a warning", "failed": "failed"}
    parts = [f"{counts[name]} {word}" for name, word in words.items() if counts[name]] + [f"{counts['armed']} armed"]
    clauses = [", ".join(parts), problem]
    if unobserved:
        from ...core.text.units import duration

        clauses.append(f"nobody looked for {duration(unobserved)}")
    return "; ".join(filter(None, clauses))


def _details(incidents: Sequence[Incident], failed: Sequence[Job], failures: int) -> list[str]:
    lines: dict[str, str] = {}
    for one in incidents:
        words = f"{one.kind}{f' ({one.cause})' if one.cause else ''}: {one.summary}"
        words = one.kind if one.summary in lines.get(one.tag, "") else words
        lines[one.tag] = f"{lines[one.tag]} Also {words}" if one.tag in lines else f"{one.tag} [{one.label}] {words}"
    listed = [*lines.values(), *(f"{job.tag} [{job.label}] failed: {job.ending}" for job in failed)][:MOST_LINES]
    more = len(lines) + failures - len(listed)
    return [_plain(line) for line in listed] + ([f"and {more} more; see headway list --all"] if more else [])


def _plain(line: str) -> str:
    """A monitoring system reads whatever follows a bar as perfdata."""
    return line.replace("|", "¦")
