"""One job's sources, and the state of the look at it that is under way."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import takewhile
from typing import Any

from ..base.error_log import log_error
from ..base.files import stat_or_none
from ..clock import Moment
from ..config.home import Home
from ..diagnosis.wait_source import Waiting
from ..model import Diagnosis, Job, Look, Observation
from ..processes.job_processes import JobProcesses
from ..processes.tree import Tree
from ..sources.base import Found, Sampling, Source
from ..sources.delegated import Delegated
from ..sources.judging import Judging
from ..sources.registry import ignored_paths, named_sources, process_sources
from ..sources.text.tail import Tail
from ..system import identity
from ..system.exit_status import ExitStatus
from ..system.interface import System
from ..system.values import Blind
from ..text.safe import safe

PATIENCE_SECONDS = 2.0
MOST_UNRECORDED = 20_000
_safe_again = lru_cache(maxsize=1024)(safe)  # for what is much the same at each look


def sampling_interval(job: Job) -> float:
    return min(2.0, max(0.05, job.window_seconds / 8))


def may_be_last_look(job: Job, now: Moment) -> bool:
    """For whoever samples a job that another lets expire."""
    return 0.75 < job.silent_seconds(now) / job.window_seconds <= 1


class _Assembly(Source):
    """Stands for a job's sources until they are built, so that building them may hang or fail as sampling may."""

    name = "sources"

    def __init__(self, build: Callable[[Sampling], None]) -> None:
        self._build = build

    def sample(self, sampling: Sampling) -> Iterable[Observation]:
        self._build(sampling)
        return ()


class JobWatch:
    """`unlike` is the parts in which the job's place differs from that of this process; see `place.differences`.

    `patience` is how long a sample may wait for a container's engine.
    """

    def __init__(
        self,
        job: Job,
        home: Home,
        system: System,
        baselines: Mapping[str, Any],
        unlike: Collection[str] = (),
        patience: float = 0.0,
    ) -> None:
        self.job = self._first = job  # `job` is kept up to date
        self._home, self._system, self._unlike = home, system, unlike
        self._patience = patience
        self.tree: Tree | None = None
        self.sources: list[Source] = [_Assembly(self._build)]
        self._waiting: Waiting | None = None
        self._baselines = dict(baselines)
        self._untried: set[Source] = set()  # restored from a baseline, and not sampled since
        self._rebuild = self._closed = False
        self.sampling: Sampling | None = None
        self.began = 0.0
        self.unrecorded: deque[Observation] = deque(maxlen=MOST_UNRECORDED)
        self._lock = threading.Lock()
        self._to_sample: deque[Source] = deque()
        self._busy: dict[Source, Sampling] = {}
        self._failed: dict[Source, str] = {}
        self._judging = Judging()
        self._tails: list[Tail] = []  # which `skip` asks
        # `run` and a shell give the status themselves, and a block that is not left has failed whatever it is.
        is_unheard = job.pid and not (job.runner_pid or job.line or job.api == "watch") and JobProcesses(job).alive()
        self.exit_status = ExitStatus(job.pid or 0, job.pid_started) if is_unheard else None

    def is_of(self, job: Job) -> bool:
        """Whether it has the job's process still: a command line may leave its shell, and 0.1.0 names a PID late."""
        return (self._first.pid, self._first.line) == (job.pid, job.line)

    def begin(self, now: Moment, final: bool) -> None:
        if self._rebuild and not self._busy:
            self.baselines()
            _close(self.sources)
            self.sources = [_Assembly(self._build)]
            self._rebuild = False
            self._failed.clear()
        self.sampling, self.began = Sampling(self.job, now, final, self._step(now)), time.monotonic()
        self._to_sample = deque([one for one in self.sources if one not in self._busy] if self._busy else self.sources)

    def sample(self) -> None:
        """Runs on a sampler thread. A second thread may take over the rest while one source hangs."""
        sampling, queue, busy = self.sampling, self._to_sample, self._busy
        while sampling:
            with self._lock:
                if not queue:
                    return
                busy[source := queue.popleft()] = sampling
            try:
                if found := source.sample(sampling):
                    self._take(found, sampling)
                if self._failed:
                    self._failed.pop(source, None)
                if self._untried:
                    self._untried.discard(source)
            except Exception as error:
                self._note_failure(source, error)
            finally:
                busy.pop(source, None)

    def sample_now(self, now: Moment, *, final: bool = False, seconds: float = PATIENCE_SECONDS) -> None:
        """One look, on a thread that is waited for that long, since a file may be on a dead mount."""
        self.begin(now, final)
        (sampler := threading.Thread(target=self.sample, daemon=True)).start()
        sampler.join(seconds)

    def plan_skipping(self) -> float:
        """Call it after a look that had no news. Returns until when `skip` may stand in for further ones."""
        job, sampling = self.job, self.sampling
        if not sampling or self._busy or self._failed:
            return 0.0
        if (job.pid or job.runner_pid) and not self.tree:  # nothing would show its end
            return 0.0
        terms = [*takewhile(bool, (source.skipping(sampling) for source in self.sources))]
        if len(terms) < len(self.sources):
            return 0.0
        # A file on another mount than the home's may hang, so it is only ever asked on a sampler thread.
        self._tails = [one.tail for one in terms if one and one.tail]
        outside = {tail.device for tail in self._tails if not tail.path.startswith(self._home.spools)}
        if outside and not ((home := stat_or_none(self._home.path)) and outside == {home.st_dev}):
            return 0.0
        return min(one.until for one in terms if one)

    def skip(self, mono: float) -> bool:
        """A look that reads only CPU clocks and files' sizes. False if one has moved, so that a whole look is due."""
        for tail in self._tails:
            if not tail.is_unchanged():
                return False
        if self.tree and not self.tree.skip(mono):
            return False
        self._judging.sampled_at = mono
        return True

    def owes_a_look(self) -> bool:
        """Whether its sources are about to be built anew, so that this look must not be its last."""
        return self._rebuild and not self._busy

    def is_held_up(self) -> bool:
        """Whether sources wait behind one that is being sampled."""
        return bool(self._to_sample and self._busy)

    def is_done(self) -> bool:
        """Whether every source has answered, or has had its time."""
        with self._lock:
            waiting = bool(self._busy) and self.sampling in list(self._busy.values())
            return not self._to_sample and (not waiting or time.monotonic() - self.began >= PATIENCE_SECONDS)

    def mark(self) -> tuple[object, ...]:
        """Changes whenever `look` might, and costs much less."""
        tree = self.tree and (self.tree.changes, bool(self.tree.moved))
        diagnosis = self._waiting and self._waiting.diagnosis
        return tree, diagnosis, len(self._busy), len(self._failed), [source.blind for source in self.sources]

    def look(self) -> Look:
        blind = self._out_of_sight()
        for source in self.sources:
            hanging = f"it did not answer within {PATIENCE_SECONDS:g} s" if source in self._busy else None
            if reason := hanging or self._failed.get(source) or source.blind:
                blind[source.name] = safe(reason)
        if self.job.unread_output:
            blind["output"] = self.job.unread_output
        if self.job.pid and self.job.namespace != identity.namespace():
            blind["process"] = "it is in another PID namespace"
        return Look(
            diagnosis=self._diagnosis(),
            blind=[list(pair) for pair in blind.items()],
            processes=self.tree.rows(_safe_again) if self.tree else [],
            process_count=len(self.tree.members) if self.tree else 0,
            **(self.tree.usage() if self.tree else {}),
        )

    def with_stacks(self, look: Look, seconds: float) -> Look:
        """Waits that long for them."""
        if not (self._waiting and look.diagnosis):
            return look
        return look.replace(diagnosis=_masked(self._waiting.completed(look.diagnosis, seconds)))

    def baselines(self) -> dict[str, Any]:
        for source in self.sources:
            if source in self._busy or source in self._untried:
                continue
            try:
                if (baseline := source.baseline()) is not None:
                    self._baselines[source.key] = baseline
            except Exception as error:
                log_error(error, f"{self.job.tag}: the baseline of {source.key}")
        return dict(self._baselines)

    def close(self) -> None:
        self._closed = True
        if self.exit_status:
            self.exit_status.close()
        _close(self.sources)

    def _step(self, now: Moment) -> float:
        last = self._judging.sampled_at
        return max(0.0, now.mono - (self.job.reset_mono if last is None else last))

    def _take(self, found: Iterable[Found], sampling: Sampling) -> None:
        for one in found:
            if isinstance(one, Observation):
                sampling.found.append(one)
                self.unrecorded.append(one)
            else:
                self._judging.waiting.append(one)
        if sampling.is_judged and self._judging.waiting:
            self._take(self._judging.sample(sampling), sampling)

    def _build(self, sampling: Sampling) -> None:
        while True:
            tree, waiting, judging = JobProcesses(self.job).tree(self._system), None, Judging()
            sources = named_sources(self.job, self._home, self._system, tree)
            ignored = ignored_paths(self.job, self._home)
            own = tree and process_sources(tree, ignored)
            sources = [own[0], *sources, *own[1:]] if own else sources
            if tree or self.job.container or self.job.cgroup:
                delegated = Delegated(self.job, self._system, tree, ignored, self._patience)
                waiting = Waiting(own, delegated, judging.judge.output, ignored)
                sources += [delegated, judging, waiting]
            else:
                sources.append(judging)
            # Built anew after a baseline that was dropped, since a part of it may have been taken up.
            dropped = [source for source in sources if not self._restore(source)]
            if not dropped:
                break
            _close(sources)
        with self._lock:
            self._untried = {source for source in sources if self._baselines.get(source.key) is not None}
            self.tree, self._waiting, self._judging, self.sources = tree, waiting, judging, sources
            sampling.step = self._step(sampling.now)
            if time.monotonic() - self.began < PATIENCE_SECONDS and sampling is self.sampling and not self._closed:
                self._to_sample.extend(sources)

    def _restore(self, source: Source) -> bool:
        try:
            if (baseline := self._baselines.get(source.key)) is not None:
                source.restore(baseline)
        except Exception as error:
            log_error(error, f"{self.job.tag}: the baseline of {source.key} is dropped")
            del self._baselines[source.key]
            return False
        return True

    def _out_of_sight(self) -> dict[str, str]:
        """What is sampled from another place than the job's, and so may not be what the job itself sees."""
        job, blind = self.job, {}
        if "files" in self._unlike:
            named = {"output": job.outputs, "logs": job.logs, "paths": job.watch, "items": job.expect}
            reason = "it was armed among other mounts, where no watcher runs; the files here may not be its own"
            blind = {name: reason for name, paths in (named | {"open files": self.tree}).items() if paths}
        if "network" in self._unlike and self.tree:
            blind["network"] = "it is in another network namespace, where no watcher runs"
        return blind

    def _diagnosis(self) -> Diagnosis | None:
        if self._waiting and (self._waiting.diagnosis or self.tree):
            return self._waiting.diagnosis and _masked(self._waiting.diagnosis)
        if self.job.pid:
            return Diagnosis(cause="unknown", summary="Its process cannot be seen from here.", pid=self.job.pid)
        if self.job.runner_pid:
            return None
        answer = "retry the missing items" if self.job.job_class == "image" else "send a heartbeat"
        step = f"Look at the work itself, then {answer} or disarm it."
        return Diagnosis(cause="unknown", summary="No process is attached, so its wait cannot be seen.", next_step=step)

    def _note_failure(self, source: Source, error: Exception) -> None:
        if isinstance(error, OSError):
            reason = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        elif isinstance(error, Blind):
            reason = str(error)
        else:
            reason = f"an error in Headway ({type(error).__name__}); see watcher.log"
            if self._failed.get(source) != reason:
                log_error(error, f"{self.job.tag}: sampling {source.key}")
            # A baseline of another shape may restore, and fail only when it is used.
            if source in self._untried and self._baselines.pop(source.key, None) is not None:
                self._rebuild = True
        self._failed[source] = reason


def _masked(diagnosis: Diagnosis) -> Diagnosis:
    return diagnosis.replace(
        summary=_safe_again(diagnosis.summary), next_step=diagnosis.next_step and _safe_again(diagnosis.next_step)
    )


def _close(sources: Iterable[Source]) -> None:
    for source in sources:
        with suppress(Exception):
            source.close()
