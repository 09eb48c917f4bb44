"""Follows one shell through its marks, and finds the processes of the command line that it runs."""

from __future__ import annotations

import os
import time
from contextlib import suppress

from ..processes.tree import Member, Scope, Tree
from ..system.interface import System
from ..system.values import Blind
from ..system.whereabouts import age, ticks_ago
from .by_design import Purpose
from .marks import ShellMark, make_file, read_mark

_AT_A_PROMPT = ("poll", "stream")


def is_shell(member: Member, name: str) -> bool:
    return name in member.stat.name


def tops_of(members: list[Member]) -> list[Member]:
    """Those that the shell has started, in that order."""
    pids = {one.pid for one in members}
    return sorted(
        (one for one in members if one.stat.parent not in pids), key=lambda one: (int(one.stat.started), one.pid)
    )


def await_status(shell: Shell, line: Line) -> bool:
    """Asks the shell for the line's status. False if it has ended first."""
    make_file(line.end_file)
    if (mark := read_mark(shell.mark_file)) and mark.number == line.number:
        return True
    os.unlink(line.end_file)
    return False


class Line:
    """A command line that is seen to run."""

    def __init__(self, shell: Shell, mark: ShellMark, system: System) -> None:
        self.number, self.text, self.end_file = mark.number, mark.text, f"{shell.mark_file}.{mark.number}"
        self.shell_name, self.tells_text = mark.shell, mark.kind == "command"
        self.first_screen: list[str] | None = None  # its tmux pane, soon after it began
        self.scope = Scope(ticks_ago(time.time() - mark.at), mark.last_background)
        self.tree = Tree(system, (shell.pid, shell.started), None, self.scope)
        self.purpose = Purpose()
        self.is_taken = False  # it is a job, or has been one
        self.tree.refresh(time.monotonic())
        ages = [age(one.stat.started) or 0.0 for one in self.tops() if one.stat.foreground]
        # Bash's mark is as old as its prompt.
        since_mark = max(0.0, time.time() - mark.at)
        self._began = time.monotonic() - (
            since_mark if mark.kind == "command" else min(since_mark, max(ages, default=0))
        )

    def begin_anew(self) -> None:
        """For what follows `fg` on the same line."""
        self.is_taken, self._began, self.first_screen = False, time.monotonic(), None

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def members(self) -> list[Member]:
        """Without the shell, unless `exec` has made that another program."""
        return [one for one in self.tree.living() if one.pid != self.tree.root or not is_shell(one, self.shell_name)]

    def tops(self) -> list[Member]:
        return tops_of(self.members())


class Shell:
    def __init__(self, mark_file: str, pid: int, started: int, system: System) -> None:
        self.mark_file, self.pid, self.started, self._system = mark_file, pid, started, system
        self.line: Line | None = None
        self._cpu: float | None = None

    def look(self) -> bool:
        """Returns whether it lives. A shell that has not run since the last look costs one reading of its clock."""
        if (cpu := self._system.cpu(self.pid)) == self._cpu and cpu is not None:
            return True
        if not (stat := self._system.stat(self.pid)) or stat.started != self.started or stat.state == "exited":
            self.line = None
            return False
        if mark := read_mark(self.mark_file):
            self._cpu = cpu
            if self.line and self.line.number != mark.number:
                self.line = None
            if not self.line and (mark.kind == "command" or (mark.kind != "prompt" and self._is_busy(stat.foreground))):
                self.line = Line(self, mark, self._system)
            elif self.line and mark.kind == "prompt-or-command" and not self.line.is_taken and self._is_editing():
                self.line = None  # it was only a completion, or a key's command
        return True

    def _is_busy(self, has_terminal: bool) -> bool:
        with suppress(Blind):
            return not has_terminal or any(wait.kind not in _AT_A_PROMPT for wait in self._system.waits(self.pid)[:1])
        return False

    def _is_editing(self) -> bool:
        stat = self._system.stat(self.pid)
        return bool(
            stat and stat.foreground and self._system.reads_single_keys(stat.terminal) and not self._is_busy(True)
        )
