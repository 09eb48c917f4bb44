"""Every test gets a scratch HOME, and whatever it started is ended after it."""

import fcntl
import os
import signal
import subprocess
import uuid
from pathlib import Path

import psutil
import pytest
from pytest_textual_snapshot import SVGImageExtension

from headway.core.config.home import locate
from headway.core.wiring import open_engine
from support import MARK, FakeClock, Headway, end_marked_processes

SNAPSHOTS = Path(__file__).parents[1] / "snapshots"
SVGImageExtension.dirname = classmethod(lambda cls, *, test_location: str(SNAPSHOTS / test_location.basename))

# A suite that is started in the background inherits these as ignored, and would pass that on to what it tests.
signal.signal(signal.SIGINT, signal.default_int_handler)
for number in (signal.SIGHUP, signal.SIGQUIT):
    signal.signal(number, signal.SIG_DFL)

AMBIENT = (
    "HEADWAY_",
    "XDG_",
    "CODEX_",
    "CLAUDE_",
    "GEMINI_",
    "COPILOT_",
    "PI_",
    "SANDBOX_",
    "TEXTUAL_",
    "TMUX",
    "DBUS_",
)
AMBIENT_NAMES = ("NO_COLOR", "FORCE_COLOR", "NOTIFY_SOCKET", "DISPLAY", "WAYLAND_DISPLAY", "PYTHONUNBUFFERED")
AMBIENT_NAMES += ("PYTHONDONTWRITEBYTECODE",)  # or each of thousands of commands would compile Headway anew


@pytest.fixture(autouse=True)
def scratch_environment(tmp_path_factory, monkeypatch):
    mark = uuid.uuid4().hex
    root = tmp_path_factory.mktemp(f"user-{mark[:8]}", numbered=False)
    for name in list(os.environ):
        if (name.startswith(AMBIENT) and not name.startswith("TEXTUAL_SNAPSHOT")) or name in AMBIENT_NAMES:
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(root))
    monkeypatch.setenv("HEADWAY_HOME", str(root / "headway"))
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    monkeypatch.setenv(MARK, mark)
    older = frozenset(psutil.pids())
    yield
    end_marked_processes(mark, older)


@pytest.fixture(autouse=True)
def turn(request, tmp_path_factory):
    """A test marked `alone` loads the whole machine, so no other runs beside it."""
    shared = (
        tmp_path_factory.getbasetemp().parent
        if hasattr(request.config, "workerinput")
        else tmp_path_factory.getbasetemp()
    )
    with open(shared / "turnstile", "w") as turnstile, open(shared / "room", "w") as room:
        fcntl.flock(turnstile, fcntl.LOCK_EX)
        fcntl.flock(room, fcntl.LOCK_EX if request.node.get_closest_marker("alone") else fcntl.LOCK_SH)
        fcntl.flock(turnstile, fcntl.LOCK_UN)
        yield
        fcntl.flock(room, fcntl.LOCK_UN)


@pytest.fixture
def home(scratch_environment):
    return locate()


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def engine(home, clock):
    """An engine on a clock that the test moves, with no watcher behind it."""
    engine = open_engine(home, "test", clock, starts_watcher=False)
    yield engine
    engine.close()


@pytest.fixture
def spawn(tmp_path):
    """Start a process (a string is a shell line) in the test's folder."""
    started = []

    def start(command, **options):
        argv = ["sh", "-c", command] if isinstance(command, str) else [str(word) for word in command]
        defaults = {"cwd": tmp_path, "stdin": subprocess.DEVNULL, "start_new_session": True}
        started.append(subprocess.Popen(argv, **defaults | options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        for stream in (process.stdout, process.stderr):
            if stream:
                stream.close()


@pytest.fixture
def headway(tmp_path, spawn):
    """The installed command, run in the test's folder."""
    return Headway(tmp_path, spawn)
