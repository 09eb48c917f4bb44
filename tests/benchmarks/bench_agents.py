"""Coding agents: the hook's start-up, reading a 500 MB log, and the cost of old sessions to an idle watcher."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
from measure import Result, against_bare_python, cpu_seconds, ratio, scratch_home, seconds

from agent_logs import Claude, Codex, Copilot, Gemini, Pi
from headway.core.launcher.start import watcher_state
from support import HEADWAY, FakeClock, wait_until

LOG_BYTES = 500_000_000
PARSE_ALL = "import json, sys\nfor line in open(sys.argv[1], 'rb'): json.loads(line)"
PEAK_MEMORY = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
OLD_SESSIONS = 5000
IDLE_SECONDS = 15


def measure():
    yield hook()
    for kind in (Codex, Claude, Gemini, Copilot, Pi):
        for one_turn in (False, True):
            yield from big_log(kind, one_turn)
    empty, crowded = idle_watcher(0), idle_watcher(OLD_SESSIONS)
    yield Result("idle watcher, agents enabled, no sessions", empty, "% of a core")
    yield Result(f"idle watcher, {OLD_SESSIONS:,} old sessions", crowded, "% of a core", at_most=0.5)


def hook():
    with scratch_home():
        seconds([HEADWAY, "agents", "enable"])
        event = Claude().turn().payload("PreToolUse", tool_name="Bash", tool_input={"command": "make"})
        times = against_bare_python(lambda _: [HEADWAY, "hook", "claude-code"], input=json.dumps(event).encode())
    return Result("hook", times, "× python -c pass", at_most=4)


def big_log(kind, one_turn):
    """A single turn is the worst case: nothing near the end says that the rest can be skipped."""
    with scratch_home():
        log = kind().turn()
        start = log.path.stat().st_size
        for number in range(200):
            output = "src/parser.c:120: warning: unused variable\n" * (1, 5, 20, 300)[number % 4]
            log.step(f"call-{number}", f"make part-{number}", output)
            if not one_turn and number % 20 == 19:
                log.complete().turn()
        block = log.path.read_bytes()[start:]
        with log.path.open("ab") as file:
            file.writelines(block for _ in range(LOG_BYTES // len(block)))
        command = [HEADWAY, "agents", log.call("last").path, "--json"]
        answer = json.loads(subprocess.check_output(command))
        assert (answer["phase"], answer["open_calls"]) == ("tool", 1)
        times = ratio(lambda _: seconds(command), lambda _: seconds([sys.executable, "-c", PARSE_ALL, log.path]), 1)
        peak = int(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, *command]))
    work = f"500 MB {kind.client} log, {'one turn' if one_turn else 'many turns'}"
    yield Result(work, times, "× a json.loads pass", at_most=0.5)
    yield Result(f"{work}: memory", peak / (1024 if sys.platform == "linux" else 1 << 20), "MiB", at_most=60)


def idle_watcher(sessions):
    with scratch_home() as home:
        month_ago = FakeClock(time.time() - 30 * 86400)
        for number in range(sessions):
            log = (Codex, Claude, Gemini)[number % 3](month_ago).turn()
            (folder := log.path.parent.parent / str(number % 300)).mkdir(exist_ok=True)
            if not isinstance(log, Gemini):
                log.path.rename(folder / log.path.name)
        for folder in filter(Path.is_dir, Path.home().rglob("*")):
            os.utime(folder, (month_ago.wall, month_ago.wall))
        seconds([HEADWAY, "agents", "enable"])
        pid = wait_until(lambda: watcher_state(home).pid)
        wait_until(lambda: psutil.Process(pid).num_threads() > 1)
        time.sleep(3)
        before = cpu_seconds(pid)
        time.sleep(IDLE_SECONDS)
        return 100 * (cpu_seconds(pid) - before) / IDLE_SECONDS
