"""The scripts, in the shells themselves."""

import os
import pty
import shutil
import subprocess

import pytest

from headway.core.config.home import locate
from headway.core.model import ArmRequest
from headway.core.wiring import open_engine
from support import HEADWAY

# What is typed, and what the last word becomes after Tab.
CASES = {
    "headway heartb": "heartbeat",
    "headway run --timeout-": "--timeout-seconds",
    "headway run --class mar": "marathon",
    "headway arm --log build.l": "build.log",
    "headway heartbeat night": "nightly-live",
    "headway show nightly-e": "nightly-ended",
    "headway stop nightly-live --reason c": "cancelled",
    "headway snooze --home other els": "elsewhere",
    "headway run -- headwa": "headway",
    "headway run --quiet -- cat build.l": "build.log",
}
START = {
    "bash": (["bash", "--norc", "-i"], 'eval "$(headway completion bash)"'),
    "zsh": (["zsh", "-f", "-i"], 'bindkey -e; autoload -U compinit; compinit -u -D; eval "$(headway completion zsh)"'),
}


@pytest.fixture(autouse=True)
def jobs(engine, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(HEADWAY), prepend=os.pathsep)
    (tmp_path / "build.log").touch()
    engine.arm(ArmRequest(tag="nightly-live"))
    engine.arm(ArmRequest(tag="nightly-ended"))
    engine.disarm("nightly-ended", "completed")
    other = open_engine(locate(tmp_path / "other"), "test", starts_watcher=False)
    other.arm(ArmRequest(tag="elsewhere"))
    other.close()


def need(shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")


@pytest.mark.parametrize("shell", START)
def test_tab_completes(spawn, tmp_path, shell):
    need(shell)
    argv, loading = START[shell]
    keyboard, terminal = pty.openpty()
    process = spawn(argv, stdin=terminal, stdout=terminal, stderr=terminal, env=os.environ | {"TERM": "vt100"})
    os.close(terminal)
    # After Tab, Ctrl-A and Ctrl-E turn the completed line into one that records itself.
    lines = [loading, *(f"{typed}\t\x01echo \x05 >> lines" for typed in CASES), "exit\n"]
    os.write(keyboard, "\n".join(lines).encode())
    spawn(["cat"], stdin=keyboard, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    process.wait(30)
    os.close(keyboard)
    assert [line.split()[-1] for line in (tmp_path / "lines").read_text().splitlines()] == list(CASES.values())


def test_fish_completes(tmp_path):
    need("fish")
    asks = "; ".join(f"complete -C '{typed}' | head -n 1 | cut -f 1" for typed in CASES)
    script = f"headway completion fish | source; {asks}"
    offered = subprocess.check_output(["fish", "--no-config", "-c", script], cwd=tmp_path, text=True)
    assert offered.split() == list(CASES.values())


def test_tab_makes_no_home_and_starts_no_watcher(headway, home, tmp_path):
    assert headway.ok("completion", "--tags", "live", "headway", "--home", "absent") == ""
    assert headway.ok("completion", "--tags", "live") == "nightly-live"
    assert not (tmp_path / "absent").exists()
    assert not [name for name in os.listdir(home.path) if name.startswith("watcher")]


@pytest.mark.parametrize("words", [[], ["csh"]])
def test_the_shell_must_be_named(headway, words):
    done = headway("completion", *words)
    assert done.returncode == 2 and "fish" in done.stderr
