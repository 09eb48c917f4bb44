"""Trouble is shown, and the console recovers from it by itself."""

import fcntl
import os
import shutil
import sqlite3
from pathlib import Path

import pytest

from headway.core.config import preferences
from headway.core.model import ArmRequest
from headway.core.policy.decision import Decision
from headway.core.wiring import open_engine
from headway.themes.catalogue import load_themes
from headway.tui import app
from headway.tui.bell_and_title import BellAndTitle
from headway.tui.data.frame import Frame, Health


def test_a_locked_store_is_shown_and_loses_no_note(stage, monkeypatch):
    monkeypatch.setattr(app, "ACT_BUSY_SECONDS", 0.05)
    stage.arm("build")
    other = sqlite3.connect(stage.home.store, isolation_level=None)

    async def script(user):
        other.execute("BEGIN IMMEDIATE")
        for _ in range(2):
            stage.wait(1)
            await user.settle()
        assert "is locked by another process" in user.words
        await user.press("h", ["40 MB more"], "enter")
        assert "Not done: the store" in user.words
        other.execute("ROLLBACK")
        stage.wait(1)
        await user.press("enter")
        assert "locked" not in user.words

    stage.drive(script, size=(200, 30))
    other.close()
    assert [entry.facts["justification"] for entry in stage.audited()] == ["40 MB more"]


def test_an_answer_that_waits_for_the_store_blocks_nothing_and_is_told_later(stage, monkeypatch):
    monkeypatch.setattr(app, "ACT_BUSY_SECONDS", 60)
    stage.arm("build")
    other = sqlite3.connect(stage.home.store, isolation_level=None)

    async def script(user):
        await user.press("h", ["40 MB more"])
        other.execute("BEGIN IMMEDIATE")
        await user.pilot.press("enter")
        await user.press("escape")
        assert (user.dialog, stage.audited()) == (None, [])
        other.execute("ROLLBACK")
        await user.sees("build: clock reset")

    stage.drive(script)
    other.close()


def test_a_stuck_or_dead_watcher_never_looks_calm(stage):
    stage.arm("build")

    async def script(user):
        assert "watcher ok" in user.words
        stage.clock.advance(30)
        await user.sees("has not looked for 30 seconds")
        stage.wait(1)
        await user.sees("watcher ok")
        stage.stop_watcher()
        stage.wait(1)
        await user.sees("watcher down")

    stage.drive(script)


def test_a_job_that_another_namespace_watches_needs_no_watcher_here(stage):
    stage.arm("sandboxed")
    stage.apply("sandboxed", lambda job, _: Decision(job=job.replace(namespace="1", place="")))
    stage.stop_watcher()

    async def script(user):
        assert "watcher down" in user.words
        with open(stage.home.watcher_lock("1"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            stage.wait(1)
            os.utime(lock.name, (stage.clock.wall, stage.clock.wall))
            await user.sees("watcher ok")

    stage.drive(script)


def test_a_store_that_is_damaged_then_replaced_is_followed(stage):
    stage.arm("before")

    async def script(user):
        shutil.rmtree(stage.home.path)
        Path(stage.home.path).mkdir()
        Path(stage.home.store).write_text("not a database, though long enough to be taken for one")
        await user.sees("store unreadable")
        shutil.rmtree(stage.home.path)
        engine = open_engine(stage.home, "test", stage.clock, starts_watcher=False)
        engine.arm(ArmRequest(tag="after"))
        engine.close()
        await user.sees("● armed after")
        assert "unreadable" not in user.words

    stage.drive(script)


def test_an_old_entry_that_was_edited_shows_when_the_audit_tab_opens(stage):
    stage.arm("first")
    stage.arm("second")

    async def script(user):
        stage.store.database.rows("DROP TRIGGER audit_keeps_text")
        stage.store.database.rows("UPDATE audit SET at = 'never' WHERE seq = 1")
        await user.press("3")
        await user.sees("CHAIN BROKEN: entry 1 does not match its hash")

    stage.drive(script)


def write_theme(home, name, text):
    path = Path(home.settings_folder, "themes", f"{name}.toml")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("night", 'primary = "blurple"', "'blurple' is not a colour"),
        ("night", "primary = 3", "3 is not a colour"),
        ("night", 'colour = "red"', "unknown key colour"),
        ("night", 'dark = "yes"', "dark must be true or false"),
        ("night", "primary = ", "not valid TOML"),
        ("my night", "", "rename the file"),
    ],
)
def test_a_broken_theme_fails_alone(home, name, text, cause):
    write_theme(home, name, text)
    write_theme(home, "paper", 'dark = false\nprimary = "navy"')
    themes, [problem] = load_themes(home)
    assert f"{name}.toml" in problem
    assert cause in problem
    assert list(themes) == ["dark", "light", "high-contrast", "paper"]
    assert (themes["paper"].primary, themes["paper"].background) == ("#000080", themes["light"].background)


def test_the_manuals_theme_loads(home):
    manual = (Path(__file__).parents[2] / "docs" / "console.md").read_text(encoding="utf-8")
    write_theme(home, "paper", manual.split("```toml")[1].split("```")[0])
    themes, problems = load_themes(home)
    assert (themes["paper"].background, problems) == ("#FDF6E3", [])


def test_broken_settings_are_named_and_choices_are_remembered(stage):
    write_theme(stage.home, "night", 'primary = "blurple"')
    write_theme(stage.home, "2paper", "dark = false")
    Path(stage.home.config).write_text("[classes]\nfast = -1")
    preferences.save(stage.home, theme="night", agents=True)

    async def script(user):
        assert "night.toml: 'blurple' is not a colour" in user.words
        assert "config.toml: classes.fast must be" in user.words
        await user.press("t", "t", "t", "|")

    stage.drive(script, size=(200, 30))
    assert preferences.load(stage.home) == {"theme": "2paper", "layout": "stacked", "agents": True}
    assert stage.console().theme == "2paper"


@pytest.mark.parametrize("rings", [True, False])
def test_the_bell_rings_once_for_incidents_that_open_together(stage, rings):
    stage.stall("first", "second")
    written = []
    bell = BellAndTitle(written.append, print)
    frame = Frame(now=stage.clock(), incidents=stage.store.incidents.open(), health=Health(rings=rings))
    for shown in (frame, frame, frame.replace(incidents=[])):
        bell.update(shown)
    assert sum(text.startswith("\a") for text in written) == rings
    assert written[-2:] == ["\x1b]2;! 2 need review - Headway\x1b\\", "\x1b]2;Headway\x1b\\"]
