"""Keeps a job's diagnosis up to date, and measures what holds it up. It is the last of a job's sources."""

from __future__ import annotations

from collections.abc import Iterable

from ..judge.measurements import Measurement
from ..judge.output import Output
from ..judge.ranking import best_of
from ..model import Diagnosis, Job, Observation
from ..processes.tree import Tree
from ..sources.base import IDLE_SHARE, Sampling, Source
from ..sources.delegated import Delegated
from ..sources.files.ignored import Ignored
from ..sources.registry import ProcessSources
from .cgroup_limits import CgroupLimits
from .explainer import Explainer
from .findings import Rank, WaitFinding, finding_about
from .hints import with_hints
from .stack_taker import StackTaker
from .stacks import Dumps, with_stacks

REFRESH_SECONDS = 5.0
# A job that has just shown life is still "working" for this long, whatever it is blocked in at the instant.
SETTLING_SECONDS = 1.0
HUNG_COLLECTIVE = "Compare the stacks of all ranks: one that has not reached the collective holds up the rest."


class Waiting(Source):
    name = "process"

    def __init__(self, own: ProcessSources | None, delegated: Delegated, output: Output, ignored: Ignored) -> None:
        self._own = own and Explainer(own.refresher.tree, own, output, ignored)
        self._delegated, self._output, self._ignored = delegated, output, ignored
        self._explainer = self._own
        self._limits, self._stacks = CgroupLimits(delegated.system), StackTaker()
        self._finding: WaitFinding | None = None  # None while it works
        self._told: WaitFinding | None = None  # the same, with all that is added to it
        self._explained: tuple[object, float] = (None, 0.0)  # the tree's changes with the prompt, and the time
        self._endless_since: float | None = None
        self._published: object = None
        self.diagnosis: Diagnosis | None = None

    def sample(self, sampling: Sampling) -> Iterable[Measurement]:
        if (explainer := self._choose()) is None:
            self.diagnosis = None
            return ()
        job, mono, tree, seen = sampling.job, sampling.now.mono, explainer.tree, None
        self._limits.begin(tree.root)
        weak_for = mono - job.strong_mono
        work = best_of(one for one in sampling.found if _shows_work(one, job)) if sampling.found else None
        # Output that has long been only weak, such as a spinner's changing words, says nothing against a real wait.
        is_idle_talk = work and (work.verdict, work.source) == ("weak", "output") and weak_for > job.window_seconds
        has_settled = mono - job.reset_mono >= min(SETTLING_SECONDS, job.window_seconds / 8)
        if is_idle_talk or (not work and (self._finding or has_settled)):
            before = self._finding
            self._refresh(explainer, sampling)
            seen = explainer.holder.measure(sampling, before, self._finding) if self._finding else None
        if work and not (is_idle_talk and self._finding and self._finding.rank < Rank.RUNNING):
            text = work.text.removeprefix(f"in {self._delegated.words}: ")
            self._finding, self._told = None, _working(tree, work.replace(text=text))
            if self._told and work.verdict == "weak" and weak_for > IDLE_SHARE * job.window_seconds:
                self._told = self._amended(self._told, tree, mono)
        is_endless = self._told is not None and self._told.is_endless
        self._endless_since = (self._endless_since or mono) if is_endless else None
        self._publish(tree, self._stacks.update(sampling, tree, self._told))
        return [seen] if seen else ()

    def completed(self, diagnosis: Diagnosis, seconds: float) -> Diagnosis:
        """With the present stacks."""
        if not (self._explainer and self._told):
            return diagnosis
        tree = self._explainer.tree
        return self._placed(diagnosis, tree, self._stacks.present(tree, self._told, seconds))

    def close(self) -> None:
        for explainer in filter(None, (self._own, self._explainer)):
            explainer.holder.close()

    def _choose(self) -> Explainer | None:
        """A client only waits for its container, so that is what is explained while it runs."""
        sources, chosen = self._delegated.sources, self._own
        if sources and sources.refresher.tree.living():
            is_same = self._explainer and self._explainer.tree is sources.refresher.tree
            chosen = (
                self._explainer if is_same else Explainer(sources.refresher.tree, sources, self._output, self._ignored)
            )
        if chosen is not self._explainer:
            self._explainer, self._finding, self._told = chosen, None, None
            self._limits = CgroupLimits(self._delegated.system)
        return chosen

    def _refresh(self, explainer: Explainer, sampling: Sampling) -> None:
        job, mono, before = sampling.job, sampling.now.mono, self._finding
        prompt = None if sampling.text_bytes else self._output.open_line
        state, (last_state, at) = (explainer.tree.changes, prompt), self._explained
        # What lies outside the tree changes with no sign in it.
        is_watchful = before is not None and (
            before.holder is not None or before.cause in ("polling", "working", "disk", "stopped", "network")
        )
        is_stale = is_watchful and mono - at > min(REFRESH_SECONDS, job.timeout_seconds / 2)
        is_draining = before is not None and before.flow is not None and before.cause == "pipe"
        if before is None or state != last_state or is_stale or sampling.final or is_draining:
            self._explained, self._finding = (state, mono), explainer.explain(sampling, prompt, before)
            is_notable = sampling.is_idle or self._explainer is not self._own or job.open_incidents
            self._told = self._finding and (
                self._amended(self._finding, explainer.tree, mono) if is_notable else self._finding
            )
        elif before and self._told is before and sampling.is_idle:
            self._told = self._amended(before, explainer.tree, mono)

    def _amended(self, found: WaitFinding, tree: Tree, mono: float) -> WaitFinding:
        found = self._limits.amend(found, tree.root, mono)
        if member := tree.members.get(found.pid):
            found = with_hints(found, tree.system, member, has_printed=bool(self._output.last_line))
        return found.but()  # a copy, by which it is known to have been amended

    def _publish(self, tree: Tree, dumps: Dumps | None) -> None:
        found, is_waiting = self._told, self._finding is not None
        last_line = self._output.quoted_line if is_waiting or dumps is not None else None
        state = (found, dumps, self._stacks.problem, last_line, self._endless_since)
        if state == self._published:
            return
        self._published = state
        if found and self._explainer is not self._own:
            found = found.but(who=f"In {self._delegated.words}, {found.who}")
        diagnosis = found and found.diagnosis().replace(last_line=last_line, endless_since=self._endless_since)
        self.diagnosis = diagnosis and self._placed(diagnosis, tree, dumps)

    def _placed(self, diagnosis: Diagnosis, tree: Tree, dumps: Dumps | None) -> Diagnosis:
        if (problem := self._stacks.problem) and problem not in (diagnosis.next_step or ""):
            return diagnosis.replace(next_step=f"{diagnosis.next_step} It has no Python stacks, since {problem}.")
        member = tree.members.get(diagnosis.pid or 0)
        line = [one.pid for one in tree.line_of(member)] if member else []
        return with_stacks(diagnosis, dumps, line) if dumps else diagnosis


def _shows_work(seen: Observation, job: Job) -> bool:
    """Weak evidence that no longer holds the job is what it is stuck in."""
    return seen.verdict == "progress" or (seen.verdict == "weak" and (seen.computing or job.state != "stalled"))


def _working(tree: Tree, best: Observation) -> WaitFinding | None:
    candidates = tree.moved or tree.living()
    if not (member := max(candidates, key=lambda one: (one.stat.name != "sleep", one.used), default=None)):
        return None
    how = "is making progress" if best.verdict == "progress" else f"is at work, to no visible result: {best.text}"
    step = HUNG_COLLECTIVE if best.source == "gpu" and "collective" in best.text else None
    return finding_about(member, Rank.RUNNING, "working", how, next_step=step)
