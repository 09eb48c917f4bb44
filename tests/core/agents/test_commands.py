"""Real commands, as children of this process, which stands for the client."""

import os
import subprocess
import time
from pathlib import Path

import pytest

from agent_logs import PRIVATE, Claude
from headway.core.clock import now
from headway.core.engine.agents import stored_sessions
from support import wait_until

STEADY = f'i=0; while :; do i=$((i+1)); echo "{PRIVATE} unit $i of 999"; sleep 0.1; done'


@pytest.fixture
def clock():
    return now


@pytest.fixture
def agent(watch, spawn, tmp_path):
    class Agent:
        log = Claude().turn().status("busy")

        def start(self, script, call="1", to_file=True):
            self.log.call(call)
            with open(tmp_path / f"{call}.output", "w") as file:
                spawn(
                    ["sh", "-c", script],
                    stdin=subprocess.DEVNULL,
                    stdout=file if to_file else subprocess.PIPE,
                    start_new_session=True,
                )
            return self

        def incidents(self):
            watch.look()
            return watch.engine.store.incidents.open()

        def is_quiet(self):
            end = time.monotonic() + 3.5
            return wait_until(lambda: self.incidents() or time.monotonic() > end) is True

    watch.limits["tool_warning_seconds"] = 2
    return Agent()


@pytest.fixture
def holder(spawn, tmp_path):
    spawn("(flock lock sleep 99 &)")
    wait_until(lambda: subprocess.run(["flock", "-n", tmp_path / "lock", "true"]).returncode)


@pytest.mark.parametrize("to_file", [True, False])
def test_a_command_that_advances_raises_nothing_and_none_of_it_is_stored(agent, home, to_file):
    assert agent.start(STEADY, to_file=to_file).is_quiet()
    assert not any(PRIVATE.encode() in path.read_bytes() for path in Path(home.path).glob("headway.db*"))


def test_of_two_calls_the_hung_one_is_diagnosed_and_no_helper_is(agent, spawn, holder, headway, home):
    agent.start("echo " + PRIVATE + "; flock lock true").start(STEADY, "2")
    spawn(["cat"], stdin=subprocess.PIPE)
    (incident,) = wait_until(agent.incidents)
    assert incident.cause == "lock" and PRIVATE not in incident.summary
    assert (
        "held by flock" in headway.ok("show", incident.tag)
        and headway.json("why", incident.tag[:-2])["cause"] == "lock"
    )


def test_a_new_watcher_knows_which_command_was_silent_and_which_was_not(agent, watch, holder):
    agent.start(STEADY)
    time.sleep(0.3)
    (incident,) = wait_until(agent.start("flock lock true", "2").incidents)
    before = stored_sessions(watch.engine.store)
    watch.restart()
    assert agent.incidents() == [incident] and stored_sessions(watch.engine.store) == before


def test_a_new_watcher_raises_nothing_for_a_command_that_has_long_been_advancing(agent, watch):
    assert agent.start(STEADY).is_quiet()
    watch.restart()
    assert not agent.incidents()


@pytest.mark.slow
def test_a_command_that_is_found_past_its_window_is_watched_before_it_is_flagged(agent, watch):
    watch.look()
    agent.start(STEADY)
    time.sleep(3.2)
    watch.restart()
    assert agent.is_quiet()


@pytest.mark.slow
@pytest.mark.parametrize(("script", "kinds"), [(STEADY, []), ("flock lock true", ["tool"])], ids=["steady", "hung"])
def test_time_without_a_watcher_is_silence_only_if_the_command_has_not_run(agent, watch, holder, script, kinds):
    agent.start(script)
    wait_until(lambda: agent.incidents() or stored_sessions(watch.engine.store)[0].command_pid)
    time.sleep(2.2)
    watch.restart()
    assert [incident.kind for incident in agent.incidents()] == kinds


def test_a_command_left_running_is_told_once_it_hangs(agent, holder):
    agent.start("flock lock true").log.result("1").complete().status("shell")
    (incident,) = wait_until(agent.incidents)
    assert incident.cause == "lock" and "left running" in incident.summary


def test_what_waits_by_design_raises_nothing(agent):
    agent.start("python3 -m http.server 0 --bind 127.0.0.1").log.result("1")
    agent.start("tail -f /dev/null", "2").log.result("2")
    assert agent.start("sleep 99; make", "3").is_quiet()


def test_a_loop_of_sleeps_is_no_intended_sleep(agent):
    agent.start(f"until [ -e {os.getpid()} ]; do sleep 0.2; done")
    assert wait_until(agent.incidents)[0].kind == "tool"


def test_a_sleep_beside_a_hang_does_not_excuse_it(agent, holder):
    agent.start("sleep 99 & flock lock true")
    assert wait_until(agent.incidents)[0].cause == "lock"


def test_a_subagents_command_counts_for_it(agent):
    agent.log.call("s", name="Agent")
    agent.log = Claude(parent=agent.log).turn()
    assert agent.start(STEADY).is_quiet()


def test_a_prompt_in_its_output_is_not_quoted(agent, tmp_path):
    os.mkfifo(tmp_path / "keys")
    agent.start(f"printf '{PRIVATE}? '; read answer <>keys")
    assert PRIVATE not in wait_until(agent.incidents)[0].summary
