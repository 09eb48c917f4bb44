"""The everyday features, each at a usual size and at ten times that."""

import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil
from measure import Result, against_bare_python, scratch_home

from headway.core.api import watch
from support import HEADWAY

UNIT = "× python -c pass"
BUBBLEWRAP = "bwrap --unshare-user --unshare-pid --unshare-net --die-with-parent --ro-bind / / --dev /dev --proc /proc"


def quietly(*words):
    subprocess.run([HEADWAY, *words], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def logs():
    for lines in (5_000, 50_000):
        log = Path.home() / "build.log"
        log.write_text(
            "".join(
                f"\x1b[32m[{n:5}/{lines}]\x1b[0m Compiling src/part_{n * 7919 % 1000}/unit_{n}.rs\n"
                for n in range(lines)
            )
        )
        work = ["run", "--tag=build", "--", "sh", "-c", f"cat {log} >&2"]
        for name, words in {"run, printing": work, "logs,": ["logs", "build"], "export,": ["export", "build"]}.items():
            value = against_bare_python(lambda _, words=words: [HEADWAY, *words], 7, stderr=subprocess.DEVNULL)
            yield Result(f"{name} {lines:,} coloured lines", value, UNIT)


def commands():
    quietly("arm", "--tag=live")
    for line in ("run --detach -- true", "shell-init bash", "doctor", "show live", "list --since 1h", "skill"):
        yield Result(line, against_bare_python(lambda _, line=line: [HEADWAY, *line.split()], 7), UNIT)


def sandbox():
    inside, bare = BUBBLEWRAP.split(), [sys.executable, "-c", "pass"]
    if not shutil.which("bwrap") or subprocess.run([*inside, "true"]).returncode:
        return
    unit = against_bare_python(lambda _: [*inside, *bare], 10)
    subprocess.run([*inside, HEADWAY, "arm", "--tag=inner"], check=True, stdout=subprocess.DEVNULL)
    for line in ("run -- true", "heartbeat inner --note table-{}", "show inner"):
        value = against_bare_python(lambda turn, line=line: [*inside, HEADWAY, *line.format(turn).split()], 10)
        yield Result(f"{line.partition(' --note')[0]}, in a sandbox", value / unit, f"{UNIT} there")


def blocks():
    def held():
        return psutil.Process().num_fds() + len(psutil.Process().children()) + psutil.Process().num_threads()

    with ExitStack() as stack:
        stack.enter_context(watch())
        one = held()
        for _ in range(499):
            stack.enter_context(watch())
        yield Result("500 watch() blocks: descriptors, threads and children", held() / one, "× one block", at_most=1)


def measure():
    with scratch_home():
        for part in (logs, commands, sandbox, blocks):
            yield from part()
