"""Headway for Python programs: `from headway import arm, watch`."""

from __future__ import annotations

import os
import sys
import traceback
import weakref
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from .base.files import stat_or_none
from .config import settings
from .config.home import locate
from .embedding.handle import Handle, log
from .embedding.isolation import attempt, connect
from .embedding.reporter import PATIENT_SECONDS, Reporter
from .errors import HeadwayError, Refusal, SettingsError, StoreError, UsageError
from .launcher.start import watcher_problem
from .launcher.watcher_health import await_start
from .model import ArmRequest, JobOptions, Outcome
from .policy.classes import THRESHOLDS
from .queries.done_line import done_line_warning
from .store.database import BUSY_SECONDS
from .store.report_file import WORDS_BYTES
from .text.safe import safe

if TYPE_CHECKING:
    import asyncio

__all__ = ["Handle", "HeadwayError", "Options", "Refusal", "StoreError", "UsageError", "Watch", "arm", "watch"]

Path = str | os.PathLike[str]
_LISTS = {name for name, default in JobOptions().options().items() if default == ()}


class Options(TypedDict, total=False):
    """The flags of `headway arm`, with `job_class` for `--class` and `logs` for `--log`."""

    job_class: str | None
    timeout_seconds: float | str | None
    why: str | None
    tag: str | None
    watch: Path | Iterable[Path]
    logs: Path | Iterable[Path]
    expect: Path | Iterable[Path]
    fail_on: str | Iterable[str]
    done_on: str | Iterable[str]
    cgroup: str | None
    container: str | None
    kind: str | None
    thread: str | None
    turn: str | None
    generation: int
    home: Path | None


def arm(label: str | None = None, *, pid: int | None = None, **options: Unpack[Options]) -> Handle:
    """Watch some work until it is disarmed, or until process `pid` exits. Raises a HeadwayError if it cannot."""
    request = _request(label, options).replace(pid=pid, api="arm")
    warnings: list[str] = []
    if isinstance(armed := attempt(lambda: _arm(request, options.get("home"), warnings)), Exception):
        raise armed
    _log(warnings)
    return Handle(*armed, raises=True)


def watch(label: str | None = None, *, quiet: bool = False, **options: Unpack[Options]) -> Watch:
    """Watch this process for the length of a `with` or `async with` block.

    A bad argument raises before the block begins. Any other trouble is logged, and the block runs on. Its
    incidents are written to the process's stderr, unless it is `quiet`.
    """
    return Watch(_request(label, options), options.get("home"), quiet)


class Watch:
    """Arms on entering, and on leaving disarms as completed, cancelled or failed. For one block at a time."""

    def __init__(self, request: ArmRequest, home: Path | None, quiet: bool) -> None:
        self._new_block = partial(_Block, request, home, quiet)
        self._block = self._new_block()

    def __enter__(self) -> Handle:
        block = self._block = self._new_block()
        try:
            return block.enter()
        except BaseException as error:
            block.abandon(error)
            raise

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        try:
            self._block.leave(error)
        except BaseException:
            self._block.note_outcome(error)
            raise

    async def __aenter__(self) -> Handle:
        import asyncio

        block = self._block = self._new_block()
        try:
            async with _turn():
                return await asyncio.shield(asyncio.to_thread(block.enter))
        except BaseException as error:
            block.abandon(error)
            raise

    async def __aexit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        import asyncio

        block = self._block
        try:
            if not isinstance(error, Exception):  # nothing to describe, so it need not wait for its turn
                block.note_outcome(error)
            async with _turn():
                await asyncio.shield(asyncio.to_thread(block.leave, error))
        except BaseException:
            block.note_outcome(error)
            raise


class _Block:
    """One pass through a `Watch`. Its outcome goes into the report file first, where the watcher would find it."""

    def __init__(self, request: ArmRequest, home: Path | None, quiet: bool) -> None:
        self._request, self._home, self._quiet = request.replace(pid=os.getpid(), api="watch"), home, quiet
        self._reporter: Reporter | None = None
        self._abandoned_by: BaseException | None = None

    def enter(self) -> Handle:
        warnings: list[str] = []
        tag = attempt(lambda: self._arm(warnings))
        if isinstance(tag, UsageError | TypeError):
            raise tag
        if isinstance(tag, Exception):
            warnings.append(f"{self._request.label or 'this block'} runs unwatched: {tag}")
            tag = ""
        _log(warnings)
        return Handle(tag, self._reporter, raises=False)

    def abandon(self, error: BaseException) -> None:
        """The block will not run. Arming may still be under way on another thread, which then ends the job itself."""
        self._abandoned_by = error
        self.note_outcome(error)

    def leave(self, error: BaseException | None) -> None:
        if trouble := attempt(lambda: self._end(error)):
            log.warning("headway: the end of %s is not stored yet: %s", self._request.label or "this block", trouble)

    def note_outcome(self, error: BaseException | None) -> Reporter | None:
        """Waits for nothing. A forked child that leaves through its parent's block ends only itself."""
        if self._reporter is None or os.getpid() != self._request.pid:
            return None
        self._reporter.file.set_outcome(*_outcome(error))
        return self._reporter

    def _arm(self, warnings: list[str]) -> str:
        request = self._request.replace(stderr_file=() if self._quiet else _stderr_file())
        tag, self._reporter = _arm(request, self._home, warnings)
        if self._abandoned_by:
            self._end(self._abandoned_by)
        return tag

    def _end(self, error: BaseException | None) -> None:
        if reporter := self.note_outcome(error):
            reporter.record(PATIENT_SECONDS if reporter.has_file else BUSY_SECONDS)


_turns: weakref.WeakValueDictionary[object, asyncio.Lock] = weakref.WeakValueDictionary()


def _turn() -> asyncio.Lock:
    """An event loop's blocks go to its executor one at a time, which would otherwise grow threads that only wait."""
    import asyncio

    return _turns.setdefault(asyncio.get_running_loop(), asyncio.Lock())


def _request(label: str | None, options: Options) -> ArmRequest:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unknown option {min(unknown)!r}; the options are {', '.join(Options.__annotations__)}")
    fields: dict[str, Any] = {name: value for name, value in options.items() if name != "home"}
    for name in fields.keys() & _LISTS:
        values = [fields[name]] if isinstance(fields[name], str | bytes | os.PathLike) else fields[name]
        fields[name] = [os.fsdecode(value) for value in values]
    return ArmRequest(label=label, **fields)


def _arm(request: ArmRequest, home_path: Path | None, warnings: list[str]) -> tuple[str, Reporter]:
    """Trouble that leaves a job to arm is added to `warnings`, for the program's own thread to log."""
    home = locate(home_path)
    try:
        thresholds = settings.load(home).classes
    except SettingsError as error:
        if request.api == "arm":
            raise
        warnings.append(f"using the default thresholds: {error}")
        thresholds = THRESHOLDS
    with connect(home) as engine:
        job, now = engine.arm(request, thresholds).job, engine.clock()
    if warning := done_line_warning(job, now):
        warnings.append(warning)
    await_start(home, unless_proven=True)
    if problem := watcher_problem(home):
        warnings.append(f"{job.tag} may go unwatched: {problem}")
    return job.tag, Reporter(home, job.id, job.spool_name, create=True)


def _stderr_file() -> list[int]:
    """Empty if the program has none, as any file of its own may then be descriptor 2."""
    found = stat_or_none(2) if sys.__stderr__ and not sys.__stderr__.closed else None
    return [found.st_dev, found.st_ino] if found else []


def _log(warnings: list[str]) -> None:
    for warning in warnings:
        log.warning("headway: %s", warning)


def _outcome(error: BaseException | None) -> tuple[Outcome, str]:
    if error is None or (isinstance(error, SystemExit) and not error.code):
        return "completed", ""
    cancelled = getattr(sys.modules.get("asyncio"), "CancelledError", GeneratorExit)
    if isinstance(error, KeyboardInterrupt | GeneratorExit | cancelled):
        return "cancelled", type(error).__name__
    return "failed", _describe(error)


def _describe(error: BaseException) -> str:
    """Such as "ValueError: no rows (load.py, line 12)"."""
    words, where = safe("".join(traceback.format_exception_only(error)).strip()), ""
    for frame, line in list(traceback.walk_tb(error.__traceback__))[-1:]:
        where = f" ({os.path.basename(frame.f_code.co_filename)}, line {line})"
    room = WORDS_BYTES - len(where.encode(errors="replace"))
    return words.encode(errors="replace")[:room].decode(errors="ignore") + where
