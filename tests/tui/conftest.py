import time

import pytest

from headway.core.engine import ledger

from .stage import Stage


@pytest.fixture
def stage(engine, clock, monkeypatch):
    """A store to fill and a console to drive, with the same time zone and user name on every machine."""
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        patch.setattr(ledger, "user_name", lambda: "ops")
        engine.ledger = ledger.Ledger(engine.store, "test")
        time.tzset()
        stage = Stage(engine, clock)
        yield stage
        stage.stop_watcher()
    time.tzset()
