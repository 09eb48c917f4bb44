"""The installed command on a real terminal, with the real watcher."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from support import HEADWAY, MARK, wait_until

pytestmark = pytest.mark.slow

needs_tmux = pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")


class Terminal:
    def __init__(self, socket):
        self._tmux = ["tmux", "-u", "-f", os.devnull, "-S", socket]

    def __call__(self, *words):
        return subprocess.run([*self._tmux, *words], capture_output=True, encoding="utf-8", check=True).stdout

    def open(self, *command):
        self("new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", '"$@"; echo "exit $?"; read _', "sh", *command)

    def shows(self, pattern):
        return wait_until(lambda: re.search(pattern, self("capture-pane", "-p")), timeout=40)


@pytest.fixture
def terminal():
    # A socket's path must be short. The server ends with the test's other processes.
    with tempfile.TemporaryDirectory() as folder:
        yield Terminal(os.path.join(folder, "tmux"))


@needs_tmux
def test_a_hung_job_is_reviewed_and_a_killed_watcher_comes_back(terminal, headway):
    terminal.open("env", "NO_COLOR=1", HEADWAY)
    terminal.shows("Nothing is being watched")
    job = headway.start("run", "--quiet", "--tag", "hung", "--timeout-seconds", "1", "--", "sleep", "600")
    terminal.shows("Review 1 of 1 · hung")
    assert terminal("display", "-p", "#{pane_title}").strip() == "! 1 needs review - Headway"
    terminal("send-keys", "b", "quite alive", "Down", "a long nap", "Enter")
    terminal.shows(r"● armed +hung")
    terminal("send-keys", "3")
    terminal.shows("restored: quite alive")
    assert not re.search(r"[\[;][34]8;[25];", terminal("capture-pane", "-p", "-e"))

    killed = headway.json("status")["watcher_pid"]
    lock = next(Path(os.environ["HEADWAY_HOME"]).glob("watcher-*.lock"))
    os.kill(killed, signal.SIGKILL)
    wait_until(lambda: lock.read_text().split()[1:] not in ([], [str(killed)]))
    terminal.shows("watcher ok")

    terminal("send-keys", "q")
    terminal.shows("exit 0")
    ours = [entry["action"] for entry in headway.json("audit") if entry["actor"].endswith("console")]
    assert (ours, job.poll()) == (["reclassify", "heartbeat"], None)


@needs_tmux
@pytest.mark.parametrize("ending", ["quit", "hang-up"])
def test_the_demo_runs_real_jobs_and_leaves_nothing(terminal, tmp_path, ending):
    terminal.open("env", f"TMPDIR={tmp_path}", HEADWAY, "demo")
    terminal.shows("5 armed")
    if ending == "quit":
        terminal.shows(r"\? input +upgrade")
        terminal.shows("× failed +tests")
        terminal.shows("migrate .* waits: lock")
        terminal("send-keys", "C-c")
        terminal.shows("exit 0")
    terminal("kill-server")

    def left_running():
        everyone = psutil.process_iter(["environ"])
        return [one for one in everyone if (one.info["environ"] or {}).get(MARK) == os.environ[MARK]]

    wait_until(lambda: not left_running() and not list(tmp_path.iterdir()))
    assert not os.path.exists(os.environ["HEADWAY_HOME"])


@needs_tmux
def test_a_store_that_cannot_open_is_one_line(terminal, home):
    os.mkdir(home.path)
    Path(home.store).write_text("not a database, though long enough to be taken for one")
    terminal.open(HEADWAY)
    terminal.shows(r"(?s)^headway: the store .*exit 1")


@needs_tmux
def test_being_terminated_restores_the_terminal(terminal):
    terminal.open(HEADWAY)
    terminal.shows("Nothing is being watched")
    [console] = psutil.Process(int(terminal("display", "-p", "#{pane_pid}"))).children()
    console.terminate()
    terminal.shows("exit 143")
    assert terminal("display", "-p", "#{alternate_on} #{mouse_any_flag}").split() == ["0", "0"]


def test_the_demo_needs_a_terminal(headway):
    done = headway("demo")
    assert (done.returncode, done.stderr) == (2, "headway: the demo opens the console, which needs a terminal\n")
