"""One command of an agent, sampled and judged as a job would be. It is kept in memory, so no output is stored."""

from __future__ import annotations

import os

from ..adoption.by_design import WATCHED, Purpose, words_of
from ..clock import Moment
from ..config.home import Home
from ..config.settings import Settings
from ..engine import intake
from ..model import ArmRequest, Diagnosis, OutputFile, Sandboxed
from ..policy.agents import CommandNote
from ..policy.progress import observe
from ..processes.tree import Member, Tree
from ..sampling.job_sources import JobWatch, may_be_last_look, sampling_interval
from ..sampling.on_request import SAMPLES, inspect_process
from ..system.interface import System
from ..system.own_process import descriptor_link
from ..system.sandbox import is_wrapper

# A sandbox's own proxies, which listen and wait for as long as its command runs.
_SANDBOX_HELPERS = ("socat",)
_AT_ONCE_TICKS = 200


class AgentCommand:
    """Raises HeadwayError if the process has gone."""

    def __init__(self, pid: int, home: Home, system: System, seconds: float, now: Moment) -> None:
        self.pid, self._system, self._purpose = pid, system, Purpose()
        self.moved_at = now.wall  # of its last progress, or of the first look
        self.waits_by_design = False
        # As data, its output is judged but never quoted. Any agent's command may enter a sandbox at any moment.
        outputs = [output] if os.path.isfile(output := descriptor_link(pid, 1)) else []
        job = intake.draft_job(
            ArmRequest(pid=pid, sandboxed=Sandboxed(), output_files=[OutputFile(path=path) for path in outputs])
        )
        job = job.replace(adopted_by="agent", timeout_seconds=seconds, window_seconds=seconds)
        job = job.replace(armed_at=now.wall, clock_boot=now.boot, reset_mono=now.mono, strong_mono=now.mono)
        self._watch = JobWatch(job, home, system, {})
        self._samples, self._sample_at = 0, 0.0

    def sample(self, now: Moment, settings: Settings) -> None:
        watch = self._watch
        if now.mono < self._sample_at:
            return
        self._sample_at = now.mono + sampling_interval(watch.job)
        watch.sample_now(now, final=may_be_last_look(watch.job, now))
        reset_before = watch.job.reset_mono
        while watch.unrecorded:
            seen = watch.unrecorded.popleft()
            if self._samples:  # the first takes all earlier output for new
                watch.job = observe(watch.job, seen, now).job
        if watch.job.reset_mono > reset_before:
            self.moved_at = now.wall - watch.job.silent_seconds(now)
        self._samples += 1
        if tree := watch.tree:
            members = [one for one in tree.living() if one.stat.name not in _SANDBOX_HELPERS]
            purpose = self._purpose.of(tree, members, settings, ())
            self.waits_by_design = purpose is not None
            working = [one for one in members if not is_wrapper(one.stat.name)]
            if purpose == WATCHED or (working and all(_is_an_intended_wait(one, tree) for one in working)):
                self.moved_at = now.wall

    def note(self) -> CommandNote:
        members = self._watch.tree.members.values() if self._watch.tree else ()
        cpu = round(sum(one.cpu + one.stat.children_cpu for one in members), 6)
        return CommandNote(pid=self.pid, started=self._watch.job.pid_started or 0, cpu=cpu, moved_at=self.moved_at)

    def diagnosis(self) -> Diagnosis | None:
        """Raises HeadwayError if it has just ended."""
        return (
            self._watch.look() if self._samples >= SAMPLES else inspect_process(self.pid, is_sandboxed=True)
        ).diagnosis

    def close(self) -> None:
        self._watch.close()


def _is_an_intended_wait(member: Member, tree: Tree) -> bool:
    """`headway wait`, or a `sleep` that the agent's own command line begins with."""
    words = words_of(member)
    if member.stat.name == "headway" and "wait" in words[:4]:
        return True
    if member.stat.name != "sleep" or not (root := tree.members.get(tree.root)):
        return False
    parent = tree.members.get(member.stat.parent)
    is_typed = parent is None or (is_wrapper(parent.stat.name) and {"-c", "-lc"} & {*parent.command})
    return bool(is_typed) and int(member.stat.started) - int(root.stat.started) < _AT_ONCE_TICKS
