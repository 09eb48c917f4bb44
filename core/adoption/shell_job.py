"""One command line as a job: arming it, copying its screen, following it through Ctrl-Z, and recording its end."""

from __future__ import annotations

import os
import re
import time
from contextlib import suppress

from ..base.files import stat_or_none
from ..config.home import open_private
from ..config.settings import Settings
from ..engine.engine import Engine
from ..model import Adoption, ArmRequest, Job
from ..notify.terminal import alert
from ..policy.ending import is_end_told
from ..processes.tree import Member, Tree, tree_of
from ..sampling.job_sources import sampling_interval
from ..sources.text.kept_output import keep_log
from ..store.spool import Spool
from ..system.exit_status import ExitStatus
from ..system.interface import System
from ..system.own_process import descriptor_link, variables_of
from ..system.values import Blind
from ..system.whereabouts import whereabouts
from ..text.arguments import shown_command, shown_line
from .by_design import FOR_CLIENTS, Purpose
from .marks import read_mark, read_text
from .pane import Pane, rows_of
from .shell import Line, Shell

SUSPENDED = "is suspended"
NO_TMUX = "it was not started by headway run, and is not inside tmux"
SIGINT_STATUS = 130
HANGING_UP_SECONDS = 1.0  # for which a closed terminal's processes may take to die
LONGEST_COMMAND, LONGEST_SCREEN = 2000, 1 << 20


def adopt(
    engine: Engine, settings: Settings, shell: Shell, line: Line, system: System, resting: str | None
) -> ShellJob | None:
    """None if the line has just ended."""
    line.is_taken = True
    if not _await_status(shell, line):
        return None
    tops = [one for one in line.tops() if one.stat.foreground] or line.tops()
    typed = _typed(line, tops, system)
    where = (
        whereabouts(shell.pid) | {name: value for name, value in whereabouts(tops[0].pid).items() if name == "cwd"}
        if tops
        else whereabouts(shell.pid)
    )
    command = (
        shown_line(line.text, LONGEST_COMMAND)
        if line.text
        else " | ".join(shown_command(_words(one), LONGEST_COMMAND) for one in tops)
        if typed
        else None
    )
    adoption = Adoption(
        by="shell",
        program=next((one.stat.name for one in tops if one.stat.name != "sleep"), None)
        or (tops[0].stat.name if tops else shell.name),
        command=command,
        ran_before=line.seconds,
        line={"end_file": line.end_file, "scope": [*line.scope]},
        unread_output=None if "tmux_pane" in where else NO_TMUX,
        resting=resting,
    )
    terminal = stat_or_none(descriptor_link(shell.pid, 2)) if settings.notify["terminal"] else None
    stderr_file = [terminal.st_dev, terminal.st_ino] if terminal and terminal.st_rdev else []
    request = ArmRequest(pid=shell.pid, adoption=adoption, whereabouts=where, stderr_file=stderr_file)
    return ShellJob(engine, engine.arm(request, settings.classes, "adopt").job, system, shell, typed)


class ShellJob:
    """`typed` is how its line may end on the screen."""

    def __init__(self, engine: Engine, job: Job, system: System, shell: Shell | None, typed: list[str]) -> None:
        self._engine, self.job, self._system, self._shell, self._typed = engine, job, system, shell, typed
        self._end_file: str | None = job.line["end_file"] if job.line else None
        line = shell.line if shell and shell.line and shell.line.end_file == self._end_file else None
        self._tree = line.tree if line else tree_of(job, system)
        self._exit_status = None if job.line else ExitStatus(job.pid or 0, job.pid_started)
        self._purpose = line.purpose if line else Purpose()
        self._variables = variables_of(job.pid or 0)
        self._pane = None if job.unread_output else Pane(job, Spool(engine.home.spool(job.spool_name)))
        self._copy_at, self._copied_changes, self._lost_at = 0.0, -1, None
        if self._pane and self._end_file:
            _make(f"{self._end_file}.screen")

    def step(self, settings: Settings, watched: set[int], shell: Shell | None) -> None:
        tree, job = self._tree, self.job
        if tree is None:
            return
        tree.refresh(time.monotonic())
        members = [one for one in tree.living() if not (job.line and one.pid == job.pid)]
        tops = [one for one in members if one.stat.parent not in {other.pid for other in members}]
        if self._end_file and (status := read_text(self._end_file)).endswith("\n"):
            self._line_ended(int(status), tops, settings)
        elif job.line and tree.has_lost_root():
            self._shell_has_gone(tops)
        elif job.line and self._shell and (root := tree.members[tree.root]).stat.name != self._shell.name:
            self._follow_alone([root])  # exec
        elif (
            job.line
            and shell
            and (mark := read_mark(shell.mark_file))
            and f"{shell.mark_file}.{mark.number}" != self._end_file
        ):
            # The status is on its way, unless the shell has started anew.
            if time.time() - mark.at > 3:
                self._end(None, settings)
        else:
            if not job.line:
                self._meet_again(shell, tops)
            is_suspended = not job.line and tops and all(one.stat.state == "stopped" for one in tops)
            resting = (
                SUSPENDED
                if is_suspended
                else self._purpose.of(tree, members, settings.shell["ignore"], watched - {job.pid or 0})
            )
            if resting != job.resting:
                self._change(resting=resting)
            if resting in (None, FOR_CLIENTS):
                self._copy_screen(tree)

    def close(self) -> None:
        self._forget_line()
        if self._pane:
            self._pane.close()
        if self._exit_status:
            self._exit_status.close()

    def _line_ended(self, status: int, tops: list[Member], settings: Settings) -> None:
        changes = {}
        if self.job.line and (text := re.sub(r"^\s*\d+\*?\s+", "", read_text(f"{self._end_file}.text")).strip()):
            changes["command"] = shown_line(text, LONGEST_COMMAND)
        if (
            self._pane
            and self.job.resting in (None, FOR_CLIENTS)
            and (screen := read_text(f"{self._end_file}.screen", LONGEST_SCREEN))
        ):
            self._pane.add(rows_of(screen), False)
        if stopped := [one for one in tops if one.stat.state == "stopped"]:
            self._follow_alone(stopped, resting=SUSPENDED, **changes)
        else:
            if changes:
                self._change(**changes)
            self._end(status if self.job.line else self._own_status(status), settings)

    def _own_status(self, of_fg: int) -> int | None:
        """Fish's `fg` succeeds, however the job ends."""
        status = self._exit_status.read() if self._exit_status else None
        return of_fg if status is None and self._shell and self._shell.name != "fish" else status

    def _shell_has_gone(self, tops: list[Member]) -> None:
        self._lost_at = self._lost_at or time.monotonic()
        if not tops:
            self.job = self._engine.exited(self.job.id, None, reading_seconds=1.0) or self.job
        elif time.monotonic() - self._lost_at > HANGING_UP_SECONDS:
            self._follow_alone(tops)  # as under nohup

    def _follow_alone(self, tops: list[Member], **changes: object) -> None:
        """From now on the job is these processes, and not what its shell runs. A pipeline's last gives its status."""
        *others, last = sorted(tops, key=lambda one: (int(one.stat.started), one.pid))
        companions = [[one.pid, one.stat.started] for one in others]
        unread = "it has left the foreground of its tmux pane" if self._pane else self.job.unread_output
        self._change(
            line=None,
            pid=last.pid,
            pid_started=last.stat.started,
            companions=companions,
            unread_output=unread,
            **changes,
        )
        self._forget_line()
        self._tree = tree_of(self.job, self._system)
        self._exit_status = ExitStatus(last.pid, last.stat.started)

    def _meet_again(self, shell: Shell | None, tops: list[Member]) -> None:
        """After `fg`, its shell gives its status once more, and its pane its output."""
        line = shell and shell.line
        if (
            shell
            and line
            and not line.is_taken
            and any(one.stat.foreground and one.stat.state != "stopped" for one in tops)
        ):
            line.is_taken = True
            if _await_status(shell, line):
                self._end_file = line.end_file
                if self._pane:
                    self._pane.skip()
                    _make(f"{self._end_file}.screen")
                    self._change(unread_output=None)

    def _copy_screen(self, tree: Tree) -> None:
        """Only a process that has run can have printed."""
        pane, now = self._pane, time.monotonic()
        if not (pane and self._end_file) or now < self._copy_at or tree.changes == self._copied_changes:
            return
        self._copy_at, self._copied_changes = now + sampling_interval(self.job), tree.changes
        try:
            shown, problem = pane.capture(), None
        except Blind as blind:
            shown, problem, self._copy_at, self._copied_changes = None, str(blind), now + 30, -1
        # Once the line has ended, the pane shows the next, which may be kept out of history.
        if shown and not read_text(self._end_file):
            if pane.has_begun:
                pane.add(*shown)
            else:
                pane.begin(*shown, self._typed)
                self._typed = []
        if problem != self.job.unread_output:
            self._change(unread_output=problem)

    def _end(self, status: int | None, settings: Settings) -> None:
        job = self._engine.exited(self.job.id, status, interrupted=status == SIGINT_STATUS, reading_seconds=1.0)
        self.job = job = job or self.job
        keep_log(self._engine.home, job)
        if job.stderr_file and job.tty and is_end_told(job, settings.notify["ended_after_seconds"]):
            with suppress(OSError), open(os.open(job.tty, os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK), "w") as terminal:
                terminal.write(alert("Headway", f"{job.tag} {job.outcome}", self._variables))

    def _change(self, **changes: object) -> None:
        self.job = self._engine.follow_adopted(self.job.id, changes) or self.job

    def _forget_line(self) -> None:
        for suffix in ("", ".screen", ".text") if self._end_file else ():
            with suppress(OSError):
                os.unlink(f"{self._end_file}{suffix}")
        self._end_file = None


def _await_status(shell: Shell, line: Line) -> bool:
    """Asks the shell for the line's status. False if it has ended first."""
    _make(line.end_file)
    if (mark := read_mark(shell.mark_file)) and mark.number == line.number:
        return True
    os.unlink(line.end_file)
    return False


def _make(path: str) -> None:
    os.close(open_private(path, os.O_WRONLY | os.O_CREAT))


def _typed(line: Line, tops: list[Member], system: System) -> list[str]:
    """Empty if the line is kept out of history, or may be. Bash gives no text, so its processes' words stand in."""
    if line.text:
        return [line.text.rpartition("\n")[2].strip()]
    if not tops or any(system.variable(one.pid, "HEADWAY_IN_HISTORY") != "1" for one in tops):
        return []
    return [" ".join(tops[-1].command), " ".join(_words(tops[-1]))]


def _words(member: Member) -> list[str]:
    """Without the interpreter that a script's first line has put before it."""
    is_script = any(os.path.basename(word)[:15] == member.stat.name for word in member.command[1:2])
    return member.command[is_script:]
