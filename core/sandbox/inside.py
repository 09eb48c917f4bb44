"""The engine of a command in a sandbox. It reads the store itself, and sends each change to the watcher."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from ..engine import intake
from ..engine.engine import Engine
from ..errors import HeadwayError, StoreError
from ..launcher.start import watcher_problem
from ..model import ArmRequest, Item, Job, Observation
from ..policy.decision import Decision
from .calls import Connection
from .requests import ARMING, sent

_UNDER_RUN = "start the work with headway run, which can"
RESTART_SECONDS = 3.0  # within which an MCP server replaces a watcher that was killed


class SandboxEngine(Engine):
    _unkept_since: float | None = None

    @cached_property
    def connection(self) -> Connection:
        return Connection(self.home)

    def close(self) -> None:
        self.connection.close()
        super().close()

    def check_store_is_kept(self) -> None:
        super().check_store_is_kept()
        problem, now = watcher_problem(self.home), time.monotonic()
        since = self._unkept_since = (self._unkept_since or now) if problem else None
        if problem and since and now - since >= RESTART_SECONDS:
            raise StoreError(problem, passing=True)

    def arm(self, request: ArmRequest, thresholds: Mapping[str, float] | None = None, action: str = "arm") -> Decision:
        draft = intake.draft_job(request)
        if request.api:
            raise HeadwayError(f"{request.api}() cannot report from this sandbox; {_UNDER_RUN}")
        if draft.container or draft.cgroup:
            raise HeadwayError("a container or cgroup cannot be watched from inside a sandbox")
        if (draft.logs or draft.watch or draft.expect) and not request.command:
            remedy = "give its command after --" if request.retry_of else f"arm it without them, or {_UNDER_RUN}"
            raise HeadwayError(f"nothing would stay in this sandbox to read the job's files; {remedy}")
        terms = {name: getattr(request, name) for name in ARMING} | {"expect": draft.expect}
        return self._decision("arm", terms=terms, texts=[*draft.logs, *draft.outputs], action=action)

    def heartbeat(self, tag: str, note: str | None, **given: Any) -> Decision:
        return self._decision("heartbeat", tag=tag, note=note, **given)

    def report(self, tag: str, **given: Any) -> Decision:
        return self._decision("report", tag=tag, **given)

    def reclassify(self, tag: str, **given: Any) -> Decision:
        return self._decision("reclassify", tag=tag, **given)

    def disarm(self, tag: str, reason: str, **given: Any) -> Decision:
        return self._decision("disarm", tag=tag, reason=reason, **given)

    def stop(self, tag: str, reason: str, **given: Any) -> Decision:
        return self._decision("stop", tag=tag, reason=reason, **given)

    def snooze(self, tag: str, seconds: float, **given: Any) -> Decision:
        return self._decision("snooze", tag=tag, seconds=seconds, **given)

    def retry_request(self, tag: str, **given: Any) -> ArmRequest:
        return ArmRequest(**self.connection.ask("retry_request", tag=tag, **given))

    def give_up(self, job_id: int, flag: str, announce: Callable[[], object], *, force: bool = False) -> bool:
        announce()
        return self.connection.ask("give_up", job_id=job_id, flag=flag, force=force)

    def observe(self, job_id: int, found: Sequence[Observation]) -> Job:
        return Job.from_stored(self.connection.ask("observe", job_id=job_id, found=sent(found)))

    def exited(
        self,
        job_id: int,
        status: int | None,
        last_words: Sequence[Observation] = (),
        *,
        interrupted: bool = False,
        reading_seconds: float | None = None,
        items: Sequence[Item] = (),
    ) -> Job:
        facts = {"status": status, "found": sent(last_words), "interrupted": interrupted, "items": sent(items)}
        return Job.from_stored(self.connection.ask("exited", job_id=job_id, **facts))

    def _decision(self, verb: str, **arguments: Any) -> Decision:
        job, reply = self.connection.ask(verb, **arguments)
        return Decision(job=Job.from_stored(job), reply=reply)
