"""What the shell integration adds to each command line, and what idle shells cost the watcher."""

import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path

from measure import Result, cpu_seconds, scratch_home

from headway.core.adoption.marks import folder_names
from headway.core.launcher.lock import watcher_state
from support import HEADWAY, Terminal

LINES, ROUNDS, IDLE_SECONDS = 300, 9, 15
SHELLS = {
    "bash": (["bash", "--norc"], f'eval "$({HEADWAY} shell-init bash)"'),
    "zsh": (["zsh", "-f"], f'eval "$({HEADWAY} shell-init zsh)"'),
    "fish": (["fish", "-N"], f"{HEADWAY} shell-init fish | source"),
}


def started(argv, first_line):
    def spawn(argv, **options):
        return subprocess.Popen(argv, start_new_session=True, env=os.environ | {"TERM": "dumb"}, **options)

    terminal = Terminal(spawn, argv)
    terminal.type(f"{first_line}; echo rea''dy\n")
    terminal.expect("ready")
    return terminal


def seconds_a_line(terminal, line):
    """Typed ahead, so that the shell never waits."""
    shown, began = b"", time.perf_counter()
    terminal.type(f"{line}\n" * LINES + "echo end''ed\n")
    while b"ended" not in shown:
        shown = shown[-8:] + os.read(terminal.master, 65536)
    return (time.perf_counter() - began) / LINES


def measure():
    with scratch_home() as home:
        for name, (argv, loading) in SHELLS.items():
            with started(argv, "true") as bare, started(argv, loading) as ours:
                cases = ((ours, "true"), (bare, "true"), (bare, "/bin/true"))
                rounds = [[seconds_a_line(*case) for case in cases] for _ in range(ROUNDS)]
            with_it, without, process = map(statistics.median, zip(*rounds, strict=True))
            yield Result(
                f"{name}, added to each command line",
                (with_it - without) / (process - without),
                "× /bin/true",
                at_most=0.25,
            )
        for count in (1, 50):
            shells = [started(*SHELLS["bash"]) for _ in range(count)]
            time.sleep(2)
            before = cpu_seconds(pid := watcher_state(home).pid)
            time.sleep(IDLE_SECONDS)
            yield Result(
                f"watcher CPU, {count} idle shells",
                100 * (cpu_seconds(pid) - before) / IDLE_SECONDS,
                "% of a core",
                at_most=0.5,
            )
            for shell in shells:
                shell.__exit__()
        shutil.rmtree(Path(folder_names(home)[0]), ignore_errors=True)
