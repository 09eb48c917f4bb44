"""The relay's thread for the store: it arms the job, tells its incidents and records its end.

Nothing else in the relay waits for the store, and no error here reaches the command.
"""

from __future__ import annotations

import time
from contextlib import suppress
from threading import Event, Thread
from typing import TYPE_CHECKING

from ...core.config import settings
from ...core.engine import intake
from ...core.engine.engine import SEARCH_SECONDS
from ...core.errors import SettingsError, StoreError, is_passing
from ...core.model import ArmRequest, Job
from ...core.policy.ending import is_end_told
from ...core.processes.job_processes import JobProcesses
from ...core.processes.liveness import hold_relay_lock
from ...core.sources.text.kept_output import gained, keep_log
from ...core.store import spool
from ...core.store.spool import Spool
from ...core.wiring import open_engine
from ..call import Call
from ..flags import RunOptions
from .spooler import Spooler
from .stderr_writer import StderrWriter
from .streams import Streams

if TYPE_CHECKING:
    from .giving_up import GivingUp
    from .notify_socket import NotifySocket
    from .shared_output import SharedOutput

BUSY_SECONDS, ARMING_SECONDS = 5.0, 30.0
LOCKED_SECONDS = 60.0  # for which the end is offered to a locked store, before it is left to the watcher
FIRST_LOOK_SECONDS, RETRY_SECONDS = 0.1, 1.0
# How long stderr is kept after the command has closed it: always, and if its end is near or likely to bring a notice.
BRIEF_SECONDS, NOTICE_SECONDS = 0.02, 1.0


class Recorder:
    def __init__(
        self,
        call: Call,
        request: ArmRequest,
        options: RunOptions,
        stderr: StderrWriter,
        streams: Streams,
        messages: NotifySocket | None,
    ) -> None:
        self._home, self._json, self._request, self._options = call.home, call.json, request, options
        self._stderr, self._streams, self._messages = stderr, streams, messages
        self._spoolers = [pump.spooler for pump in streams.pumps]
        self._shared: list[SharedOutput] = []
        self._notes = Spooler(is_log=False)  # of those
        self._armed, self._exited, self.done = Event(), Event(), Event()
        self._error: Exception | None = None
        self._status, self._interrupted = 0, False
        self._job: Job | None = None
        self._late_tag: str | None = None  # of a job whose command was started before it could be armed
        self._giving_up: GivingUp | None = None

    def wait_until_armed(self) -> str:
        """The job's tag. Raises what arming raised."""
        if not self._armed.wait(ARMING_SECONDS):
            raise StoreError(f"arming it took over {ARMING_SECONDS:g} s; its home or settings may be on a dead mount")
        if tag := self._late_tag or (self._job and self._job.tag):
            return tag
        raise self._error or RuntimeError("it could not be armed")

    def end(self, status: int, *, interrupted: bool) -> None:
        self._status, self._interrupted = status, interrupted
        self._exited.set()

    def status_for_caller(self) -> int:
        return self._giving_up.status_for_caller(self._status) if self._giving_up else self._status

    def stderr_seconds(self, *, exiting: bool) -> float | None:
        job = self._job
        if self._json:
            return None
        return NOTICE_SECONDS if exiting or (job and (job.reviewed or job.fail_on or job.expect)) else BRIEF_SECONDS

    def has_survivors(self) -> bool:
        """Whether `stop` has left any of the job's processes alive."""
        if not (self._job and self._job.stop_reason):
            return False
        try:
            found = JobProcesses(self._job).members()
            return bool(found.own) or not found.settled
        except Exception:
            return False

    def run(self) -> None:
        try:
            self._settings = self._load_settings()
            job = self._arm()
        except Exception as error:
            self._error, job = error, None
            # A retry must pass its gate before it starts, and --detach promises a job to whoever gets the tag.
            if is_passing(error) and not self._request.retry_of and self._options.answer_fd is None:
                self._late_tag = self._request.tag or intake.fresh_tag(intake.draft_job(self._request), 8)
                self._request = self._request.replace(tag=self._late_tag)
                self._stderr.unwatched(error)
        finally:
            self._armed.set()
        try:
            if job := job or (self._late_tag and self._arm_late()):
                self._accompany(job)
                self._record_end(job)
        finally:
            self.done.set()

    def _arm_late(self) -> Job | None:
        """Tries for as long as the command runs."""
        self._stderr.follow(self._streams)
        while not self._exited.wait(RETRY_SECONDS):
            try:
                return self._arm()
            except Exception as error:
                if not is_passing(error):
                    break
        return None

    def _load_settings(self) -> settings.Settings:
        try:
            return settings.load(self._home)
        except SettingsError as error:
            self._stderr.say(f"{error}; using the default settings")
            return settings.Settings()

    def _arm(self) -> Job:
        # Once the command runs, the relay adopts orphans, so it leaves starting a watcher to `IncidentLines`.
        self._engine = open_engine(
            self._home, "run", starts_watcher=not self._late_tag, busy_seconds=BUSY_SECONDS, flushes=False
        )
        try:
            job = self._job = self._engine.arm(self._request, self._settings.classes, self._options.action).job
        except StoreError:
            self._engine.close()  # a later try opens it anew
            raise
        hold_relay_lock(self._home, job)
        for pump in self._streams.pumps:
            pump.spooler.spool = self._spool(job, pump.stream)
            pump.spooler.spool.write(b"")  # so that `logs --follow` has it open before the job's last words
        if self._messages:
            self._messages.spool = self._spool(job, spool.NOTIFY)
        self._tell_neighbours_apart(job)
        self._stderr.follow(self._streams)
        return job

    def _tell_neighbours_apart(self, job: Job) -> None:
        """If this fails, `--fail-on` goes by what the job wrote between two samples."""
        if not (job.fail_on and (files := {fd: file for fd, file in self._streams.files.items() if file.is_shared})):
            return
        from .shared_output import SharedOutput, keep_looking

        self._notes.spool = self._spool(job, spool.AUTHORS)
        with suppress(OSError, RuntimeError):
            outputs = [SharedOutput(job, fd, file, self._notes, self._stderr) for fd, file in files.items()]
            Thread(target=keep_looking, args=(outputs, self._exited), daemon=True).start()
            self._shared = outputs

    def _spool(self, job: Job, stream: str) -> Spool:
        return Spool(self._home.spool(job.spool_name, stream), whole=bool(job.fail_on))

    def _accompany(self, job: Job) -> None:
        """Tell the job's incidents until its command exits."""
        notices, rest = None, FIRST_LOOK_SECONDS
        while not self._exited.wait(rest):
            try:
                if notices is None:
                    from .incident_lines import IncidentLines

                    notices = IncidentLines(
                        self._engine, job, self._stderr, self._spoolers, self._settings, self._options.pulse
                    )
                    rest = notices.interval
                    if (seconds := self._options.give_up_after) is not None:
                        from .giving_up import GivingUp

                        self._giving_up = GivingUp(self._home, self._stderr, seconds)
                        Thread(target=self._giving_up.run, args=(job.id,), daemon=True).start()
                    _read_for_others()
                self._engine.check_store_is_kept()
                self._job = notices.step()
                if self._giving_up and self._job.needs_review:
                    self._giving_up.review_is_told.set()
                if not self._job.live:
                    self._close_spool(self._job)
                    self._exited.wait()
            except Exception as error:
                self._stderr.unwatched(error)

    def _record_end(self, job: Job) -> None:
        for output in self._shared:
            output.end()
        deadline = time.monotonic() + LOCKED_SECONDS
        while True:
            try:
                ended = self._job = self._exit(job)
                break
            except Exception as error:
                spool.leave_status(self._home, job, self._status)
                if is_passing(error) and time.monotonic() < deadline:
                    time.sleep(FIRST_LOOK_SECONDS)
                    continue
                self._stderr.unwatched(error)
                # The watcher may yet record the end, and needs the text only for `--fail-on`.
                if not job.fail_on:
                    self._close_spool(job, is_recorded=False)
                return
        try:
            self._close_spool(ended)
            self._tell_end(ended)
            self._engine.close()
        except Exception as error:
            self._stderr.unwatched(error)

    def _exit(self, job: Job) -> Job:
        self._engine.check_store()
        if self._messages:
            self._messages.close()
        printed = any(spooler.used for spooler in self._spoolers) or any(map(gained, job.output_files))
        has_text = printed or job.logs or job.fail_on or self._options.sd_notify
        seconds = SEARCH_SECONDS if has_text else None
        return self._engine.exited(job.id, self._status, interrupted=self._interrupted, reading_seconds=seconds) or job

    def _close_spool(self, job: Job, *, is_recorded: bool = True) -> None:
        for spooler in (*self._spoolers, self._notes):
            spooler.close()
        if self._messages:
            self._messages.spool = None
        self._keep_log(job, is_recorded=is_recorded)

    def _keep_log(self, job: Job, *, is_recorded: bool) -> None:
        keep_log(self._home, job, by_relay=True, is_recorded=is_recorded, notice_bytes=self._stderr.written)

    def _tell_end(self, job: Job) -> None:
        if job.reviewed or (job.outcome == "failed" and self._status == 0):
            from ...core.policy.telling import ENDED_AS, FINISHED_AFTER_ALL

            words = f"{FINISHED_AFTER_ALL}:" if job.outcome == "completed" else ENDED_AS
            self._stderr.notice(f"{job.tag} {words} {job.outcome} ({job.ending}).")
        if self._settings.notify["terminal"] and is_end_told(job, self._settings.notify["ended_after_seconds"]):
            self._stderr.pop_up(f"{job.tag} {job.outcome}")
        if self._json:
            import json

            from ...core.queries.json_views import job_view

            self._stderr.write(json.dumps(job_view(job, self._engine.clock())).encode() + b"\n")


def _read_for_others() -> None:
    """Where Yama keeps the watcher out, the relay answers for its descendants. Without that, their waits are blind."""
    from ...core.system import yama

    with suppress(OSError, RuntimeError):
        if yama.admits_only_ancestors():
            from ...core.system import ancestor

            Thread(target=ancestor.serve, args=(ancestor.listen(),), daemon=True).start()
