"""`setup`, with a stand-in for each client that notes how it was called."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from support import HEADWAY


@pytest.fixture
def calls(tmp_path, monkeypatch):
    (folder := tmp_path / "bin").mkdir()
    for name in ("codex", "claude", "gemini"):
        script = f'#!/bin/sh\necho "{name} $*" >>{tmp_path}/calls\n[ "$2" != "$FAILS" ] || {{ echo no such thing >&2; exit 3; }}\n'
        script += f"""case $2 in install|add) echo '[{{"name": "headway"}}]' >{tmp_path}/{name};; uninstall|remove) [ -s {tmp_path}/{name} ] && : >{tmp_path}/{name};;
            list) read -r list <{tmp_path}/{name}; echo "$list";; esac"""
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
    assert done.returncode == 1 and "no such thing" in done.stderr and "marketplace remove" in str(calls())
    (tmp_path / "bin/gemini").unlink()
    assert "not installed" in headway("setup", "gemini").stderr
    assert not [*Path(home.settings_folder).glob("plugins/*")] and not headway.json("agents")["enabled"]


def test_doctor_sees_that_the_hooks_program_has_gone(headway, home, calls):
    headway.ok("setup", "codex")
    Path(home.settings_folder, "plugins/codex/command.json").write_text('["/gone/headway"]')
    assert agents_check(headway)["remedy"] == "Run: headway setup codex"


@pytest.mark.parametrize("client", ["claude", "gemini"])
def test_a_plugin_that_the_user_uninstalled_is_missed_by_doctor_and_not_by_remove(headway, calls, tmp_path, client):
    headway.ok("setup", client)
    (tmp_path / client).write_text("")
    assert "no longer has" in agents_check(headway)["finding"]
    assert "no longer set up" in headway.ok("setup", client, "--remove")


def test_a_plugin_that_the_client_will_not_remove_is_an_error(headway, calls):
    headway.ok("setup", "gemini")
    done = headway("setup", "gemini", "--remove", env=os.environ | {"FAILS": "uninstall"})
    assert done.returncode == 1 and "no such thing" in done.stderr


def test_wait_is_for_the_job_that_is_about_to_take_the_tag(headway, spawn):
    headway.ok("run", "--tag=j", "--", "true")
    spawn(f"sleep 1.5; {HEADWAY} run --tag j -- false")
    assert headway("wait", "j").returncode == 1


def test_each_wait_prints_another_next_one_which_misses_no_evidence(headway):
    headway.ok("arm", "--tag=j")
    first = headway("wait", "j", "--for=0").stdout.rpartition("headway ")[2].split()
    headway.ok("report", "j", "--phase=linking")
    second = headway(*first, "--for=0").stdout
    assert first[:3] == ["wait", "j", "--after"] and "linking" in second and first[3] not in second
    assert "linking" not in headway(*second.rpartition("headway ")[2].split(), "--for=0").stdout


def test_a_hook_imports_nothing_from_the_agents_folder(home, calls, tmp_path):
    subprocess.run([sys.executable, "-m", "headway.cli", "setup", "codex"], cwd=tmp_path, check=True)
    hooks = json.loads(Path(home.settings_folder, "plugins/codex/headway/hooks/hooks.json").read_text())["hooks"]
    (tmp_path / "argparse.py").write_text("open('imported', 'w')")
    subprocess.run(shlex.split(hooks["SessionStart"][0]["hooks"][0]["command"]), input=b"{}", cwd=tmp_path)
    assert not (tmp_path / "imported").exists()
