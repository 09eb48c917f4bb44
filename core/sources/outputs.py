"""Limits on what a source may make of a command's output: data is never quoted, and others' lines do not count."""

from __future__ import annotations

from collections import deque

from .base import Source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from ..model import Observation
    from .base import Sampling
    from .tree import Tree

UNQUOTED = {
    "progress": "new data on its standard output",
    "failure": "a line of the data on its standard output matches --fail-on",
}


class _Filter(Source):
    def __init__(self, source: Source) -> None:
        self._source, self.name = source, source.name

    @property
    def key(self) -> str:
        return self._source.key

    def baseline(self) -> Any:
        return self._source.baseline()

    def restore(self, baseline: Any) -> None:
        self._source.restore(baseline)

    def _sample(self, sampling: Sampling) -> list[Observation]:
        try:
            return list(self._source.sample(sampling))
        finally:
            self.blind = self._source.blind


class Unquoted(_Filter):
    """Gives the verdicts on a stream without its words."""

    def sample(self, sampling: Sampling) -> Iterable[Observation]:
        prompt, found = sampling.prompt, self._sample(sampling)
        sampling.prompt = prompt
        return [seen.replace(text=UNQUOTED.get(seen.verdict, "more data on its standard output")) for seen in found]


class SharedFile(_Filter):
    """A file that others may write to as well. What it gains counts only as far as the job's processes have written.

    The kernel counts a process's writes, but not where they went. `tree` is sampled before this source.
    """

    def __init__(self, source: Source, tree: Tree) -> None:
        super().__init__(source)
        self._tree = tree
        self._written: dict[int, int] = {}
        # The file is read before the counters, so a write may show in them one sample earlier.
        self._lately: deque[float] = deque(maxlen=2)

    def sample(self, sampling: Sampling) -> Iterable[Observation]:
        text_bytes, found = sampling.text_bytes, self._sample(sampling)
        self._lately.append(self._newly_written(thorough=bool(found)))
        own = sum(self._lately)
        if not own:
            return ()
        if sampling.text_bytes - text_bytes <= own:
            return found
        doubt = {"verdict": "weak", "reason": "others write to that file too", "amount": None}
        return [seen.replace(**doubt) if seen.verdict == "progress" else seen for seen in found]

    def _newly_written(self, *, thorough: bool) -> float:
        from ..system.facts import Blind

        tree, before = self._tree, self._written
        # What a process wrote before the first sample, or just before it left the job's counters, is not known.
        unknown = not tree.interval or tree.has_lost_root() or tree.adopter_reaped
        # The tree was sampled before the file was read, and may have written or forked in between.
        members = tree.living() if thorough else tree.moved
        if thorough and not unknown:
            children = (pid for one in members for pid in tree.system.children(one.pid, one.stat.threads))
            unknown = any(pid not in tree.members for pid in children)
        try:
            moved = {member.pid: tree.system.io(member.pid).written for member in members}
        except Blind:
            return float("inf")
        unknown = unknown or any(count < before.get(pid, 0) for pid, count in moved.items())  # it has just left
        self._written = {pid: count for pid, count in before.items() if pid in tree.members} | moved
        return float("inf") if unknown else max(0, sum(self._written.values()) - sum(before.values()))
