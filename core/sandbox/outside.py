"""Answers one process in a sandbox. Who it is comes from the kernel, and nothing that it says is trusted.

It may arm only processes of its own sandbox, answer only for jobs that its own client's sandboxes have armed, and
speak for a job's output and end only as its runner. No path that it names is opened here.
"""

from __future__ import annotations

import json
from base64 import b64decode
from contextlib import suppress
from typing import Any, BinaryIO

from ..base.error_log import log_error
from ..engine import intake
from ..engine.engine import SEARCH_SECONDS, Engine
from ..errors import HeadwayError, Refusal, StoreError, UsageError
from ..model import Amount, ArmRequest, Item, Job, Observation, Sandboxed
from ..policy.decision import Decision
from ..sources.text.kept_output import keep_log
from ..store.spool import Spool
from ..system import identity, sandbox
from ..system.current import this_system
from ..system.values import Blind
from ..system.whereabouts import whereabouts
from ..text.safe import LONGEST_TEXT, safe
from .calls import LONGEST_LINE, error_answer
from .requests import ANSWERS, OF_RUNNERS, VERBS, check, check_patterns

MOST_JOBS = 200


class Answerer:
    def __init__(self, engine: Engine, pid: int) -> None:
        self._engine, self._pid, self._started = engine, pid, identity.start_time(pid)
        self._owner = sandbox.owner_of(pid)
        self._spools: dict[tuple[int, str], Spool] = {}

    def serve(self, requests: BinaryIO, answers: BinaryIO) -> None:
        """Until the caller has gone."""
        try:
            answer = b""
            while True:
                answers.write(answer + b"\n")
                answers.flush()
                if not (line := requests.readline(LONGEST_LINE)).endswith(b"\n"):
                    return
                answer = json.dumps(self._answer(line)).encode()
        finally:
            for spool in self._spools.values():
                spool.close()

    def _answer(self, line: bytes) -> dict[str, Any]:
        try:
            verb, arguments = json.loads(line)
            check(arguments, VERBS[verb], verb)
        except UsageError as error:
            return error_answer(error)
        except (ValueError, TypeError, KeyError, RecursionError):
            return error_answer(
                UsageError("the watcher does not know that request; are there two releases of Headway?")
            )
        try:
            return {"value": self._do(verb, arguments)}
        except HeadwayError as error:
            return error_answer(error)
        except Exception as error:
            log_error(error, f"a sandbox's {verb}")
            return error_answer(
                HeadwayError(f"the watcher could not do that ({type(error).__name__}); see watcher.log")
            )

    def _do(self, verb: str, arguments: dict[str, Any]) -> Any:
        if verb in ANSWERS:
            self._check_owner(self._engine.job(arguments["tag"]), verb.removesuffix("_request"), arguments)
            value = getattr(self._engine, verb)(**arguments)
        elif verb in OF_RUNNERS:
            job = self._engine.store.jobs.by_id(arguments.pop("job_id"))
            if not (job and job.sandbox and (job.runner_pid, job.runner_started) == (self._pid, self._started)):
                raise HeadwayError("only a job's own `headway run` can send that")
            value = getattr(self, f"_{verb}")(job, **arguments)
        else:
            value = self._arm(**arguments)
        if isinstance(value, Decision):
            return vars(value.job), value.reply
        return vars(value) if isinstance(value, Job | ArmRequest) else value

    def _check_owner(self, job: Job, action: str, arguments: dict[str, Any]) -> None:
        """A job with no process outlives its client, and is then any sandbox's."""
        owner = job.sandbox["owner"] if job.sandbox and job.boot == identity.boot_id() else None
        if owner == self._owner or (job.sandbox and not job.pid and not (owner and identity.is_running(*owner))):
            return
        refusal = Refusal(
            None, f"{job.tag} was not armed from this sandbox, so it takes no answer from here; tell your user"
        )
        if not arguments.get("rehearse"):
            self._engine.audit_refusal(action, job.tag, refusal, None)
        raise refusal

    def _arm(self, terms: dict[str, Any], texts: list[str], action: str) -> Decision:
        request = ArmRequest(**terms)
        check_patterns(request.fail_on)
        if request.retry_of and (earlier := self._engine.store.jobs.by_id(request.retry_of)):
            self._check_owner(earlier, "retry", {})
        if request.command and request.pid is None:
            raise UsageError("a command needs its process")
        owned = sum(bool(job.sandbox) and job.sandbox["owner"] == self._owner for job in self._engine.store.jobs.live())
        if owned >= MOST_JOBS:
            raise StoreError(f"one client's sandboxes can have at most {MOST_JOBS} live jobs")
        request = request.replace(
            pid=None if request.pid is None else self._as_known_here(request.pid),
            sandboxed=Sandboxed(runner=self._pid, owner=self._owner, texts=intake.paths(texts, "--log")),
            whereabouts={name: value for name, value in whereabouts(self._pid).items() if name == "cwd"},
        )
        return self._engine.arm(request, action=action)

    def _as_known_here(self, inner_pid: int) -> int:
        """Without a PID namespace to bound the sandbox, only the caller's children are known to be in it."""
        system = this_system()
        system.new_pass()
        stat = system.stat(self._pid)
        children = system.children(self._pid, stat.threads) if stat else []
        for pids, is_inside in ((children, sandbox.are_neighbours), (system.pids(), sandbox.shares_own_pids)):
            for pid in pids:
                with suppress(Blind):
                    if is_inside(pid, self._pid) and system.inner_pid(pid) == inner_pid:
                        return pid
        raise HeadwayError(f"no process in this sandbox has PID {inner_pid}")

    def _write(self, job: Job, stream: str, data: str) -> str | None:
        if not job.live:
            return None
        path = self._engine.home.spool(job.spool_name, stream)
        spool = self._spools.setdefault((job.id, stream), Spool(path, whole=bool(job.fail_on)))
        spool.write(b64decode(data))
        return spool.error

    def _observe(self, job: Job, found: list[dict[str, Any]]) -> Job | None:
        return self._engine.observe(job.id, [*map(_observation, found)])

    def _give_up(self, job: Job, flag: str, force: bool) -> bool:
        return self._engine.give_up(job.id, safe(flag[:100]), lambda: None, force=force)

    def _exited(
        self, job: Job, status: int | None, found: list[Any], interrupted: bool, items: list[Any]
    ) -> Job | None:
        words, written = [*map(_observation, found)], [Item(**item) for item in items]
        return self._engine.exited(
            job.id, status, words, interrupted=interrupted, reading_seconds=SEARCH_SECONDS, items=written
        )

    def _keep_log(self, job: Job) -> None:
        if not job.live:
            keep_log(self._engine.home, job)


def _observation(fields: dict[str, Any]) -> Observation:
    seen = Observation(**fields).replace(amount=Amount(**fields["amount"]) if "amount" in fields else None)
    return seen.replace(text=safe(seen.text[:LONGEST_TEXT]), reason=seen.reason and safe(seen.reason[:LONGEST_TEXT]))
