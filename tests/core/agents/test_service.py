import fcntl
import threading
from pathlib import Path

import pytest

from agent_logs import Codex
from headway.core.agents.switch import set_watching
from headway.core.config.settings import Settings
from headway.core.engine.agents import stored_sessions
from headway.core.watcher import agent_service
from support import wait_until


def readers():
    return [thread for thread in threading.enumerate() if thread.name == "agents"]


@pytest.fixture
def tick(engine, clock, monkeypatch):
    monkeypatch.setattr(agent_service, "PASS_SECONDS", 0.01)
    monkeypatch.setattr(agent_service, "PREFERENCE_SECONDS", 0.01)
    agents = agent_service.AgentService(engine)

    def tick():
        clock.advance(3)
        return agents.tick(clock(), Settings(), True)

    yield tick
    Path(engine.home.preferences).write_text("")
    set_watching(engine, False)
    tick()
    wait_until(lambda: not readers())


def test_nothing_is_read_until_the_preference_says_so(tick, engine, clock, home):
    Codex(clock).turn()
    assert (tick(), readers()) == (False, [])
    Path(home.preferences).write_text("agents = true\n")
    wait_until(tick)
    assert wait_until(lambda: stored_sessions(engine.store))[0].phase == "model"
    Path(home.preferences).write_text("agents = ")
    assert tick(), "a broken file stops no watch"


def test_one_watcher_of_a_home_reads_and_another_takes_over(tick, engine, clock, home):
    Codex(clock).turn()
    set_watching(engine, True)
    with Path(home.path, "agents.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert tick()
        wait_until(lambda: not readers())
        assert stored_sessions(engine.store) == []
    assert wait_until(lambda: tick() and stored_sessions(engine.store))[0].client == "codex"
