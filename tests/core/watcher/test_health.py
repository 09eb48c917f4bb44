"""A watcher that cannot start, or does not do its rounds, shows wherever its health is asked for."""

import os
import signal
import time

from headway.core.launcher import start
from headway.core.launcher.lock import claim, write_note
from headway.core.launcher.start import ensure_watcher, has_watcher, watcher_problem, watcher_state
from headway.core.wiring import open_engine
from headway.tui.data.frame import Frame
from headway.tui.data.health_check import HealthCheck
from support import wait_until


def everywhere(headway, home):
    """What each interface says of the watcher, and the exit status of --check."""
    engine = open_engine(home, "test")
    engine.announce_work()
    console = HealthCheck().check(engine, Frame(now=engine.clock()), engine.clock())
    engine.close()
    check = headway("--check")
    texts = [headway("arm").stderr, headway.ok("status"), check.stdout, " ".join(console.problems)]
    return texts, check.returncode, headway.json("metrics")["headway_watcher_up"][0]["value"]


def test_a_watcher_that_works_is_no_problem_anywhere(headway, home, store):
    assert headway("arm", "--tag=job").stderr == ""
    texts, code, up = everywhere(headway, home)
    assert (texts[0], texts[3], code, up, watcher_problem(home)) == ("", "", 0, 1, None)
    assert has_watcher(home, store.jobs.by_tag("job"))
    assert not has_watcher(home, store.jobs.by_tag("job").replace(place="1-a-b-c-d:"))


def test_a_lock_that_cannot_be_opened(headway, home, store):
    os.mkdir(home.watcher_lock(watcher_state(home).name))
    headway.ok("arm")
    texts, code, up = everywhere(headway, home)
    assert all("watcher cannot start" in text and "Is a directory" in text for text in texts)
    assert (code, up, ensure_watcher(home)) == (1, 0, False) and "Is a directory" in watcher_problem(home)


def test_a_watcher_that_dies_as_it_starts_gives_its_cause_until_it_is_mended(install, home):
    assert install("arm").stderr == ""
    os.kill(watcher_state(home).pid, signal.SIGKILL)
    wait_until(lambda: not watcher_state(home).running)
    (install.site / "humanize").rename(install.site / "aside")
    cause = "the watcher cannot start: ModuleNotFoundError: No module named 'humanize'"
    armed = install("arm", "--tag=job")
    assert (armed.returncode, armed.stdout) == (0, "job\n") and cause in armed.stderr
    assert cause in install("status").stdout
    (install.site / "aside").rename(install.site / "humanize")
    assert install("arm").stderr == ""


def test_the_cause_stands_while_another_try_is_starting(home, store, monkeypatch):
    monkeypatch.setattr(start, "RETRY_SECONDS", 0)
    monkeypatch.setenv("PYTHONHOME", "/nowhere")
    assert ensure_watcher(home)
    cause = wait_until(lambda: watcher_problem(home))
    ensure_watcher(home)
    assert cause.startswith("the watcher cannot start: ") and watcher_problem(home) == cause
    monkeypatch.delenv("PYTHONHOME")
    wait_until(lambda: ensure_watcher(home) and watcher_problem(home) is None)


def test_rounds_that_fail(headway, home, store):
    headway.ok("arm", "--tag=job")
    store.database.rows("ALTER TABLE state RENAME TO aside")
    wait_until(lambda: "no such table: state" in (watcher_problem(home) or ""))
    assert time.time() - watcher_state(home).looked_at >= start.FAILING_SECONDS
    store.database.rows("ALTER TABLE aside RENAME TO state")
    wait_until(lambda: watcher_problem(home) is None)


def test_a_stuck_watcher_of_another_place(headway, home, store):
    headway.ok("arm")
    lock = claim(home, "1-a-b-c-d")
    write_note(lock, time.time() - 60)
    texts, code, up = everywhere(headway, home)
    os.close(lock)
    assert all("has not looked for 6" in text for text in texts) and (code, up) == (1, 0)


def test_a_suspend_or_clock_step_is_no_lapse(home, store):
    lock = claim(home)
    write_note(lock, time.time() - 3600, looked_mono=time.monotonic())
    assert watcher_problem(home) is None
    write_note(lock, time.time(), looked_mono=time.monotonic() - 60)
    assert "has not looked for 60 seconds" in watcher_problem(home)
    os.close(lock)


def test_a_lock_file_that_is_deleted_is_made_again(headway, home, store):
    headway.ok("arm")
    before = watcher_state(home)
    os.unlink(home.watcher_lock(before.name))
    assert wait_until(lambda: watcher_state(home).pid) == before.pid
