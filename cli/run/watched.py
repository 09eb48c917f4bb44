"""A command under watch, from arming to its exit. Trouble on Headway's side costs the watch, never the command."""

from __future__ import annotations

import os
import signal
import threading

from ...core import settings
from ...core.engine import Engine
from ...core.errors import HeadwayError, SettingsError, StoreError
from ...core.sources import spool
from ...core.system import identity
from . import spawn
from .channel import write_all
from .notify_socket import ADDRESS_MARK, NotifySocket
from .outputs import own_files
from .relay import Relay
from .tap import Tap
from .voice import Voice

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container
    from typing import NoReturn

    from ...core.model import ArmRequest, Job
    from ..call import Call

BUSY_SECONDS = 5.0
UNWATCHED_TAG = "-"
SETTLING_SECONDS = 0.5


def is_inside_run() -> bool:
    return ADDRESS_MARK in os.environ.get("NOTIFY_SOCKET", "") or os.environ.get("HEADWAY_TAG") == UNWATCHED_TAG


def run_watched(call: Call, request: ArmRequest, action: str, *, quiet: bool, pulse: float | None) -> int:
    spawn.plug_closed_streams()
    files = own_files()
    run = _Run(
        call, request.replace(outputs=list(dict.fromkeys(files.values()))), Voice(quiet=quiet, stderr_file=files.get(2))
    )
    run.arm(action)
    run.start(files)
    return spawn.exit_like(run.see_through(pulse))


class _Run:
    def __init__(self, call: Call, request: ArmRequest, voice: Voice) -> None:
        self._home, self._json, self._request, self._voice = call.home, call.json, request, voice
        self._environment = spawn.original_environment()
        if self._home.path == self._home.settings_folder:
            self._environment["HEADWAY_HOME"] = self._home.path
        self._done = threading.Event()

    def arm(self, action: str) -> None:
        try:
            self._settings = settings.load(self._home)
        except SettingsError as error:
            self._settings = settings.Settings()
            self._voice.say(f"{error}; using the default settings")
        try:
            self._engine = Engine(self._home, "run", busy_seconds=BUSY_SECONDS)
            self._engine.store.database.trade_flushing_for_speed()
            self._job = self._engine.arm(self._request, self._settings.classes, action).job
        except StoreError as error:
            self._go_unwatched(error)

    def start(self, unrelayed: Container[int]) -> None:
        job = self._job
        self._tap = Tap(spool.Spool(self._home.spool(job.id), whole=bool(job.fail_on)))
        try:
            self._relay = Relay(self._tap, unrelayed)
            self._messages = _open_notify_socket(spool.Spool(self._home.spool(job.id, "notify")))
            own = {"HEADWAY_TAG": job.tag} | ({"NOTIFY_SOCKET": self._messages.address} if self._messages else {})
            self._relay.start(self._request.command, self._environment | own)
        except Exception as error:  # out of descriptors, ptys or processes
            self._go_unwatched(error)

    def see_through(self, pulse: float | None) -> int:
        """The status to end with."""
        relay, started = self._relay, identity.start_time(self._relay.pid)
        relay.connect()
        self._voice.channels = relay.channels
        if self._messages:
            self._messages.start()
        threading.Thread(target=self._accompany, args=(started, pulse), daemon=True).start()
        status = relay.wait()
        self._done.set()
        for channel in relay.channels:
            channel.join(SETTLING_SECONDS)
        if self._messages:
            self._messages.close()
        try:
            self._tell_end(self._record_end(status or self._lost_output()), status)
        except (HeadwayError, OSError) as error:
            spool.leave_status(self._home, self._job.id, status)
            self._voice.unwatched(str(error))
        relay.finish()
        spool.shrink(self._home, self._job)
        for cause in {channel.lost for channel in relay.channels if channel.lost}:
            self._voice.say(f"the command's output could not be written: {cause}")
        return status or self._lost_output()

    def _accompany(self, started: int | None, pulse: float | None) -> None:
        """All that touches the store meanwhile happens here, so that the main thread is always free for signals."""
        while started is not None and not self._done.wait(0.02) and not self._attach(started):
            pass
        if not self._done.is_set():
            from .notices import Notices

            Notices(self._home, self._job, self._voice, self._tap, self._settings, pulse).keep_up(self._done)

    def _attach(self, started: int) -> bool:
        """Returns whether there is nothing more to try."""
        try:
            if os.path.exists(self._home.store):
                engine = Engine(self._home, "run", starts_watcher=False)
                engine.attach(self._job.id, self._relay.pid, started)
                engine.close()
        except StoreError as error:
            self._voice.unwatched(str(error))
            return not error.passing
        return True

    def _lost_output(self) -> int:
        """1 if a write failed on which the command itself would have failed."""
        return int(any(channel.lost for channel in self._relay.channels))

    def _record_end(self, status: int) -> Job:
        engine, job, found = self._engine, self._job, []
        if engine.store.database.is_gone():
            raise StoreError(f"its store {self._home.store} was deleted")
        engine.store.database.check_version()
        if self._tap.used or job.logs or job.outputs or (self._messages and self._messages.used):
            from ...core.sources.texts import last_words

            found = last_words(engine, engine.store.jobs.by_id(job.id) or job)
        ended = engine.exited(job.id, status, found, interrupted=self._relay.was_interrupted())
        engine.close()
        return ended or job

    def _tell_end(self, job: Job, status: int) -> None:
        if job.reviewed and not job.stop_reason and job.outcome != "cancelled":
            self._voice.notice(f"{job.tag} finished after all: {job.outcome} ({job.ending}).")
        elif job.reviewed or (job.outcome == "failed" and job.missing and status == 0):
            self._voice.notice(f"{job.tag} ended as {job.outcome} ({job.ending}).")
        if self._json:
            import json

            from ...core.views import job_view

            write_all(2, json.dumps(job_view(job, self._engine.clock())).encode() + b"\n", quietly=True)

    def _go_unwatched(self, cause: Exception) -> NoReturn:
        self._voice.unwatched(str(cause))
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
        spawn.become(self._request.command, self._environment | {"HEADWAY_TAG": UNWATCHED_TAG}, mask)


def _open_notify_socket(messages: spool.Spool) -> NotifySocket | None:
    try:
        return NotifySocket(messages, os.environ.get("NOTIFY_SOCKET"))
    except OSError:
        return None  # a sandbox may forbid sockets
