"""Every screen and state, as pictures in `snapshots/`. After a change: pytest tests/tui --snapshot-update"""

import pytest

from headway.core.config import preferences
from headway.core.diagnosis.stacks import with_stacks
from headway.core.model import Diagnosis
from headway.tui.data import armable_processes
from headway.tui.data.armable_processes import Candidate

from .scenes import coding_agents, image_batch, started, working_day
from .stage import User

SMALL, WIDE = (80, 24), (140, 36)
LATER = "escape"


@pytest.fixture
def picture(stage, snap_compare):
    def compare(*keys, size=SMALL, then=None):
        async def play(pilot):
            user = User(pilot)
            await user.settle()
            for key in keys:
                await user.press(key)
            if then:
                await then(user)

        return snap_compare(stage.console(), terminal_size=size, run_before=play)

    return compare


DAY = {
    "jobs": (SMALL, LATER),
    "jobs_wide": (WIDE, LATER),
    "all_evidence_wide": (WIDE, LATER, "o", "e", ["jj"]),
    "output": (SMALL, LATER, "2"),
    "audit_zoomed": (SMALL, LATER, "3", "z", "3"),
    "filter": (SMALL, LATER, "/", ["src/"]),
    "review": (SMALL,),
    "review_wide": (WIDE, "h", ["ccache resumed, parser.o is growing"]),
    "reclassify": (SMALL, "c", ["the link step is silent"], "down", "right", "down", "down", "down", "down"),
    "disarm_refused": (SMALL, "d", "down", "right", "enter"),
    "snooze": (SMALL, "m", ["2h"]),
    "marked": (SMALL, LATER, "space", "j", "space"),
    "marked_stop": (SMALL, LATER, "space", "j", "space", "s", ["lunch"]),
    "sorted": (WIDE, LATER, "S"),
    "stacked_tall": ((100, 44), LATER),
    "search": (SMALL, "l", "/", ["SCOPE"], "enter"),
    "ended": (SMALL, LATER, "G", "enter"),
    "copied": (SMALL, LATER, "C"),
    "help": (SMALL, LATER, "?"),
    "too_small": ((50, 12), LATER),
}


@pytest.mark.parametrize("name", DAY)
def test_day(stage, picture, name):
    working_day(stage)
    size, *keys = DAY[name]
    assert picture(*keys, size=size)


def test_overview(stage, picture):
    """The README's picture."""
    working_day(stage)
    assert picture(LATER, "o", size=(152, 30))


@pytest.mark.parametrize("theme", ["light", "high-contrast"])
def test_theme(stage, picture, theme):
    working_day(stage)
    preferences.save(stage.home, theme=theme)
    assert picture(LATER, size=(120, 30))


def test_no_color(stage, picture, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    working_day(stage)
    assert picture(LATER)


def test_empty(picture):
    assert picture()


def test_palette(stage, picture):
    async def listed(user):
        await user.sees("Theme: light")
        user.app.screen.query_one("Input").cursor_blink = False

    assert picture(":", ["theme"], then=listed)


def test_watcher_down(stage, picture):
    working_day(stage)
    stage.stop_watcher()
    assert picture(LATER)


def test_review_resolved_while_open(stage, picture):
    stage.stall("export-1a", "export-2b", "export-3c", label="nightly export")

    async def resolve(user):
        stage.see("export-2b", "progress", "table orders: 1,200,000 rows")
        await user.sees("needs no answer")

    assert picture("n", then=resolve)


@pytest.mark.parametrize("keys", [[], ["x"]], ids=["review", "stacks"])
def test_review_of_a_python_job(stage, picture, keys):
    stage.arm("pytest-3f2a", label="pytest")
    frames = [("Condition.wait", "/usr/lib/python3.11/threading.py", 320), ("transfer", "/srv/bank.py", 7)]
    dumps = {812: [{"id": 812, "name": "MainThread", "frames": [*frames, ("test_transfer", "/srv/test_bank.py", 11)]}]}
    summary, step = "pytest (pid 812) waits for a lock or condition, with no timeout.", "Find the lock."
    stage.wait(300)
    stage.look(
        "pytest-3f2a", diagnosis=with_stacks(Diagnosis(cause="threads", summary=summary, next_step=step), dumps, [812])
    )
    stage.expire("pytest-3f2a")
    assert picture(*keys)


def test_reviews_stay_in_view(stage, picture):
    stage.stall(*(f"export-{number}" for number in range(6)))
    for number in range(20):
        stage.arm(f"import-{number}")
    assert picture("L", "G")


def test_review_of_an_image_batch(stage, picture):
    stage.stall("export-1a")
    image_batch(stage)
    assert picture("n", "r")


def test_stop_asks_first(stage, picture):
    stage.stall("make-3f2a", label="make -j8")
    started(stage, "make-3f2a", "make -j8", 801)
    assert picture("s", ["wrong branch"], "enter")


def test_arm(stage, picture, monkeypatch):
    commands = [
        "pg_dump --format=directory shop",
        "rsync -a photos/ backup:photos/",
        "python train.py --epochs 40",
        "bash",
    ]
    found = [
        Candidate(4100 - 700 * n, 1, text, stage.clock.wall - 95 * 7**n, 3.0 * 9**n % 500)
        for n, text in enumerate(commands)
    ]
    monkeypatch.setattr(armable_processes, "running_processes", lambda: found)
    assert picture("a", "down")


@pytest.mark.parametrize("size", [SMALL, WIDE], ids=["small", "wide"])
def test_agents(stage, picture, size):
    stage.arm("make-3f2a", label="make -j8")
    coding_agents(stage)
    assert picture("4", size=size)
