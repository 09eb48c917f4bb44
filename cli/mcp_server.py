"""The policy's verbs as MCP tools. `stop` and `retry` are left out: nothing here can signal or start a job."""

import asyncio
import functools
import inspect
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import closing
from difflib import get_close_matches
from threading import Thread
from typing import Annotated, Any, get_type_hints

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import AliasChoices, Field

from ..core import VERSION
from ..core.config.home import Home
from ..core.engine.engine import Engine
from ..core.errors import HeadwayError, UsageError
from ..core.model import ArmRequest, ArmTerms, JobOptions
from ..core.policy.classes import THRESHOLDS
from ..core.policy.verdicts import by_urgency
from ..core.queries import json_views
from ..core.queries.done_line import done_line_warning
from ..core.queries.status import status_view, watcher_warning
from ..core.queries.stored import Stored
from ..core.queries.waiting import DEFAULT_SECONDS, wait_for
from ..core.sampling.on_request import inspect_job, inspect_process
from ..core.wiring import open_engine

Json = dict[str, Any]
ALIASES = {"class": "job_class", "tags": "tag"}
JobClass = Annotated[
    str | None, Field(validation_alias=AliasChoices("class", ALIASES["class"]), description=", ".join(THRESHOLDS))
]
Threshold = Annotated[float | str | None, Field(description="The longest it may go without progress; not its run time")]
Limit = Annotated[int, Field(ge=1, le=1000)]
# The arming options that need more than their type in ArmRequest.
ARM_TYPES = {
    "job_class": JobClass,
    "timeout_seconds": Threshold,
    "pid": Annotated[int | None, Field(description="The process that does the work; never your own")],
    "watch": Annotated[tuple[str, ...], Field(description="Absolute paths in which progress shows")],
    "logs": Annotated[tuple[str, ...], Field(description="Absolute paths of logs to judge like output")],
    "expect": Annotated[tuple[str, ...], Field(description="Absolute paths of the items to finish")],
    "fail_on": Annotated[tuple[str, ...], Field(description="Regexes; a matching line is failure evidence")],
    "done_on": Annotated[
        tuple[str, ...], Field(description="Regexes; a matching log line completes a job with no pid")
    ],
}
# This server runs outside its client's sandbox, so with these an agent could have it read what that hides.
UNCONFINED = {
    "arm": ("log", "watch", "expect", "pid", "cgroup", "container", "fail_on", "done_on"),
    "why": ("pid",),
}
_IN_SHELL = {"arm": "`headway run` or `headway arm`", "why": "`headway why`"}
LONGEST_WAIT_SECONDS = 120
CALLS_AT_ONCE = 64  # of each tool; every call holds descriptors of the store
INSTRUCTIONS = """Headway watches long jobs for progress. Arm a watch for whatever may take over 30 seconds, then call \
`wait` at least every 30 seconds. A stall asks for a review and is not a failure: never offer silence or absence as \
failure, and never give your own PID as the job's. `headway skill` prints the whole policy."""


def arm(engine: Engine, *, log: tuple[str, ...] = (), **options: Any) -> Json:
    """Watch a job. Needs `class` or `timeout_seconds`, chosen from the longest silence that is normal for the work:
    fast (API calls), ordinary (one test command), heavy (builds, installs), delegated (subagents), marathon (exports,
    migrations), image (a hard limit that the user imposed). Explain a custom threshold in `why`."""
    request = ArmRequest(logs=log, **options)
    if request.job_class is None and request.timeout_seconds is None:
        raise UsageError(f"arm needs a class ({', '.join(THRESHOLDS)}) or timeout_seconds: classify the work first")
    decision, now = engine.arm(request), engine.clock()
    view, warning = json_views.decision_view(decision, now), done_line_warning(decision.job, now)
    return view | {"warning": warning} if warning else view


def _arm_parameters() -> Iterator[inspect.Parameter]:
    types, kind = get_type_hints(ArmRequest) | ARM_TYPES, inspect.Parameter.KEYWORD_ONLY
    for name in (*ArmTerms.FIELDS, "pid", *JobOptions.FIELDS):
        default = getattr(ArmRequest, name)
        yield inspect.Parameter("log" if name == "logs" else name, kind, default=default, annotation=types[name])


def heartbeat(engine: Engine, tag: str, note: str | None = None) -> Json:
    """Reset a job's clock. `note` must say what new progress you saw; time passing is not progress."""
    return json_views.decision_view(engine.heartbeat(tag, note), engine.clock())


def report(
    engine: Engine,
    tag: str,
    phase: str | None = None,
    count: float | None = None,
    total: float | None = None,
    failed: str | None = None,
) -> Json:
    """Report a job's phase or count, which is progress when it changes, or in `failed` an error that it gave."""
    # Models fill optional text with "", which tells of no error.
    decision = engine.report(tag, phase=phase, count=count, total=total, failed=failed or None)
    return json_views.decision_view(decision, engine.clock())


def reclassify(
    engine: Engine,
    tag: str,
    job_class: JobClass = None,
    timeout_seconds: Threshold = None,
    why: str | None = None,
    evidence: int | None = None,
    observed: str | None = None,
) -> Json:
    """Change a job's threshold. Needs `why`, and new evidence: a record's id in `evidence`, or what you saw in
    `observed`. It never postpones the present deadline."""
    decision = engine.reclassify(
        tag, job_class=job_class, timeout_seconds=timeout_seconds, why=why, evidence_id=evidence, observed=observed
    )
    return json_views.decision_view(decision, engine.clock())


def disarm(
    engine: Engine,
    tag: str,
    reason: str,
    note: str | None = None,
    evidence: int | None = None,
    observed: str | None = None,
) -> Json:
    """End a watch; the job is never signalled. `reason` is completed, failed or cancelled. Failed needs positive
    evidence (`evidence` or `observed`), never silence. Cancelled needs the user's instruction in `note`."""
    decision = engine.disarm(tag, reason, note=note, evidence_id=evidence, observed=observed)
    return json_views.decision_view(decision, engine.clock())


def wait(
    engine: Engine,
    tags: Annotated[list[str] | str, Field(validation_alias=AliasChoices("tags", ALIASES["tags"]), min_length=1)],
    seconds: Annotated[float, Field(ge=0, le=LONGEST_WAIT_SECONDS)] = DEFAULT_SECONDS,
    after: Annotated[float | None, Field(description="The last wait's `after`, so that no evidence is missed")] = None,
) -> Json:
    """Wait until the jobs have ended or one needs review, or for `seconds`. Gives the new evidence and a `result`:
    completed, failed, review, unknown or running."""
    return wait_for(engine, [tags] if isinstance(tags, str) else tags, seconds, after).view(engine)


def show(engine: Engine, tag: str, limit: Limit = 30) -> Json:
    """A job's state, incidents, diagnosis and its last `limit` evidence records."""
    detail = json_views.detail_view(engine, engine.job(tag))
    return detail | {"evidence": detail["evidence"][-limit:], "left_out": max(0, len(detail["evidence"]) - limit)}


def why(engine: Engine, tag: str | None = None, pid: int | None = None) -> Json:
    """Say what a job, or any process, waits for. A diagnosis is not failure evidence."""
    if tag is not None and pid is None:
        return json_views.look_view(inspect_job(engine, engine.job(tag)))
    if pid is not None and tag is None:
        return json_views.look_view(inspect_process(pid))
    raise UsageError("why needs either a tag or a pid")


def list_jobs(engine: Engine, limit: Limit = 50) -> Json:
    """The live jobs, those that need review first."""
    jobs, now = by_urgency(Stored(engine).live_jobs()), engine.clock()
    return {"jobs": [json_views.job_view(job, now) for job in jobs[:limit]], "left_out": max(0, len(jobs) - limit)}


def incidents(engine: Engine, limit: Limit = 50) -> Json:
    """The open incidents, oldest first."""
    found = Stored(engine).open_incidents()
    return {"incidents": list(map(json_views.incident_view, found[:limit])), "left_out": max(0, len(found) - limit)}


def status(engine: Engine) -> Json:
    """Headway's home, its watcher and the number of jobs."""
    return status_view(engine)


class _CheckingServer(MCPServer):
    """Refuses what the SDK would misread: it drops an argument that is misspelt, and takes true for the number 1."""

    async def call_tool(self, name: str, arguments: Json, *more: Any, **options: Any) -> Any:
        for tool in await self.list_tools():
            if tool.name == name:
                _check_arguments(name, arguments, [*tool.input_schema["properties"]])
        return await super().call_tool(name, arguments, *more, **options)


def _check_arguments(tool: str, arguments: Json, names: list[str]) -> None:
    """A name that is like none of the tool's passes, since a client may add its own."""
    known = [*names, *(ALIASES[name] for name in names if name in ALIASES)]
    for name, value in arguments.items():
        if name in known and isinstance(value, bool):
            raise ToolError(f"{name} cannot be true or false")
        is_cut_short = any(one.startswith(f"{name}_") for one in known)
        if name not in known and (is_cut_short or get_close_matches(name, known, cutoff=0.75)):
            raise ToolError(f"{tool} has no argument {name!r}; it takes {', '.join(names)}")


def build_server(home: Home, *, confined: bool = False) -> MCPServer:
    server = _CheckingServer("headway", instructions=INSTRUCTIONS, version=VERSION, log_level="WARNING")
    readers = (wait, show, why, list_jobs, incidents, status)
    for verb in (arm, heartbeat, report, reclassify, disarm, *readers):
        hints = ToolAnnotations(read_only_hint=verb in readers, destructive_hint=False, open_world_hint=False)
        name, purpose = verb.__name__.removesuffix("_jobs"), " ".join((verb.__doc__ or "").split())
        server.tool(name, description=purpose, annotations=hints)(_with_engine(verb, home, confined))
    return server


def _with_engine(verb: Callable[..., Json], home: Home, confined: bool) -> Callable[..., Awaitable[Json]]:
    """Each call has a thread and an engine of its own, since a connection belongs to one thread.

    The SDK's pool of threads also reads and writes the messages, so calls that filled it would silence the server.
    """

    refused = UNCONFINED.get(verb.__name__, ()) if confined else ()
    remedy = f"give it to {_IN_SHELL.get(verb.__name__)} in your shell"
    turns = asyncio.Semaphore(CALLS_AT_ONCE)

    def call(arguments: Json) -> Json:
        try:
            with closing(open_engine(home, "mcp")) as engine:
                engine.announce_work()
                answer = verb(engine, **arguments)
                return answer | {"warning": warning} if (warning := watcher_warning(engine)) else answer
        except HeadwayError as error:
            raise ToolError(str(error)) from None

    @functools.wraps(verb)
    async def tool(**arguments: Any) -> Json:
        if given := [name for name in refused if arguments.pop(name, None)]:
            raise ToolError(f"{given[0]} is not taken here; {remedy}")
        async with turns:
            return await _on_a_thread(functools.partial(call, arguments), ends_with_server=verb is wait)

    signature = inspect.signature(verb)
    parameters = list(_arm_parameters()) if verb is arm else list(signature.parameters.values())[1:]
    note = Annotated[Any, Field(description=f"Not taken here; {remedy}")]
    parameters = [one.replace(annotation=note, default=None) if one.name in refused else one for one in parameters]
    tool.__signature__ = signature.replace(parameters=parameters)  # pyright: ignore[reportAttributeAccessIssue]
    return tool


async def _on_a_thread(work: Callable[[], Json], *, ends_with_server: bool) -> Json:
    """Cancelling this returns at once, and leaves the work to run out."""
    result: Future[Json] = Future()

    def run() -> None:
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(work())
            except Exception as error:
                result.set_exception(error)

    Thread(target=run, daemon=ends_with_server).start()
    return await asyncio.wrap_future(result)
