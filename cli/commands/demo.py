"""`headway demo`"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from pathlib import Path

from ...core.config.home import Home, locate
from ...core.errors import UsageError
from ..call import Call

SCRIPT = Path(__file__).parents[1] / "demo_jobs.py"
# The tag, which is also the function in SCRIPT; the label; and a threshold short enough to watch it run out.
SAMPLES = (
    ("download", "the dataset", 20),
    ("migrate", "shop database", 12),
    ("deploy", "to staging", 20),
    ("upgrade", "3 packages", 120),
    ("tests", "full suite", 20),
)
# Its input ends when the demo does, however that happens. Until then no job is reaped, so no id can have been reused.
JANITOR = """
while read -r group; do groups="$groups -$group"; done
kill -s KILL -- $groups
for attempt in 1 2 3 4 5; do rm -rf -- "$1" && break; sleep 1; done
"""


def configure(parser: ArgumentParser) -> None:
    pass


def execute(call: Call) -> int:
    if call.json or not (os.isatty(0) and os.isatty(1)):
        raise UsageError("the demo opens the console, which needs a terminal")
    from ...tui.launch import open_console

    folder = tempfile.mkdtemp(prefix="headway-demo-")
    detached = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "start_new_session": True}
    with subprocess.Popen(["sh", "-c", JANITOR, "sh", folder], stdin=subprocess.PIPE, bufsize=0, **detached) as janitor:
        assert janitor.stdin
        home = locate(os.path.join(folder, "home"))
        os.mkdir(home.path, 0o700)
        Path(home.config).write_text("[notify]\ndesktop = false\n")
        # A terminal that nobody types on, for the job that prompts.
        _, terminal = os.openpty()
        started = []
        for command in _commands(home):
            started.append(subprocess.Popen(command, cwd=folder, stdin=terminal, **detached))
            janitor.stdin.write(b"%d\n" % started[-1].pid)
        return open_console(home)


def _commands(home: Home) -> list[list[str]]:
    sample = [sys.executable, "-I", "-u", "-X", "utf8", str(SCRIPT)]
    run = [sys.executable, "-m", "headway.cli", "--home", home.path, "run"]
    return [[*sample, "backup"]] + [
        [*run, "--tag", tag, "--label", label, "--timeout-seconds", str(seconds), "--", *sample, tag]
        for tag, label, seconds in SAMPLES
    ]
