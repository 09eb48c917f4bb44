"""Judges all that was measured of one job together, so that what is shown to be noise can explain the rest."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ..base.lru import remember
from ..model import Observation
from ..policy.progress import OWN_WORD
from ..text.units import plural, size
from . import measurements as m
from .attempts import Attempts
from .effort import Effort
from .files import Files
from .output import Output
from .ranking import best_of
from .traffic import Traffic

# What has content comes first, since it explains what has only a size.
_ORDER = (m.Printed, m.Started, m.Gone, m.Closed, m.FileChange, m.Offset, m.Transfer)


class Judge:
    def __init__(self) -> None:
        self._attempts = attempts = Attempts()
        self._files, self._traffic, self._effort = Files(attempts), Traffic(attempts), Effort(attempts)
        self.output = Output(attempts)
        self._last_at: dict[str, float] = {}
        self._writes = False  # in this sample, and to no file or stream that is known
        self._others: dict[int, Judge] = {}  # of its container, and of the process that it waits for

    def baseline(self) -> Any:
        return {"marks": self._files.baseline(), "flows": self._traffic.baseline()}

    def restore(self, baseline: Any) -> None:
        self._files.restore(baseline["marks"])
        self._traffic.restore(baseline["flows"])

    def judge(self, measured: Sequence[m.Measurement], when: m.When) -> list[Observation]:
        """At most one record for each source. Beside progress, only the job's own words are worth one."""
        self._attempts.begin(when)
        for one in measured:
            if isinstance(one, m.CpuUse):
                self._attempts.note_cpu(one)
        self._writes, changed = False, set()
        measured = self._claim_nearby(measured, when)
        by_source: dict[str, list[Observation]] = defaultdict(list)
        for one in sorted(measured, key=_turn):
            seen = self._judge(one, when)
            # For a file that grows, what was added says more than that an offset followed.
            if seen is None or (isinstance(one, m.Offset) and one.name in changed):
                continue
            if isinstance(one, m.FileChange) and seen.verdict != "weak":
                changed.add(one.name)
            if seen.verdict == "noise" and seen.source != "process":
                self._attempts.note_noise()
            by_source[seen.source].append(seen)
        found = [best for group in by_source.values() if (best := best_of(group))]
        if any(seen.verdict == "progress" for seen in found):
            return [seen for seen in found if seen.verdict == "progress" or seen.source in OWN_WORD]
        return found

    def _judge(self, one: Any, when: m.When) -> Observation | None:
        match one:
            case m.Printed():
                return self.output.judge(one, when)
            case m.FileChange(is_own=True):
                return self._files.change(one, when, has_counted=self.output.has_counted)
            case m.FileChange():
                return self._found_nearby(one, when)
            case m.Gone():
                return self._files.gone(one)
            case m.Offset():
                return self._files.offset(one)
            case m.Scan():
                return self._files.scan(one)
            case m.Entries():
                return self._files.entries(one)
            case m.Transfer():
                return self._traffic.transfer(one, has_counted=self.output.has_counted)
            case m.Closed():
                return self._traffic.close(one)
            case m.BriefConnection():
                return self._traffic.brief(one)
            case m.Started():
                return self._effort.start(one, when)
            case m.CpuUse():
                return self._effort.cpu(one, when)
            case m.GpuUse():
                return self._effort.gpu(one)
            case m.Ran() if self._is_second("ran", when):
                return Observation(source="process", verdict="weak", text="it keeps running")
            case m.Written():
                return self._disk(one, when)
            case m.Removed() if self._is_second("removed", when):
                text = f"{plural(one.count, 'entry', 'entries')} removed from {os.path.basename(one.folder)}"
                return self._doubt(text, "others may remove them too", self._attempts.retries)
            case m.Relabelled() if self._is_second("relabelled", when):
                text = f"{plural(one.count, 'file')} in {os.path.basename(one.folder)} got a new mode, owner or name"
                return self._doubt(text, "others may change them too", self._attempts.retries)
            case m.Passed() if not self._attempts.explains_bytes(one.size):
                is_attempt = self._attempts.retries and self._attempts.repeats
                return self._doubt(f"{one.words} {size(one.size)}", "Headway cannot read it", is_attempt)
            case m.Paced() if one.by_reader or not self._is_relayed(one):
                reason = "the reader sets the pace" if one.by_reader else "the kernel does not count its bytes"
                return Observation(source="process", verdict="weak", text=one.words, reason=reason)
            case m.Elsewhere():
                return self._elsewhere(one, when)
        return None

    def _is_relayed(self, flow: m.Paced) -> bool:
        return self._attempts.explains_bytes(flow.size) if flow.size else self._attempts.repeats

    def _disk(self, io: m.Written, when: m.When) -> Observation | None:
        is_explained = self._attempts.explains_bytes(io.size, copies=1)
        self._writes = io.size > 0 and (io.writes_files or not is_explained)
        for verb, count in (("wrote", 0 if is_explained else io.to_disk), ("read", io.from_disk)):
            if count and self._is_second(verb, when):
                return self._doubt(f"{verb} {size(count)} on disk", "the files were not seen", self._attempts.retries)
        return None

    def _claim_nearby(self, measured: Sequence[m.Measurement], when: m.When) -> Sequence[m.Measurement]:
        """Files in the working folder are the job's own if it has them open, or grow by what it writes."""
        files = [one for one in measured if isinstance(one, m.FileChange)]
        if all(one.is_own for one in files):
            return measured
        by_name = {one.name: one for one in sorted(files, key=lambda one: one.is_own)}
        grown = sum(one.size - (one.before or 0) * one.same_start for one in by_name.values())
        written = sum(one.size for one in measured if isinstance(one, m.Written))
        rest = written - grown - sum(one.size for one in measured if isinstance(one, m.Printed))
        # A script also passes a few names through pipes.
        is_own = grown > 0 and 0 <= rest <= grown // 16 and self._is_second("claimed", when)
        others = [one for one in measured if not isinstance(one, m.FileChange)]
        return [*others, *(one.replace(is_own=True) if is_own else one for one in by_name.values())]

    def _found_nearby(self, file: m.FileChange, when: m.When) -> Observation | None:
        """Others may write in the working folder too, so a change counts only while the job writes, and as weak."""
        if not (self._writes and (seen := self._files.change(file, when, has_counted=False))):
            return None
        if seen.verdict != "noise" and not self._is_second("nearby", when):
            return None
        seen = seen.replace(text=f"{os.path.basename(file.name)} changed while the job wrote", amount=None)
        doubt = "it is in the working folder, where others may write too"
        return seen if seen.verdict == "noise" else seen.replace(verdict="weak", reason=doubt)

    def _elsewhere(self, other: m.Elsewhere, when: m.When) -> Observation | None:
        remember(self._others, other.pid, judge := self._others.get(other.pid) or Judge(), 2)
        found = judge.judge(other.measured, when)
        if other.is_own:
            best = best_of(found)
            return best and best.replace(source="elsewhere", text=f"in {other.words}: {best.text}")
        found = [seen for seen in found if seen.verdict != "noise"]
        # A server that only answers the job's polls makes weak evidence of its own.
        own = [seen for seen in found if (seen.verdict == "progress" and seen.source != "network") or seen.computing]
        if not (best := best_of(work := own if self._attempts.repeats else found)):
            return None
        text, computing = (
            f"{other.words}{',' * (',' in other.words)} is at work: {best.text}",
            any(seen.computing for seen in work),
        )
        return Observation(
            source="process", verdict="weak", text=text, reason="the job waits for it", computing=computing
        )

    def _is_second(self, what: str, when: m.When) -> bool:
        """Once may be a library being loaded or a lock being let go; twice within a threshold is work."""
        last, self._last_at[what] = self._last_at.get(what), when.mono
        return last is not None and 0 < when.mono - last < when.threshold

    def _doubt(self, text: str, reason: str, is_attempt: bool) -> Observation:
        seen = Observation(source="open files", verdict="weak", text=text, reason=reason)
        return seen.replace(verdict="noise", reason="the same attempt again") if is_attempt else seen


def _turn(one: m.Measurement) -> int:
    if isinstance(one, m.FileChange) and not one.is_own:
        return len(_ORDER) + 1
    if isinstance(one, m.Passed | m.CpuUse):
        return len(_ORDER) + 2
    if isinstance(one, m.GpuUse):
        return len(_ORDER) + 3
    return _ORDER.index(type(one)) if type(one) in _ORDER else len(_ORDER)
