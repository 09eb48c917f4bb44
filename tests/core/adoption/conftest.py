import os
import shutil
import subprocess
from pathlib import Path

import pytest

from headway.core.adoption.marks import folder_names
from support import HEADWAY, Terminal, wait_until

SHELLS = {
    "bash": (["bash", "--rcfile", "rc"], 'PS1="rea""dy> "; HISTCONTROL=ignoreboth\n{before}\neval "$(headway shell-init bash)"\n{after}'),
    "zsh": (["zsh", "-d"], 'PS1="rea""dy> "; setopt histignorespace\n{before}\neval "$(headway shell-init zsh)"\n{after}'),
    "fish": (["fish", "-N", "-C", "source rc"], 'function fish_prompt; echo -n "rea""dy> "; end\n{before}\nheadway shell-init fish | source\n{after}'),
}  # fmt: skip


class Session:
    """Someone who types into a real shell that has the line in its settings."""

    def __init__(self, name, spawn, headway, folder):
        self.name, self._spawn, self.headway, self._folder, self.terminal = name, spawn, headway, folder, None

    def start(self, before="", after="", *, in_tmux=False):
        argv, settings = SHELLS[self.name]
        for file in ("rc", ".zshrc"):
            (self._folder / file).write_text(settings.format(before=before, after=after) + "\n")
        self.terminal = Terminal(
            self._spawn, ["tmux", "-f/dev/null", "-S", self._folder / "socket", "new", *argv] if in_tmux else argv
        )
        self.terminal.expect("ready>")
        return self

    def enter(self, line):
        self.terminal.type(f"{line}\r")

    def run(self, line):
        """To its end. Returns what was shown meanwhile."""
        start = len(self.terminal.read())
        self.enter(f"{line}; echo end''ed")
        self.terminal.expect("ended")
        self.terminal.expect("ready>")
        return self.terminal.shown[start:].decode()

    def jobs(self):
        self.terminal.read()
        return sorted(self.headway.json("list", "--all"), key=lambda job: job["armed_at"])

    def job(self, number=1, **wanted):
        """Waits for the job to have these values, and for there to be no later one."""

        def found():
            jobs = self.jobs()
            return (
                len(jobs) == number
                and wanted.items() <= jobs[-1].items()
                and self.headway.json("show", jobs[-1]["tag"])
            )

        try:
            return wait_until(found, 15)
        except AssertionError:
            raise AssertionError(f"{wanted} never came: {self.jobs()}\n{self.terminal.shown[-600:]}") from None

    def open_gate(self):
        (self._folder / "go").touch()


@pytest.fixture(params=[pytest.param(name, marks=[] if name == "bash" else pytest.mark.slow) for name in SHELLS])
def shell(request, spawn, headway, home, tmp_path, monkeypatch):
    if not shutil.which(request.param):
        pytest.skip(f"{request.param} is not installed")
    for name, value in {"ZDOTDIR": str(tmp_path), "TERM": "xterm", "LANG": "C.UTF-8"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.path.dirname(HEADWAY)}", prepend=":")
    os.mkdir(home.path, 0o700)
    Path(home.config).write_text(
        f'[shell]\nafter_seconds = 0.4\nignore = ["mine"]\n[classes]\nordinary = 2\n'
        f'[notify]\nended_after_seconds = 0.1\ncommand = "cat >>{tmp_path}/told"\n'
    )
    # A subshell, since dash would vfork, and Ctrl-Z just then stops only the child.
    (tmp_path / "gate").write_text('#!/bin/sh\nuntil [ -e go ]; do (sleep 0.05); done\nexit "${1:-0}"\n')
    subprocess.run(["chmod", "+x", tmp_path / "gate"], check=True)
    folders = folder_names(home)
    yield Session(request.param, spawn, headway, tmp_path)
    shutil.rmtree(folders[0], ignore_errors=True)
