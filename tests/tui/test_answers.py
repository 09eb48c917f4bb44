"""Each action, from its keys to its audit entry."""

import signal

import pytest
from textual import events

from headway.core.errors import Refusal

from .scenes import image_batch


def summary(stage):
    return [(entry.action, entry.tag, entry.refused) for entry in stage.audited()]


def test_a_note_typed_in_one_burst_reaches_its_field_whole(stage):
    stage.arm("first")
    stage.arm("second")

    async def script(user):
        await user.press("j", "h", ["quite a lot: 40 MBx"], "backspace", [" [b]done[/]"], "enter")
        assert user.dialog is None
        await user.sees("second: clock reset")

    stage.drive(script)
    assert summary(stage) == [("heartbeat", "second", False)]
    assert stage.audited()[0].facts["justification"] == "quite a lot: 40 MB [b]done[/]"


def test_a_pasted_note_keeps_every_line_and_no_escape(stage):
    stage.arm("build")

    async def script(user):
        await user.press("h")
        user.app.post_message(events.Paste("one\x1b]0;title\x07\ntwo"))
        await user.sees("Note one two")
        await user.press("enter")

    stage.drive(script)
    assert stage.audited()[0].facts["justification"] == "one two"


def test_a_refusal_is_foretold_then_audited_and_the_draft_survives(stage):
    stage.stall("build")

    async def script(user):
        await user.press("d", "down", "right")
        await user.sees("Fill in Note")
        assert stage.audited() == []
        await user.press("enter")
        assert "Refused: failed needs positive" in user.words
        assert "--observed" not in user.words
        await user.press("up", ["HTTP 500"], "enter")
        assert user.dialog is None

    stage.drive(script)
    assert summary(stage) == [("disarm", "build", True), ("disarm", "build", False)]
    assert stage.audited()[1].facts["attested"]
    assert (stage.engine.job("build").outcome, stage.engine.job("build").ending) == ("failed", "HTTP 500")


def test_reclassifying_cites_the_chosen_record_and_leaves_the_review_open(stage):
    stage.arm("build")
    stage.see("build", "progress", "linking")
    stage.see("build", "progress", "stripping")
    stage.wait(301)
    stage.expire("build")

    async def script(user):
        await user.press("c", ["LTO"], "down", "right", "down", "down", "down", "down", "down")
        stage.see("build", "failure", "a newer record moves the rows")
        await user.sees("a newer record")
        await user.press("enter")
        assert "it is still stalled" in user.words

    stage.drive(script)
    [entry] = stage.audited()
    assert (entry.action, entry.facts["evidence"]["text"]) == ("reclassify", "linking")
    assert stage.engine.job("build").job_class == "delegated"


def test_both_is_carried_out_whole_or_not_at_all(stage):
    stage.stall("build")

    async def script(user):
        await user.press("b", "down", ["LTO"], "enter")
        assert stage.engine.job("build").job_class == "ordinary"
        await user.press("up", ["ld is busy"], "down", "down", "down", ["soon"], "enter")
        assert "must be a duration" in user.words
        await user.press("ctrl+u", ["20m34s"], "enter")

    stage.drive(script)
    assert [(action, refused) for action, _, refused in summary(stage)] == [
        ("heartbeat", True),
        ("reclassify", False),
        ("heartbeat", False),
    ]
    assert (stage.engine.job("build").state, stage.engine.job("build").window_seconds) == ("armed", 1234)


def test_stop_asks_first_and_enter_declines(stage, spawn):
    worker = spawn(["sleep", "600"])
    stage.arm("build", pid=worker.pid)

    async def script(user):
        await user.press("s", ["wrong branch"], "enter")
        assert f"SIGTERM to build (pid {worker.pid})" in user.words
        await user.press("enter")
        assert (user.dialog, worker.poll(), stage.audited()) == ("ReviewScreen", None, [])
        await user.press("enter")
        await user.press("y")

    stage.drive(script)
    assert worker.wait(10) == -signal.SIGTERM
    assert summary(stage) == [("stop", "build", False)]


def test_a_refused_stop_asks_nothing_and_is_audited_like_any_other(stage, spawn):
    worker = spawn(["sleep", "600"])
    stage.arm("build", pid=worker.pid)

    async def script(user):
        await user.press("s")
        assert stage.audited() == []
        await user.press("enter")
        assert (user.dialog, worker.poll()) == ("ReviewScreen", None)
        assert "Refused: cancelling needs a note" in user.words

    stage.drive(script)
    assert summary(stage) == [("stop", "build", True)]
    with pytest.raises(Refusal):
        stage.engine.stop("build", "cancelled")
    *_, from_console, from_engine = stage.store.audit.entries()
    assert (from_console.detail, from_console.facts) == (from_engine.detail, from_engine.facts)


def test_retry_is_refused_while_the_worker_lives_then_arms_the_missing_items(stage, tmp_path, spawn):
    worker = spawn(["sleep", "600"])
    paths = image_batch(stage, tmp_path, pid=worker.pid)

    async def script(user):
        assert "4 of 8 items missing: frame-5.png, frame-6.png" in user.words
        assert "headway retry render-91c0 -- CMD {missing}" in user.words
        await user.press("r", "enter")
        assert "Refused: the worker of render-91c0 still runs" in user.words
        worker.kill()
        worker.wait()
        await user.press("d", "down", "right", "enter")
        await user.press("r", "enter")
        assert (user.dialog, stage.store.jobs.live()) == ("ConfirmScreen", [])
        await user.press("right", "enter")

    stage.drive(script)
    [retried] = stage.store.jobs.live()
    assert (retried.expect, retried.generation) == (paths[4:], 2)
    assert summary(stage) == [
        ("retry", "render-91c0", True),
        ("disarm", "render-91c0", False),
        ("retry", retried.tag, False),
    ]


def test_the_question_before_a_retry_speaks_of_the_latest_generation(stage, tmp_path):
    paths = image_batch(stage, tmp_path)

    async def script(user):
        await user.press("r", "enter")
        assert "This ends render-91c0 as failed, arms generation 2 for 4 missing items" in user.words
        await user.press("y")
        [second] = stage.store.jobs.live()
        stage.see(second.tag, "progress", "finished frame-5.png", "items", item=paths[4])
        stage.wait(1)
        stage.engine.disarm(second.tag, "cancelled: wrong seed")
        await user.settle()
        await user.press("G", "r", "enter")
        assert "Retry render-91c0?" in user.words
        assert "This arms generation 3 for 3 missing items" in user.words

    stage.drive(script)


@pytest.mark.parametrize("alive", [True, False])
def test_arming_a_picked_process(stage, spawn, alive):
    worker = spawn(["sleep", "600"])

    async def script(user):
        await user.press("a", [str(worker.pid)])
        await user.sees("sleep 600")
        if not alive:
            worker.kill()
            worker.wait()
        await user.press("tab", "right", "tab", ["nap"], "enter")
        await user.sees("armed pid" if alive else "has ended since this list was made")

    stage.drive(script)
    armed = [(job.pid, job.job_class, job.label) for job in stage.store.jobs.live()]
    assert armed == [(worker.pid, "heavy", "nap")] * alive
    assert [entry.action for entry in stage.audited()] == ["arm"] * alive


def test_an_answer_never_reaches_a_newer_job_of_the_same_tag(stage):
    stage.arm("build")

    async def script(user):
        await user.press("d", ["not needed"])
        stage.engine.disarm("build", "completed")
        stage.arm("build")
        await user.press("enter")
        assert "now names a newer one" in user.words

    stage.drive(script)
    assert stage.engine.job("build").live
    assert stage.audited() == []


def test_the_mouse_answers_too(stage):
    stage.arm("first")
    stage.arm("second")

    async def script(user):
        await user.click("3 Audit")
        await user.sees("chain intact, 2 entries")
        await user.click("second", times=2)
        await user.click("esc close")
        await user.click("h heartbeat")
        await user.click("d disarm")
        await user.click("completed")
        await user.click("enter send")

    stage.drive(script)
    assert summary(stage) == [("disarm", "second", False)]
    assert stage.engine.job("second").outcome == "completed"


def test_the_palette_runs_an_action(stage):
    stage.arm("build")

    async def script(user):
        await user.press("ctrl+p", ["heartbeat say"])
        await user.sees("key: h")
        await user.press("enter")
        await user.sees("what progress did you see?")
        await user.press(["40 MB more"], "enter")

    stage.drive(script)
    assert summary(stage) == [("heartbeat", "build", False)]
