"""`setup`, with a stand-in for each client that notes how it was called."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest


@pytest.fixture
def calls(tmp_path, monkeypatch):
    (folder := tmp_path / "bin").mkdir()
    for name in ("codex", "claude", "gemini"):
        script = f'#!/bin/sh\necho "{name} $*" >>{tmp_path}/calls\n[ "$2" != "$FAILS" ] || {{ echo no such thing >&2; exit 3; }}\n'
        (folder / name).write_text(script)
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    return lambda: (tmp_path / "calls").read_text().splitlines()


def agents_check(headway):
    return next(check for check in headway.json("doctor")["checks"] if check["name"] == "agents")


@pytest.mark.parametrize(
    ("client", "way"), [("codex", "yield_time_ms"), ("claude-code", "run_in_background"), ("gemini", "is_background")]
)
def test_it_installs_hooks_that_work_and_the_clients_own_skill_and_removes_them(headway, home, calls, client, way):
    headway.ok("setup", client)
    bundle = Path(home.settings_folder, "plugins", client)
    assert str(bundle) in calls()[0] and agents_check(headway)["status"] == "ok"
    skill = (bundle / "headway/skills/headway/SKILL.md").read_text()
    assert way in skill and skill.count("\n- In ") == 1 and "&" not in skill and "HEADWAY_HOME" not in skill
    hooks = json.loads((bundle / "headway/hooks/hooks.json").read_text())["hooks"]
    event = json.dumps({"session_id": "abc", "hook_event_name": "SessionStart"})
    subprocess.run(shlex.split(hooks["SessionStart"][0]["hooks"][0]["command"]), input=event, text=True, env={})
    assert [session["client"] for session in headway.json("agents")["sessions"]] == [client]
    headway.ok("setup", client, "--remove")
    assert calls()[-1].endswith(" headway") and not bundle.exists() and not headway.json("agents")["enabled"]


def test_removal_leaves_agents_watched_for_whoever_asked_for_that(headway, calls):
    headway.ok("agents", "enable")
    assert "reboot" in agents_check(headway)["finding"]
    headway.ok("setup", "codex"), headway.ok("setup", "codex"), headway.ok("setup", "codex", "--remove")
    assert headway.json("agents")["enabled"]


def test_a_failure_is_quoted_and_leaves_nothing(headway, home, calls, tmp_path):
    done = headway("setup", "claude", env=os.environ | {"FAILS": "install"})
    assert done.returncode == 1 and "no such thing" in done.stderr and "marketplace remove" in calls()[-1]
    (tmp_path / "bin/gemini").unlink()
    assert "not installed" in headway("setup", "gemini").stderr
    assert not [*Path(home.settings_folder).glob("plugins/*")] and not headway.json("agents")["enabled"]


def test_doctor_sees_that_the_hooks_program_has_gone(headway, home, calls):
    headway.ok("setup", "codex")
    Path(home.settings_folder, "plugins/codex/command.json").write_text('["/gone/headway"]')
    assert agents_check(headway)["remedy"] == "Run: headway setup codex"


def test_each_wait_prints_another_next_one_which_misses_no_evidence(headway):
    headway.ok("arm", "--tag=j")
    first = headway("wait", "j", "--for=0").stdout.rpartition("headway ")[2].split()
    headway.ok("report", "j", "--phase=linking")
    second = headway(*first, "--for=0").stdout
    assert first[:3] == ["wait", "j", "--after"] and "linking" in second and first[3] not in second
    assert "linking" not in headway(*second.rpartition("headway ")[2].split(), "--for=0").stdout
