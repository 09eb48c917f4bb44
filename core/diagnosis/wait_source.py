"""Keeps a job's diagnosis up to date, and measures what holds it up. It is the last of a job's sources."""

from __future__ import annotations

from collections.abc import Iterable

from ..judge.measurements import Measurement
from ..judge.output import Output
from ..judge.ranking import best_of
from ..model import Diagnosis, Job, Observation
from ..processes.tree import Tree
from ..sources.base import Sampling, Skipping, Source
from ..sources.delegated import Delegated
from ..sources.files.ignored import Ignored
from ..sources.registry import ProcessSources
from ..text.safe import safe
from .explainer import Explainer
from .findings import Rank, WaitFinding, finding_about
from .hints import with_hints
from .scripts import place_in_script
from .stack_taker import StackTaker
from .stacks import Dumps, with_stacks, without_housekeeping

REFRESH_SECONDS = 5.0
# A job that has just shown life is still "working" for this long, whatever it is blocked in at the instant.
SETTLING_SECONDS = 1.0
HUNG_COLLECTIVE = "Compare the stacks of all ranks: one that has not reached the collective holds up the rest."


class Waiting(Source):
    name = "process"

    def __init__(self, own: ProcessSources | None, delegated: Delegated, output: Output, ignored: Ignored) -> None:
        self._own = own and Explainer(own.refresher.tree, own, output, ignored)
        self._delegated, self._output, self._ignored = delegated, output, ignored
        self._inner: Explainer | None = None  # of its container
        self._explainer = self._own  # whichever the diagnosis is of
        self._stacks = StackTaker()
        self._finding: WaitFinding | None = None  # None while it works
        self._told: WaitFinding | None = None  # the same, with all that is added to it
        self._explained: tuple[object, float] = (None, 0.0)  # what the finding was made from, and when
        self._endless_since: float | None = None
        self._published: object = None
        self.diagnosis: Diagnosis | None = None

    def sample(self, sampling: Sampling) -> Iterable[Measurement]:
        self._follow_delegated()
        job, mono, seen = sampling.job, sampling.now.mono, None
        weak_for = mono - job.strong_mono
        work = best_of(one for one in sampling.found if _shows_work(one, job)) if sampling.found else None
        # Output that has long been only weak, such as a spinner's changing words, says nothing against a real wait.
        is_idle_talk = work and (work.verdict, work.source) == ("weak", "output") and weak_for > job.window_seconds
        has_settled = mono - job.reset_mono >= min(SETTLING_SECONDS, job.window_seconds / 8)
        if is_idle_talk or (not work and (self._finding or has_settled)):
            before = self._finding
            self._refresh(sampling)
            if self._finding and self._explainer:
                seen = self._explainer.holder.measure(sampling, before, self._finding)
        if work and not (is_idle_talk and self._finding and self._finding.rank < Rank.RUNNING):
            self._explainer = self._inner if work.source == "elsewhere" else self._own or self._inner
            work = work.replace(text=work.text.removeprefix(f"in {self._delegated.words}: "))
            self._finding, self._told = None, self._explainer and _working(self._explainer.tree, work)
            if work.verdict == "weak" and sampling.lacks_progress:
                self._told = self._amended(self._told, mono)
        is_endless = self._told is not None and self._told.is_endless
        self._endless_since = (self._endless_since or mono) if is_endless else None
        if self._explainer:
            self._publish(self._explainer.tree, self._stacks.update(sampling, self._explainer.tree, self._told))
        else:
            self.diagnosis = self._published = None
        return [seen] if seen else ()

    def skipping(self, sampling: Sampling) -> Skipping | None:
        found = self._finding
        if found is None or _changes_unseen(found) or found.polled_file:
            return None
        return self._stacks.skipping(sampling)

    def completed(self, diagnosis: Diagnosis, seconds: float) -> Diagnosis:
        """With the present stacks."""
        if not (self._explainer and self._told):
            return diagnosis
        tree = self._explainer.tree
        self._publish(tree, dumps := self._stacks.present(tree, self._told, seconds))
        is_latest = (self._told.cause == "working") == (diagnosis.cause == "working")
        return self.diagnosis if self.diagnosis and is_latest else self._placed(diagnosis, tree, dumps)

    def close(self) -> None:
        for explainer in filter(None, (self._own, self._inner)):
            explainer.holder.close()

    def _follow_delegated(self) -> None:
        sources = self._delegated.sources
        tree = sources.refresher.tree if sources and sources.refresher.tree.living() else None
        if tree is not (self._inner and self._inner.tree):
            if self._inner:
                self._inner.holder.close()
            self._inner = Explainer(tree, sources, self._output, self._ignored) if tree and sources else None
            self._explainer, self._finding, self._told = self._own or self._inner, None, None

    def _refresh(self, sampling: Sampling) -> None:
        job, mono, before = sampling.job, sampling.now.mono, self._finding
        prompt = None if sampling.text_bytes else self._output.open_line
        changes = [explainer.tree.changes for explainer in (self._own, self._inner) if explainer]
        state, (last_state, at) = (changes, prompt), self._explained
        is_stale = (
            before is not None and _changes_unseen(before) and mono - at > min(REFRESH_SECONDS, job.timeout_seconds / 2)
        )
        is_draining = before is not None and before.flow is not None and before.cause == "pipe"
        if before is None or state != last_state or is_stale or sampling.final or is_draining:
            found, self._explainer = self._own and self._own.explain(sampling, prompt, before), self._own
            if self._inner and (found is None or self._waits_for_delegated(found, self._inner)):
                found, self._explainer = self._inner.explain(sampling, prompt, before), self._inner
            self._explained, self._finding = (state, mono), found
            self._told = self._amended(found, mono) if sampling.is_idle or self._inner or job.open_incidents else found

    def _waits_for_delegated(self, found: WaitFinding, inner: Explainer) -> bool:
        """A job may have a wait of its own beside its container, as beside a database for its tests."""
        if found.pid in inner.tree.members or found.rank >= Rank.IDLE:
            return True
        client = self._delegated.client
        return found.pid == client.pid if client else found.cause not in ("lock", "input", "stopped", "threads")

    def _amended(self, found: WaitFinding | None, mono: float) -> WaitFinding | None:
        if not (found and self._explainer):
            return None
        found, tree = self._explainer.limits.amend(found, mono), self._explainer.tree
        member = tree.members.get(found.pid)
        return with_hints(found, tree.system, member, has_printed=bool(self._output.last_line)) if member else found

    def _publish(self, tree: Tree, dumps: Dumps | None) -> None:
        found, is_waiting = self._told, self._finding is not None
        last_line = self._output.quoted_line if is_waiting or dumps is not None else None
        state = (found, dumps, self._stacks.problem, last_line, self._endless_since)
        if state == self._published:
            return
        self._published = state
        if found and found.wakers and dumps:
            found = without_housekeeping(found, dumps)
        if found and self._explainer is not self._own:
            found = found.but(who=f"In {self._delegated.words}, {found.who}")
        diagnosis = found and found.diagnosis().replace(last_line=last_line, endless_since=self._endless_since)
        self.diagnosis = diagnosis and self._placed(diagnosis, tree, dumps)

    def _placed(self, diagnosis: Diagnosis, tree: Tree, dumps: Dumps | None) -> Diagnosis:
        if (problem := self._stacks.problem) and problem not in (diagnosis.next_step or ""):
            return diagnosis.replace(
                next_step=f"{diagnosis.next_step or ''} It has no Python stacks, since {problem}.".strip()
            )
        member = tree.members.get(diagnosis.pid or 0)
        line = tree.line_of(member) if member and dumps is not None else []
        diagnosis = with_stacks(diagnosis, dumps, [one.pid for one in line]) if dumps else diagnosis
        if not diagnosis.where and (place := place_in_script(tree.system, line)):
            return diagnosis.replace(where=safe(place))
        return diagnosis


def _changes_unseen(found: WaitFinding) -> bool:
    """What lies outside the tree changes with no sign in it."""
    return found.holder is not None or found.cause in ("polling", "working", "disk", "stopped", "network")


def _shows_work(seen: Observation, job: Job) -> bool:
    """Weak evidence that no longer holds the job is what it is stuck in."""
    return seen.verdict == "progress" or (seen.verdict == "weak" and (seen.computing or job.state != "stalled"))


def _working(tree: Tree, best: Observation) -> WaitFinding | None:
    candidates = tree.moved or tree.living()
    if not (member := max(candidates, key=lambda one: (one.stat.name != "sleep", one.used), default=None)):
        return None
    how = "is making progress" if best.verdict == "progress" else f"is at work, to no visible result: {best.text}"
    step = HUNG_COLLECTIVE if best.source == "gpu" and "collective" in best.text else None
    return finding_about(member, Rank.RUNNING, "working", how, next_step="" if best.verdict == "progress" else step)
