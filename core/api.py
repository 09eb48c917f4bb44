"""Headway for Python programs: `from headway.core.api import arm, watch`."""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from . import settings
from .errors import HeadwayError, Refusal, SettingsError, StoreError, UsageError
from .handle import Handle, log
from .home import locate
from .model import ArmRequest, Observation
from .policy.classes import THRESHOLDS
from .policy.decision import Decision
from .report_slot import ReportSlot
from .reporter import Reporter, connect

if TYPE_CHECKING:
    from .engine import Engine

__all__ = ["Handle", "HeadwayError", "Options", "Refusal", "StoreError", "UsageError", "Watch", "arm", "watch"]

Path = str | os.PathLike[str]
_LISTS = ("watch", "logs", "expect", "fail_on")


class Options(TypedDict, total=False):
    """The flags of `headway arm`, with `job_class` for `--class` and `logs` for `--log`."""

    job_class: str | None
    timeout_seconds: float | None
    why: str | None
    tag: str | None
    watch: Path | Iterable[Path]
    logs: Path | Iterable[Path]
    expect: Path | Iterable[Path]
    fail_on: str | Iterable[str]
    kind: str | None
    thread: str | None
    turn: str | None
    generation: int
    home: Path | None


def arm(label: str | None = None, *, pid: int | None = None, **options: Unpack[Options]) -> Handle:
    """Watch some work until it is disarmed, or until process `pid` exits. Raises a HeadwayError if it cannot."""
    return _arm(_request(label, options).replace(pid=pid), options.get("home"), raises=True)


def watch(label: str | None = None, **options: Unpack[Options]) -> Watch:
    """Watch this process for the length of a `with` or `async with` block.

    A bad argument raises before the block begins. Any other trouble is logged, and the block runs on.
    """
    return Watch(_request(label, options), options.get("home"))


class Watch:
    """Arms on entering, and on leaving disarms as completed, cancelled or failed. For one block at a time."""

    def __init__(self, request: ArmRequest, home: Path | None) -> None:
        self._request, self._home = request, home
        self._pid = 0
        self._handle = Handle("", None, raises=False)

    def __enter__(self) -> Handle:
        self._pid = os.getpid()
        try:
            self._handle = _arm(self._request.replace(pid=self._pid), self._home, raises=False)
        except (UsageError, TypeError):
            raise
        except Exception as error:
            log.warning("headway: %s runs unwatched: %s", self._request.label or "this block", error)
            self._handle = Handle("", None, raises=False)
        return self._handle

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        # A forked child that leaves through its parent's block ends only itself.
        if os.getpid() == self._pid:
            self._handle._end(lambda engine: _conclude(engine, self._handle.tag, error))

    async def __aenter__(self) -> Handle:
        import asyncio

        arming = asyncio.get_running_loop().run_in_executor(None, self.__enter__)
        try:
            return await asyncio.shield(arming)
        except asyncio.CancelledError as error:
            arming.add_done_callback(lambda _, error=error: self.__exit__(None, error, None))
            raise

    async def __aexit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        import asyncio

        await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, self.__exit__, None, error, None))


def _request(label: str | None, options: Options) -> ArmRequest:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unknown option {min(unknown)!r}; the options are {', '.join(Options.__annotations__)}")
    fields: dict[str, Any] = {name: value for name, value in options.items() if name != "home"}
    for name in fields.keys() & _LISTS:
        values = [fields[name]] if isinstance(fields[name], str | bytes | os.PathLike) else fields[name]
        fields[name] = [os.fsdecode(value) for value in values]
    return ArmRequest(label=label, **fields)


def _arm(request: ArmRequest, home_path: Path | None, raises: bool) -> Handle:
    home, slot = locate(home_path), ReportSlot()
    try:
        thresholds = settings.load(home).classes
    except SettingsError as error:
        if raises:
            raise
        log.warning("headway: using the default thresholds: %s", error)
        thresholds = THRESHOLDS
    with connect(home) as engine:
        job = engine.arm(request, thresholds).job
    return Handle(job.tag, Reporter(home, job.id, slot), raises)


def _conclude(engine: Engine, tag: str, error: BaseException | None) -> None:
    asyncio = sys.modules.get("asyncio")
    if error is None or (isinstance(error, SystemExit) and not error.code):
        try:
            engine.disarm(tag, "completed")
        except Refusal as refusal:
            _fail(engine, tag, f"the block ended, but {refusal}")
    elif isinstance(error, KeyboardInterrupt | GeneratorExit) or (
        asyncio and isinstance(error, asyncio.CancelledError)
    ):
        engine.disarm(tag, "cancelled", note=type(error).__name__)
    else:
        _fail(engine, tag, _describe(error))


def _fail(engine: Engine, tag: str, evidence: str) -> None:
    # Not through `report`, which would ask for the review of a job that is over.
    seen = Observation(source="reports", verdict="failure", text=evidence)
    engine.apply(engine.job(tag).id, [lambda job, _: Decision(job=job, evidence=[seen] if job.live else [])])
    engine.disarm(tag, "failed")


def _describe(error: BaseException) -> str:
    """Such as "ValueError: no rows (load.py, line 12)"."""
    words = "".join(traceback.format_exception_only(error)).strip()
    if not (frames := list(traceback.walk_tb(error.__traceback__))):
        return words
    frame, line = frames[-1]
    return f"{words} ({os.path.basename(frame.f_code.co_filename)}, line {line})"
