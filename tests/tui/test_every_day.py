"""Finding, marking and reading jobs in the console."""

import shutil
import subprocess

import pytest

from headway.core.model import Diagnosis
from headway.core.system.whereabouts import tmux_server
from headway.tui.keys import ALL_KEYS
from headway.tui.screens.confirm import ConfirmScreen
from headway.tui.screens.ended import EndedScreen
from headway.tui.screens.help import HelpScreen
from headway.tui.screens.reader import ReaderScreen
from headway.tui.screens.review import ReviewScreen
from support import Terminal, wait_until

from .scenes import started, working_day


@pytest.mark.parametrize(
    ("words", "tag"),
    [("epochs", "python-77aa"), ("corpus", "wget-91c0"), ("%4", "rsync-5e1b"), ("pts/5", "deploy.sh-c4d7")],
)
def test_the_filter_finds_a_command_a_folder_and_a_terminal(stage, words, tag):
    working_day(stage)

    async def script(user):
        await user.press("escape", "2", "/", [words], "enter")
        assert [job.tag for job in user.app.dashboard.jobs.items] == [tag]
        await user.press("/", ["zzz"], "enter")
        assert "Building" not in user.words and "No job is selected" in user.words

    stage.drive(script)


def test_one_answer_goes_to_all_marked_jobs_or_to_none(stage):
    stage.stall("a", "b", "c")
    stage.engine.heartbeat("b", "seen at work")

    async def script(user):
        await user.press("L", "space", "j", "space", "h", ["seen at work"], "enter")
        assert "Refused: b: this note only repeats" in user.words and stage.engine.job("a").state == "stalled"
        await user.press("escape", "m", ["2h"], "enter")
        assert [bool(stage.engine.job(tag).snoozed_until) for tag in "abc"] == [True, True, False]
        assert "marked" not in user.words

    stage.drive(script)


def test_reviews_stay_in_view_and_first_in_every_order(stage):
    stage.stall("late")
    for number in range(30):
        stage.wait(1)
        stage.arm(f"job-{number}")

    async def script(user):
        await user.press("escape", "G")
        assert "late" in user.words and "job-29" in user.words and "job-3 " not in user.words
        await user.click("late")
        assert user.app.dashboard.jobs.selected.tag == "late"
        await user.press("S")
        assert [job.tag for job in user.app.dashboard.jobs.items[:3]] == ["late", "job-29", "job-28"]

    stage.drive(script)


def test_the_first_error_of_a_long_output_is_found_and_read_in_full(stage):
    stage.arm("build")
    started(stage, "build", "make", 801)
    stage.print("build", f"ok\n[b]ERROR[/b] {'x' * 150} end\n" + "line\n" * 5000 + "error: again\n")

    async def script(user):
        await user.press("l")
        await user.sees("5,003 lines")
        await user.press("/", ["error"], "enter")
        assert "[b]ERROR[/b]" in user.words and "x end" in user.words and "match 1 of 2" in user.words
        await user.press("n")
        assert "error: again" in user.words and "match 2 of 2" in user.words
        await user.press("G")
        stage.print("build", "fresh\n")
        await user.sees("fresh")

    stage.drive(script)


@pytest.mark.parametrize(
    ("step", "copied"),
    [
        ("For x (pid 4): Continue it with fg, or: kill -CONT 455", "kill -CONT 455"),
        ("Ask a: kill $(x)", "Ask a: kill $(x)"),
    ],
)
def test_the_suggested_command_is_copied(stage, step, copied):
    stage.arm("job")
    stage.look("job", diagnosis=Diagnosis(cause="lock", summary="", next_step=step))

    async def script(user):
        await user.press("C")
        assert user.app.clipboard == copied

    stage.drive(script)


@pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")
def test_the_jobs_tmux_pane_is_gone_to(stage, spawn, monkeypatch, tmp_path):
    def tmux(*words):
        return subprocess.check_output(["tmux", "-S", tmp_path / "s", *words], text=True).strip()

    tmux("new", "-d", "sleep 99")
    pane = tmux("new-window", "-dP", "-F#{pane_id}", "sleep 99")
    monkeypatch.setenv("TMUX", server := tmux("display", "-p", "#{socket_path},#{pid},0"))
    stage.arm("job", whereabouts={"tmux_pane": pane, "tmux_server": tmux_server(server)})

    async def script(user):
        await user.press("T")

    with Terminal(spawn, ["env", "-u", "TMUX", "TERM=xterm", "tmux", "-S", tmp_path / "s", "attach"]):
        wait_until(lambda: tmux("list-clients"))
        stage.drive(script)
        assert tmux("display", "-p", "#{pane_id}") == pane


def test_a_form_asks_before_it_refuses(stage):
    stage.stall("job")

    async def script(user):
        for key in "hcbds":
            await user.press("escape", key)
            assert ("refused" in user.words) == (key == "s")  # no words could give it a process

    stage.drive(script)


def test_a_letter_means_the_same_on_every_screen():
    same = {"choose": "review", "ask": "filter", "leave": "app.help"}
    meanings = {}
    pairs = [(key.key, key.action) for key in ALL_KEYS]
    for screen in (ReviewScreen, ReaderScreen, EndedScreen, ConfirmScreen, HelpScreen):
        pairs += [(key, binding.action) for binding in screen.BINDINGS for key in binding.key.split(",")]
    for key, action in pairs:
        name, bracket, rest = action.partition("(")
        meanings.setdefault(key, set()).add(same.get(name, name) + bracket + rest)
    assert {key: found for key, found in meanings.items() if len(key) == 1 and len(found) > 1} == {}


def test_a_review_that_resolved_itself_makes_way(stage):
    stage.stall("first")

    async def script(user):
        stage.see("first", "progress", "row 2")
        await user.sees("needs no answer")
        stage.stall("second")
        await user.sees("Review 1 of 1 · second")

    stage.drive(script)


def test_a_tall_window_is_used_for_jobs(stage):
    for number in range(35):
        stage.arm(f"job-{number}")

    async def script(user):
        assert "job-0 " in user.words and "job-34" in user.words

    stage.drive(script, (160, 48))
