"""The files through which shells and the watcher speak, in a private folder that is kept in memory where it can be.

    PID               "NUMBER SHELL KIND LAST_BACKGROUND_PID", then the command line; written over each time
    PID.NUMBER        made by the watcher for a line that it has adopted; the shell writes the exit status into it
    PID.NUMBER.screen made by the watcher; before the status, the shell writes its tmux pane into it
    PID.NUMBER.text   the line as bash's history has it, written before the status
    watcher           a link to the watcher's process folder, by which a shell knows that it lives

A shell moves its number on before it looks for PID.NUMBER, and the watcher reads the number again after it has made
that file. So no status is missed.
"""

from __future__ import annotations

import os
import stat
from contextlib import suppress
from typing import NamedTuple

from ..base.digest import digest
from ..config.home import Home, open_private
from ..config.place import name_of, place
from ..system.own_process import process_folder

IN_MEMORY = "/dev/shm"
LONGEST_TEXT = 16 << 10
CAPTURE = ("capture-pane", "-p", "-J", "-S", "-300", "-t")


class ShellMark(NamedTuple):
    number: int
    shell: str
    kind: str  # "prompt", "command" or "prompt-or-command"
    last_background: int
    text: str  # empty if the shell does not give it, or if it is kept out of history
    at: float


def folder_names(home: Home) -> list[str]:
    """The second is for where the first cannot be had."""
    name = digest(ascii((home.path, name_of(place(home)))).encode())[:16]
    return [os.path.join(IN_MEMORY, f"headway-{name}"), os.path.join(home.path, f"shells-{name}")]


def is_private(folder: str) -> bool:
    try:
        found = os.lstat(folder)
    except OSError:
        return False
    return found.st_uid == os.geteuid() and found.st_mode == stat.S_IFDIR | 0o700


def make_folder(home: Home) -> str:
    for folder in folder_names(home):
        with suppress(OSError):
            os.mkdir(folder, 0o700)
        if is_private(folder):
            return folder
    raise PermissionError("no private folder can be made")


def name_watcher(folder: str, pid: int) -> None:
    link, target = os.path.join(folder, "watcher"), process_folder(pid)
    with suppress(OSError):
        if os.readlink(link) == target:
            return
    with suppress(OSError):
        os.symlink(target, new := f"{link}-{os.getpid()}")
        os.replace(new, link)


def make_file(path: str) -> None:
    os.close(open_private(path, os.O_WRONLY | os.O_CREAT))


def read_mark(path: str) -> ShellMark | None:
    """None while it is being written."""
    try:
        with open(path, errors="replace") as file:
            number, shell, kind, last_background = (head := file.readline(200)).split()
            text = file.read(LONGEST_TEXT).removesuffix("\n")
            at = os.fstat(file.fileno()).st_mtime
        return ShellMark(int(number), shell, kind, int(last_background), text, at) if head.endswith("\n") else None
    except (OSError, ValueError):
        return None


def read_text(path: str, limit: int = LONGEST_TEXT) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read(limit)
    except OSError:
        return ""
