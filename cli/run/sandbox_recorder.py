"""The recorder in a sandbox. It reads the job's files with the sandbox's own rights, and sends what it finds."""

from __future__ import annotations

import time
from base64 import b64encode
from collections.abc import Iterable
from threading import Lock, Thread
from typing import TYPE_CHECKING, cast

from ...core.engine import intake
from ...core.engine.engine import SEARCH_SECONDS
from ...core.errors import HeadwayError
from ...core.launcher.start import watcher_problem
from ...core.model import Job
from ...core.sandbox.inside import SandboxEngine
from ...core.sandbox.requests import MOST_OBSERVATIONS
from ...core.sources.baselines import ITEMS_KEY, at_arming
from ...core.sources.text.tail import Tail, end_position
from ...core.store.spool import DATA, GAP, OUTPUT, TAIL_BYTES, Spool
from .recorder import Recorder

if TYPE_CHECKING:
    from ...core.sampling.job_sources import JobWatch

STEP_SECONDS = 0.1
PIECE_BYTES, MOST_HELD_BYTES = 1 << 20, 32 << 20


class _HeldSpool(Spool):
    """Holds what is written until it has been sent, so that the job never waits for the watcher."""

    def __init__(self, *, whole: bool) -> None:
        super().__init__("", whole=whole)
        self._held, self._lock = bytearray(), Lock()

    def write(self, data: bytes | memoryview) -> None:
        with self._lock:
            self._held += data
            if len(self._held) > MOST_HELD_BYTES:
                self._held[PIECE_BYTES:-TAIL_BYTES] = GAP

    def pieces(self) -> Iterable[bytes]:
        """Each is let go only once the next is asked for."""
        for _ in range(len(self._held) // PIECE_BYTES + bool(self._held)):
            yield (piece := bytes(self._held[:PIECE_BYTES]))
            with self._lock:
                del self._held[: len(piece)]


class SandboxRecorder(Recorder):
    _watch: JobWatch | None = None
    _written: tuple[int | None, int | None] = (0, 0)

    def _arm(self) -> Job:
        self._spools: dict[str, _HeldSpool] = {}
        self._sending, self._sample_at = Lock(), 0.0
        draft = self._draft = intake.draft_job(self._request)
        self._named = {"logs": draft.logs, "watch": draft.watch, "runner_pid": None, "pid": None, "sandbox": None}
        self._baselines, self._tails = at_arming(draft), []
        for file in draft.output_files:
            self._tails.append((tail := Tail(file.path), file))
            if file.start and (position := end_position(file.path)):
                tail.restore(*position)
        job = super()._arm()
        self._connection = cast(SandboxEngine, self._engine).connection
        Thread(target=self._keep_sending, daemon=True).start()
        return job

    def _tell_neighbours_apart(self, job: Job) -> None:
        """The watcher searches what is sent, and not the file."""

    def _spool(self, job: Job, stream: str) -> Spool:
        return self._spools.setdefault(stream, _HeldSpool(whole=bool(job.fail_on)))

    def _keep_sending(self) -> None:
        while not self._exited.wait(STEP_SECONDS) and (job := self._job) and job.live:
            try:
                with self._sending:
                    self._send_output(job)
                    if (
                        job.expect or self._named["logs"] or self._named["watch"]
                    ) and time.monotonic() >= self._sample_at:
                        self._sample(job)
            except HeadwayError as error:
                self._stderr.unwatched(error)
                self._exited.wait(1.0)

    def _send_output(self, job: Job) -> None:
        for tail, file in self._tails:
            try:
                # A flood loses its middle, unless `--fail-on` must see it.
                data = tail.read(MOST_HELD_BYTES // 2 if job.fail_on else TAIL_BYTES, newest=not job.fail_on)
            except OSError:
                continue
            if data and (not file.is_shared or self._has_written()):
                self._spool(job, DATA if file.is_data else OUTPUT).write(GAP * tail.jumped + data)
        for stream, spool in [*self._spools.items()]:
            for piece in spool.pieces():
                spool.error = self._connection.ask(
                    "write", job_id=job.id, stream=stream, data=b64encode(piece).decode()
                )

    def _has_written(self) -> bool:
        """Whether what a shared file has just gained can be the job's. The last count may hold unread bytes."""
        from ...core.sources.text.job_writes import bytes_written

        earlier, self._written = self._written[0], (self._written[1], bytes_written(self._draft))
        return self._written[1] is None or self._written[1] != earlier

    def _sample(self, job: Job) -> None:
        from ...core.sampling.job_sources import JobWatch, may_be_last_look, sampling_interval
        from ...core.system.current import this_system

        now, system = self._engine.clock(), this_system()
        self._sample_at = time.monotonic() + sampling_interval(job)
        watch = self._watch = self._watch or JobWatch(job.replace(**self._named), self._home, system, self._baselines)
        watch.job = job.replace(**self._named)
        system.new_pass()
        watch.sample_now(now, final=may_be_last_look(job, now))
        # An item that the command's death has closed is left to its end, which knows how it died.
        if watch.unrecorded and not self._exited.wait(STEP_SECONDS):
            self._engine.observe(job.id, found := [*watch.unrecorded][:MOST_OBSERVATIONS])
            for _ in found:
                watch.unrecorded.popleft()

    def _exit(self, job: Job) -> Job:
        from ...core.sources.files.items import items_at_end
        from ...core.sources.text.text_sources import unread_text

        if self._messages:
            self._messages.close()
        for spooler in self._spoolers:
            spooler.close()
        with self._sending:
            # Said now, since the relay ends with its sandbox and may get no second try.
            if problem := watcher_problem(self._home):
                self._stderr.unwatched(problem)
            self._send_output(job)
            watch, now, own = self._watch, self._engine.clock(), (self._job or job).replace(**self._named)
            baselines = watch.baselines() if watch else self._baselines
            words = [
                *(watch.unrecorded if watch else ()),
                *unread_text(own, self._home, baselines, now, SEARCH_SECONDS).lines,
            ]
            items = items_at_end(own, baselines.get(ITEMS_KEY), now.mono)
            return (
                self._engine.exited(
                    job.id, self._status, words[-MOST_OBSERVATIONS:], interrupted=self._interrupted, items=items
                )
                or job
            )

    def _keep_log(self, job: Job, *, is_recorded: bool) -> None:
        if is_recorded:
            self._connection.ask("keep_log", job_id=job.id)
