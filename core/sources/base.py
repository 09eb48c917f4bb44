"""The interface of a source of evidence."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from ..clock import Moment
from ..judge.measurements import Measurement
from ..model import Job, Observation
from ..system.values import Blind

if TYPE_CHECKING:
    from .text.tail import Tail

Found = Measurement | Observation  # the second only where the policy or a protocol gives the verdict
IDLE_SHARE = 1 / 8  # of its threshold, after which a silent job is worth costly measurements


class Sampling:
    """One look at one job. `step` is the time since the last."""

    __slots__ = ("final", "found", "is_judged", "job", "now", "step", "text_bytes")

    def __init__(self, job: Job, now: Moment, final: bool, step: float) -> None:
        self.job, self.now, self.step = job, now, step
        self.final = final  # the job expires unless this look finds something, so no effort is spared
        self.found: list[Observation] = []
        self.is_judged = False
        self.text_bytes = 0  # of output and logs, which account for that much of its writing

    @property
    def idle_from(self) -> float:
        return self.job.reset_mono + IDLE_SHARE * self.job.window_seconds

    @property
    def is_idle(self) -> bool:
        return self.now.mono > self.idle_from

    @property
    def lacks_progress(self) -> bool:
        """As `is_idle`, but whatever weak evidence has come."""
        return self.now.mono - self.job.strong_mono > IDLE_SHARE * self.job.window_seconds


class Skipping(NamedTuple):
    """On what terms a source need not be sampled."""

    until: float = float("inf")
    tail: Tail | None = None  # a file that must stay as it is


class Source:
    """Sampled off the watcher's main thread, one call at a time, so it may block. It only ever reads."""

    name: str  # as shown in evidence and in the list of blind sources
    blind: str | None = None  # why a part of it cannot be read; `sample` raises Blind or OSError if none of it can

    @property
    def key(self) -> str:
        """Under which its baseline is stored; unique within a job."""
        return type(self).__name__

    def sample(self, sampling: Sampling) -> Iterable[Found]:
        raise NotImplementedError

    def skipping(self, sampling: Sampling) -> Skipping | None:
        """Asked after a look that found nothing. None if it has to be sampled even while no process of the job runs."""
        return None

    def baseline(self) -> Any:
        """JSON from which `restore`, in another process, goes on without missing or repeating anything."""
        return None

    def restore(self, baseline: Any) -> None:
        """Called before the first sample, if a baseline was stored."""

    def close(self) -> None:
        """Called when the job is no longer watched."""


def restored(sources: list[Source], baselines: Mapping[str, Any]) -> list[Source]:
    """Give each source its baseline. One whose baseline is of another release starts afresh."""
    for source in sources:
        with suppress(TypeError, ValueError, LookupError):
            if baseline := baselines.get(source.key):
                source.restore(baseline)
    return sources


def sample_all(
    sources: Iterable[Source], sampling: Sampling, passed_over: tuple[type[Exception], ...] = (Blind, OSError)
) -> tuple[list[Found], list[tuple[str, str]]]:
    """Sample each in turn. Returns what they found, and the (source, reason) of what could not be read."""
    found, blind = [], []
    for source in sources:
        try:
            found += source.sample(sampling)
            reason = source.blind
        except passed_over as error:
            reason = str(error) or type(error).__name__
        if reason:
            blind.append((source.name, reason))
    return found, blind
