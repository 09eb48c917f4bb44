"""The interface of a source of evidence."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from ..clock import Moment
from ..model import Job, Observation, Verdict
from ..system.values import Blind


class Sampling:
    """One look at one job. Its sources run in order, and each may use what those before it found."""

    __slots__ = ("final", "found", "job", "noise_at", "now", "prompt", "text_bytes")

    def __init__(self, job: Job, now: Moment, final: bool, noise_at: dict[str, float]) -> None:
        self.job, self.now = job, now
        self.final = final  # the job expires unless this look finds something, so no effort is spared
        self.noise_at = noise_at  # when each source last saw noise
        self.found: list[Observation] = []
        self.text_bytes = 0  # of output and logs, which account for that much of its writing
        self.prompt: str | None = None  # an unfinished line on which the output has come to rest

    def add(self, observation: Observation) -> None:
        self.found.append(observation)
        if observation.verdict == "noise":
            self.noise_at[observation.source] = self.now.mono

    @property
    def advancing(self) -> bool:
        return bool(self.found) and any(seen.verdict in ("progress", "weak") for seen in self.found)

    def noisy(self, *sources: str) -> bool:
        """Whether one of these sources has lately seen noise, which then explains some activity."""
        moments = [self.job.reported_mono if name == "reports" else self.noise_at.get(name) for name in sources]
        lately = max(1.0, min(self.job.timeout_seconds / 2, 10.0))
        return any(moment is not None and self.now.mono - moment <= lately for moment in moments)


class Source:
    """Sampled off the watcher's main thread, one call at a time, so it may block. It only ever reads."""

    name: str  # as shown in evidence and in the list of blind sources
    blind: str | None = None  # why a part of it cannot be read; `sample` raises Blind or OSError if none of it can

    @property
    def key(self) -> str:
        """Under which its baseline is stored; unique within a job."""
        return type(self).__name__

    def sample(self, sampling: Sampling) -> Iterable[Observation]:
        raise NotImplementedError

    def _seen(self, verdict: Verdict, text: str, reason: str | None = None) -> Observation:
        return Observation(source=self.name, verdict=verdict, text=text, reason=reason)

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
) -> tuple[list[Observation], list[tuple[str, str]]]:
    """Sample each in turn. Returns what they found, and the (source, reason) of what could not be read."""
    blind = []
    for source in sources:
        try:
            for seen in source.sample(sampling):
                sampling.add(seen)
            reason = source.blind
        except passed_over as error:
            reason = str(error) or type(error).__name__
        if reason:
            blind.append((source.name, reason))
    return sampling.found, blind
