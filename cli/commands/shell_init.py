"""`headway shell-init`. It runs as each shell starts, so whatever goes wrong with the home, it prints nothing."""

from __future__ import annotations

import os
import re
import sys
import time
from argparse import SUPPRESS, ArgumentParser

from ...core.adoption import marks
from ...core.errors import HeadwayError
from ...core.launcher.lock import watcher_state
from ...core.launcher.start import ensure_watcher
from ...core.system.identity import LINUX
from ..call import Call

SHELLS = ("bash", "zsh", "fish")


def configure(parser: ArgumentParser) -> None:
    loading = 'eval "$(headway shell-init SHELL)", or in fish: headway shell-init fish | source'
    parser.description = f"{parser.description}\nPut this in the shell's settings: {loading}"
    parser.add_argument("shell", choices=SHELLS)
    parser.add_argument("--revive", metavar="SETTINGS", help=SUPPRESS)  # what a script calls once the watcher has gone


def execute(call: Call) -> int:
    call.warns = False
    try:
        if not LINUX or (call.args.revive and not os.path.exists(call.home.store)):
            return 0
        home = call.home.replace(settings_folder=call.args.revive or call.home.settings_folder)
        if not os.path.exists(home.store):
            call.engine.check_store()
        folder = marks.make_folder(home)
        if ensure_watcher(home) and (pid := watcher_state(home).pid):
            marks.name_watcher(folder, pid)
    except (HeadwayError, OSError):
        return 0
    shell = call.args.shell
    revive = (
        sys.executable,
        "-P",
        "-m",
        "headway.cli",
        "--home",
        home.path,
        "shell-init",
        shell,
        "--revive",
        home.settings_folder,
    )
    values = {
        "FOLDER": _quoted(folder, shell),
        "PYTHON": _quoted(sys.executable, shell),
        "REVIVE": " ".join(_quoted(word, shell) for word in revive),
        "FIRST_LINE": str(
            100 + int(time.time() * 10) % 10**6
        ),  # new after `exec bash`, and small enough for fish's math
        "CAPTURE": f'{" ".join(marks.CAPTURE)} "$TMUX_PANE"',
    }
    with open(os.path.join(os.path.dirname(__file__), os.pardir, "shell", f"init.{shell}")) as file:
        script = re.sub("@([A-Z_]+)@", lambda name: values[name[1]], file.read())
    if call.json:
        return call.answer(lambda: {"shell": shell, "script": script}, list)
    sys.stdout.buffer.write(os.fsencode(script))
    return 0


def _quoted(word: str, shell: str) -> str:
    word = word.replace("\\", "\\\\").replace("'", "\\'") if shell == "fish" else word.replace("'", "'\\''")
    return f"'{word}'"
