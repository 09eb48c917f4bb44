"""When the review opens, and how its queue behaves."""

import pytest


def test_later_changes_nothing_and_only_a_new_incident_opens_it_again(stage):
    stage.stall("first", "second")

    async def script(user):
        assert "Review 1 of 2" in user.words
        await user.press("escape")
        assert user.dialog is None
        stage.wait(2)
        await user.sees("Review 2 of 2 · second")
        await user.press("escape")
        stage.wait(60)
        await user.settle()
        assert (user.dialog, stage.audited(), stage.store.jobs.counts()) == (None, [], (0, 2))
        stage.see("second", "progress", "moving again")
        stage.wait(301)
        stage.expire("second")
        await user.sees("Review 2 of 2 · second")

    stage.drive(script)


def test_all_later_puts_off_every_review_that_is_due(stage):
    stage.stall("first", "second")

    async def script(user):
        assert "L all later" in user.words
        await user.press("L")
        stage.wait(60)
        await user.settle()
        assert (user.dialog, stage.audited()) == (None, [])

    stage.drive(script)


def test_it_waits_for_quiet_keys_and_for_an_open_form(stage):
    stage.arm("other", job_class="marathon")
    stage.arm("build")
    stage.wait(301)

    async def script(user):
        await user.press("k")
        stage.expire("build")
        stage.wait(1.9)
        await user.sees("1 needs review")
        assert user.dialog is None
        await user.press("h", ["half a no"])
        stage.wait(10)
        await user.press(["te"])
        assert "Review · other" in user.words
        await user.press("enter")
        assert user.dialog is None
        stage.wait(2)
        await user.sees("Review 1 of 1 · build")

    stage.drive(script)
    assert [(entry.tag, entry.facts["justification"]) for entry in stage.audited()] == [("other", "half a note")]


def test_each_review_keeps_its_own_draft(stage):
    stage.stall("first", "second", "third")

    async def script(user):
        await user.press("h", ["for one"], "ctrl+n", "d", ["for two"], "ctrl+b")
        assert "Note for one" in user.words
        await user.press("escape")
        await user.press("j", "enter")
        assert "Review 2 of 3" in user.words
        await user.press("enter", "enter")
        assert "Review 2 of 2 · third" in user.words
        await user.press("escape")
        assert user.dialog is None
        await user.press("g", "h", "enter")

    stage.drive(script)
    answers = [(entry.action, entry.tag, entry.facts["justification"]) for entry in stage.audited()]
    assert answers == [("disarm", "second", "for two"), ("heartbeat", "first", "for one")]


def test_an_answer_leads_to_the_next_review_with_an_empty_form(stage):
    stage.stall("first", "second")

    async def script(user):
        await user.press("h", ["alive"], "enter")
        assert "Review 1 of 1 · second" in user.words
        assert "what progress did you see?" in user.words

    stage.drive(script)


@pytest.mark.parametrize("noticed", [True, False])
def test_a_review_resolved_meanwhile_sends_nothing(stage, noticed):
    stage.stall("build")

    async def script(user):
        await user.press("d", ["it hangs"])
        stage.see("build", "progress", "moving again")
        if noticed:
            await user.sees("Resolved by progress")
        await user.press("enter")
        assert user.dialog is None or not noticed

    stage.drive(script)
    assert (stage.engine.job("build").state, stage.audited()) == ("armed", [])
