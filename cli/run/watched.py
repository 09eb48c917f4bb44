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
from .notify_socket import ADDRESS_MARK, NotifySocket
from .relay import Relay
from .tap import Tap
from .voice import Voice

TYPE_CHECKING = False
if TYPE_CHECKING:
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
    home, voice, environment = call.home, Voice(quiet=quiet), spawn.original_environment()
    if home.path == home.settings_folder:
        environment["HEADWAY_HOME"] = home.path
    try:
        chosen = settings.load(home)
    except SettingsError as error:
        chosen = settings.Settings()
        voice.say(f"{error}; using the default settings")
    try:
        engine = Engine(home, "run", busy_seconds=BUSY_SECONDS)
        job = engine.arm(request, chosen.classes, action).job
    except StoreError as error:
        _run_unwatched(request, environment, voice, error)
    tap = Tap(spool.Spool(home.spool(job.id), whole=bool(job.fail_on)))
    try:
        relay = Relay(tap)
        messages = _open_notify_socket(spool.Spool(home.spool(job.id, "notify")))
        own = {"HEADWAY_TAG": job.tag} | ({"NOTIFY_SOCKET": messages.address} if messages else {})
        relay.start(request.command, environment | own)
    except Exception as error:  # out of descriptors, ptys or processes
        _run_unwatched(request, environment, voice, error)
    started = identity.start_time(relay.pid)
    relay.connect()
    voice.channels, done = relay.channels, threading.Event()
    if messages:
        messages.start()

    def accompany() -> None:
        """All that touches the store happens here, so that the main thread is always free for signals."""
        while started is not None and not done.wait(0.02) and not _attach(call, job, relay.pid, started, voice):
            pass
        if not done.is_set():
            from .notices import Notices

            Notices(home, job, voice, tap, chosen, pulse).keep_up(done)

    companion = threading.Thread(target=accompany, daemon=True)
    companion.start()
    status = relay.wait()
    done.set()
    for channel in relay.channels:
        channel.join(SETTLING_SECONDS)
    if messages:
        messages.close()
    _record_end(call, engine, job, status, voice, spoke=tap.used or bool(messages and messages.used))
    relay.finish()
    spool.shrink(home, job.id)
    return spawn.exit_like(status)


def _open_notify_socket(messages: spool.Spool) -> NotifySocket | None:
    try:
        return NotifySocket(messages, os.environ.get("NOTIFY_SOCKET"))
    except OSError:
        return None  # a sandbox may forbid sockets


def _attach(call: Call, job: Job, pid: int, started: int, voice: Voice) -> bool:
    """Returns whether there is nothing more to try."""
    try:
        if os.path.exists(call.home.store):
            engine = Engine(call.home, "run", starts_watcher=False)
            engine.attach(job.id, pid, started)
            engine.close()
    except StoreError as error:
        voice.unwatched(str(error))
        return not error.passing
    return True


def _record_end(call: Call, engine: Engine, job: Job, status: int, voice: Voice, *, spoke: bool) -> None:
    try:
        if engine.store.database.is_gone():
            raise StoreError(f"its store {call.home.store} was deleted")
        engine.store.database.check_version()
        found = []
        if spoke or job.logs:
            from ...core.sources.texts import last_words

            found = last_words(engine, job)
        ended = engine.exited(job.id, status, found) or job
        engine.close()
    except (HeadwayError, OSError) as error:
        voice.unwatched(str(error))
        return
    if ended.reviewed:
        voice.notice(f"{ended.tag} finished after all: {ended.outcome} ({ended.ending}).")
    if call.json:
        import json

        from ...core.views import job_view
        from .channel import write_all

        write_all(2, json.dumps(job_view(ended, engine.clock())).encode() + b"\n", quietly=True)


def _run_unwatched(request: ArmRequest, environment: dict[str, str], voice: Voice, cause: Exception) -> NoReturn:
    voice.unwatched(str(cause))
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    spawn.become(request.command, environment | {"HEADWAY_TAG": UNWATCHED_TAG}, mask)
