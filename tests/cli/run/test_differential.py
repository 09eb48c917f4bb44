"""Commands, destinations, process groups and signals: each case runs bare and wrapped, and both must look the same."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import HEADWAY, Terminal, python

pytestmark = pytest.mark.slow

RUN = [HEADWAY, "run", "--"]
DESTINATIONS = ("terminal", "pipe", "file", "append", "shared", "closed")
PLACES = ("group", "shared", "session")
SELF_PORTRAIT = """
    import fcntl, os, signal, stat, termios

    def ask(question):
        try:
            return question()
        except (OSError, termios.error):
            return "fails"

    facts = [os.getpgrp() == os.getpid(), os.getsid(0) == os.getpid(), sorted(os.listdir("/dev/fd"))]
    facts.append(ask(lambda: os.tcgetpgrp(os.open("/dev/tty", os.O_RDWR)) == os.getpgrp()) if "PIPE" not in os.environ else 0)
    for fd in (1, 2):
        facts += [
            ask(lambda: oct(os.fstat(fd).st_mode)),
            ask(lambda: fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_APPEND),
            ask(lambda: os.lseek(fd, 0, os.SEEK_CUR)),
            ask(lambda: termios.tcgetattr(fd)),
            ask(lambda: termios.tcgetwinsize(fd)),
            ask(lambda: os.tcgetpgrp(fd) == os.getpgrp()),
            ask(lambda: os.path.sameopenfile(0, fd)) if os.getsid(0) != os.getpid() else 0,
        ]
    open("heard", "w").write(repr(facts))
"""
COMMANDS = {
    "what it can find out": python(SELF_PORTRAIT),
    "output and a status": ["sh", "-c", "seq 3000; printf 'a\\r\\n\\0\\377b' >&2; exit 7"],
    "death by a signal": ["sh", "-c", "echo last words; kill -ABRT $$"],
    "a signal to its own group": ["sh", "-c", "trap 'echo got >>heard' USR1; kill -USR1 -$$ 2>&-; echo $?"],
}
# One thread takes each signal in turn, so that none is merged with another and a second copy would show.
LISTENER = """
    import os, signal
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    heard, number = open("heard", "a", buffering=1), 0
    while print(int(number), file=heard) or number != signal.SIGRTMAX:
        number = signal.sigwait(signal.valid_signals())
"""
CATCHABLE = sorted(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP})
SENT = [number for number in CATCHABLE if number <= signal.SIGRTMIN + 1]


@pytest.fixture
def compare(spawn, tmp_path):
    def outcome(argv, **spec):
        spec = {"argv": argv, "signals": [], "ignored": []} | spec
        caller = [sys.executable, "-IS", Path(__file__).with_name("caller.py"), json.dumps(spec)]
        with Terminal(spawn, caller, size=(31, 97)) as terminal:
            status, shown = terminal.finish()
        assert status == 0, shown
        return json.loads((tmp_path / "seen.json").read_text()) | {"shown": shown}

    def compare(argv, **spec):
        bare = outcome(argv, **spec)
        assert outcome([*RUN, *argv], **spec) == bare, (argv, spec)
        return bare

    return compare


@pytest.mark.parametrize("destination", DESTINATIONS)
def test_commands(compare, destination, monkeypatch):
    if destination == "pipe":
        monkeypatch.setenv("PIPE", "1")  # there, a command that leads its group gets the terminal when it first uses it
    for place in PLACES:
        for argv in COMMANDS.values():
            compare(argv, destination=destination, place=place)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("destination", ["terminal", "pipe", "append", "closed"])
def test_each_signal_arrives_once(compare, destination, place):
    signals = [[number, target] for target in ("pid", "group") for number in SENT] + [[signal.SIGRTMAX, "pid"]]
    ignored = [signal.SIGHUP, signal.SIGINT, signal.SIGQUIT]  # as after `nohup … &` in a script
    seen = compare(python(LISTENER), destination=destination, place=place, signals=signals, ignored=ignored)
    assert seen["heard"] == ["0", *(str(int(number)) for number, _ in signals)]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("destination", ["terminal", "pipe"])
def test_a_signal_for_the_group_reaches_the_children_and_one_for_the_pid_does_not(
    compare, destination, place, tmp_path
):
    # The child holds a lock, which shows when it has gone.
    script = "exec 9>lock; flock 9; sleep 99 >&- 2>&- & exec 9>&-; echo $! >child; echo up >heard; wait"
    for number, target, survives in ((signal.SIGKILL, "group", False), (signal.SIGTERM, "pid", True)):
        if survives:
            script = script.replace("exec 9>lock; flock 9", "trap '' HUP").replace("wait", "wait; exit")
        seen = compare(["sh", "-c", script], destination=destination, place=place, signals=[[number, target]])
        assert seen["status"] == -number
        if survives:
            assert "sleep" in Path(f"/proc/{int((tmp_path / 'child').read_text())}/cmdline").read_text()
        else:
            subprocess.run(["flock", tmp_path / "lock", "true"], timeout=10, check=True)


WRITER = """
    import os, sys
    for _ in range(4000):
        os.write(1, sys.argv[1].encode() * 300 + b"\\n" * ("lines" in sys.argv))
"""


@pytest.mark.parametrize("destination", ["pipe", "terminal"])
def test_whole_writes_stay_whole(spawn, destination):
    """Into a pipe also without newlines, which leaves nothing in the bytes to say where a write ends."""
    kind = "lines" if destination == "terminal" else ""
    argv = ["sh", "-c", f'for letter in a b c; do "$@" $letter {kind} & done; wait', "sh", *RUN, *python(WRITER)]
    if destination == "terminal":
        with Terminal(spawn, argv) as terminal:
            records = terminal.finish()[1].split()
    else:
        data = subprocess.run(argv, stdout=subprocess.PIPE, timeout=60).stdout
        records = [data[start : start + 300] for start in range(0, len(data), 300)]
    assert sorted(records) == [letter * 300 for letter in (b"a", b"b", b"c") for _ in range(4000)]
