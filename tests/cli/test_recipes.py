"""The examples in the docs, run as they are printed."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from headway.core.launcher.start import watcher_state
from support import HEADWAY, wait_until

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, language, heading=""):
    text = (DOCS / page).read_text()
    return re.findall(rf"(?s)```{language}\n(.*?)```", text[text.index(heading) :])


def recipe(heading, language):
    return examples("recipes.md", language, f"## {heading}")[0]


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.path.dirname(HEADWAY)}", prepend=os.pathsep)

    def run(script):
        options = {"cwd": tmp_path, "stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 60}
        return subprocess.run(["sh", "-ec", script], **options)

    return run


@needs("make")
@pytest.mark.parametrize("command,status", [("true", 0), ("false", 2)])
def test_the_ci_step_keeps_the_status_and_the_output(shell, tmp_path, command, status):
    (tmp_path / "Makefile").write_text(f"test:\n\t@echo testing; {command}\n")
    done = shell(recipe("A CI step", "sh"))
    assert (done.returncode, done.stdout) == (status, "testing\n")


def test_the_cron_line_prints_only_when_a_job_needs_attention(shell, headway):
    line = recipe("cron", "crontab").splitlines()[-1].split(maxsplit=5)[5]
    assert shell(line).stdout == ""
    headway.ok("arm", "--tag", "stuck", "--timeout-seconds", 0.01)
    assert "stuck" in wait_until(lambda: shell(line).stdout)


def test_the_units_command_stays_as_the_watcher(spawn, home):
    (command,) = re.findall(r"ExecStart=\S+/headway (.*)", recipe("A systemd user unit", "ini"))
    service = spawn([HEADWAY, *command.split()])
    wait_until(lambda: watcher_state(home).pid == service.pid)


@needs("tmux")
def test_the_tmux_status_line_shows_the_check(shell, tmp_path):
    (tmp_path / "tmux.conf").write_text(recipe("A tmux status line", "tmux"))
    summary = shell("headway --check").stdout.partition("|")[0].strip()
    # A status line is drawn only for a client, so a second tmux plays the terminal.
    shell("tmux -S outer -f /dev/null new -d -x 150 'TMUX= tmux -S inner -f tmux.conf new sleep 60'")
    try:
        assert summary
        wait_until(lambda: summary in shell("tmux -S outer capture-pane -p").stdout)
    finally:
        shell("tmux -S inner kill-server || true; tmux -S outer kill-server")


def test_a_remote_log_gives_failure_evidence(shell, spawn, headway, tmp_path):
    (tmp_path / "ssh").write_text("#!/bin/sh\nexec tail -F remote.log\n")
    (tmp_path / "ssh").chmod(0o755)
    (tmp_path / "remote.log").write_text("exported table users\nFATAL: out of space\n")
    assert spawn(recipe("A remote job", "sh")).wait(20) == 0
    wait_until(lambda: {seen["verdict"] for seen in headway.json("show", "export")["evidence"]} >= {"failure"})


@pytest.mark.parametrize("page", ["python.md", "recipes.md"])
def test_the_python_examples_run_and_are_watched(engine, page):
    programs = examples(page, "python")
    done = subprocess.run([sys.executable, "-W", "error", "-c", "\n".join(programs)], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    reporting = [job for job in engine.store.jobs.ended(100) if job.total]
    assert reporting and all((job.outcome, job.count) == ("completed", job.total) for job in reporting)
