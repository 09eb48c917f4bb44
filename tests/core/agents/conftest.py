import pytest

from agent_logs import FORMATS
from headway.core.agents.monitor import SETTLE_SECONDS, Monitor
from headway.core.agents.switch import set_watching
from headway.core.config.settings import DETECTORS, Settings
from headway.core.engine.agents import stored_sessions
from headway.core.wiring import open_engine


class Watch:
    """The watcher's passes, one at a time, on the test's clock. Like the watcher, it has its own connection."""

    def __init__(self, home, clock):
        self.engine, self.clock, self.limits = (
            open_engine(home, "test", clock, starts_watcher=False),
            clock,
            dict(DETECTORS),
        )
        self.restart()

    def restart(self):
        self.monitor = Monitor(self.engine)

    def look(self):
        self.monitor.look(Settings(detectors=self.limits))

    def after(self, seconds=0):
        """The open incidents after that long."""
        self.clock.advance(seconds)
        self.look()
        return sorted((incident.kind, incident.severity) for incident in self.engine.store.incidents.open())

    def settled(self):
        self.after()
        return self.after(SETTLE_SECONDS)

    @property
    def rows(self):
        self.settled()
        return stored_sessions(self.engine.store)

    @property
    def row(self):
        (row,) = self.rows
        return row

    @property
    def history(self):
        return [(incident.kind, incident.resolution) for incident in self.engine.store.incidents.recent()]


@pytest.fixture
def watch(engine, home, clock):
    set_watching(engine, True)
    watch = Watch(home, clock)
    yield watch
    watch.engine.close()


@pytest.fixture(params=FORMATS)
def log(request, clock):
    """A session with no turn yet, in each format."""
    return request.param(clock)
