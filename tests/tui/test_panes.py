"""What the panes show, as the store changes under them."""

import pytest

from headway.core.engine.agents import SESSIONS
from headway.core.model import Diagnosis, ProcessRow
from headway.core.policy.agents import SessionRow

from .scenes import coding_agents, working_day


def selected(user):
    return next(row for row in user.screen.splitlines() if "▌" in row).split()[2]


def test_the_selection_stays_on_its_job_when_rows_move(stage):
    for tag in ("first", "second", "third"):
        stage.arm(tag)

    async def script(user):
        await user.press("j")
        stage.see("third", "failure", "out of memory")
        await user.sees("! failure third")
        assert user.screen.index("third") < user.screen.index("first")
        assert selected(user) == "second"

    stage.drive(script)


def test_a_long_list_scrolls_and_filters(stage):
    for number in range(40):
        stage.arm(f"job-{number:02}", label="Backup" if number % 10 == 7 else "build")

    async def script(user):
        await user.press("G")
        assert selected(user) == "job-39"
        await user.press("/", ["backup"], "enter", "g")
        assert (selected(user), "/backup: 4 of 40" in user.words, "build" in user.words) == ("job-07", True, False)
        await user.press("/", ["x"], "enter")
        assert "No job matches" in user.words
        await user.press("escape")
        assert "job-01" in user.words

    stage.drive(script)


def test_ended_jobs_linger_then_show_on_request(stage):
    stage.arm("earlier")
    stage.engine.disarm("earlier", "completed")
    stage.arm("watched")

    async def script(user):
        assert "earlier" not in user.words
        stage.engine.disarm("watched", "completed")
        await user.sees("✓ completed watched")
        stage.wait(400)
        await user.sees("Nothing is being watched")
        await user.press("e")
        assert "✓ completed earlier" in user.words

    stage.drive(script)


def test_evidence_follows_until_scrolled_and_filters_by_verdict(stage):
    stage.arm("build")
    for number in range(20):
        stage.see("build", "progress", f"line-{number:02}")

    async def script(user):
        await user.press("tab", "tab", "z")
        await user.press("k")
        assert "paused" not in user.words  # everything fits, so there is nothing to scroll
        for number in range(20, 30):
            stage.see("build", "progress", f"line-{number:02}")
        await user.sees("line-29")
        await user.press("g")
        stage.see("build", "noise", "tick", reason="only the clock changed")
        stage.see("build", "noise", "tock", reason="only the clock changed")
        await user.sees("paused · 1 new")
        assert ("line-00" in user.words, "tock" in user.words) == (True, False)
        await user.press("end")
        assert "tock ×2: only the clock changed" in user.words
        await user.press("v")
        assert ("line-29" in user.words, "tock" in user.words) == (True, False)

    stage.drive(script)


def test_an_agents_review_opens_no_modal(stage):
    coding_agents(stage)

    async def script(user):
        await user.press("4")
        stage.wait(5)
        await user.sees("one tool call is still open")
        assert user.dialog is None

    stage.drive(script)


def test_text_from_jobs_stays_text_everywhere(stage):
    odd = "[/][@click=app.quit]x[b] \x1b]0;t\x07\x9b\u202e漢字 $primary \\"
    stage.arm("odd", label=odd)
    stage.see("odd", "progress", odd)
    stage.print("odd", odd + "\n")
    rows = [ProcessRow(pid=1, depth=0, name=odd, state="running")]
    stage.look("odd", diagnosis=Diagnosis(cause="lock", summary=odd, next_step=odd), blind=[(odd, odd)], processes=rows)
    stage.store.state.put(SESSIONS, "a", SessionRow(tag="a", client=odd, phase="tool", since=0, detail=odd).as_dict())
    stage.wait(301)
    stage.expire("odd")

    async def script(user):
        for keys in (["h", [odd[:24]]], ["escape"], ["2"], ["3"], ["4"], ["/", ["[/]"], "enter"]):
            await user.press(*keys)
            assert "[/][@click=app.quit]x[b]" in user.screen
            assert user.screen.replace("\n", "").isprintable()

    stage.drive(script, size=(160, 40))


@pytest.mark.parametrize("keys", [(), ("escape",)], ids=["review", "jobs"])
def test_every_window_size_is_filled_exactly(stage, keys):
    working_day(stage)

    async def script(user):
        await user.press(*keys)
        for width, height in ((8, 3), (60, 16), (119, 24), (240, 60)):
            await user.pilot.resize_terminal(width, height)
            await user.settle()
            assert [len(row) for row in user.screen.splitlines()] == [width] * height
            assert width < 60 or "No progress for 10 minutes" in user.words

    stage.drive(script)


@pytest.mark.parametrize("jobs", [0, 1, 30])
def test_a_click_on_a_session_opens_the_agents_tab_and_selects_no_job(stage, jobs):
    for number in range(jobs):
        stage.arm(f"import-{number}")
    coding_agents(stage)

    async def script(user):
        before = user.app.dashboard.jobs.selected
        for tag in ("codex-5d0a7c1e", "claude-code-93be02af"):
            await user.press("1")
            await user.click(tag, times=2)
            assert "4 sessions" in user.screen and user.app.dashboard.jobs.selected == before and not user.dialog

    stage.drive(script)


def test_the_cursor_stays_in_view_between_pinned_reviews_and_sessions(stage):
    stage.stall(*(f"export-{number}" for number in range(6)))
    for number in range(8):
        stage.arm(f"import-{number}")
    coding_agents(stage)

    async def script(user):
        await user.press("L", "G")
        for _ in range(13):
            await user.press("k")
            assert "▌" in user.screen

    stage.drive(script)
