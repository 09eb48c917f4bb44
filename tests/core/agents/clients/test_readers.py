"""What each client's main log shows by itself."""

import pytest

from agent_logs import Claude, Codex, Gemini, Own
from headway.core.agents.session import read_alone
from headway.core.errors import HeadwayError


def seen(log):
    row = read_alone(str(log.path), log.now)
    return row.phase, row.open_calls


def test_a_turn_from_start_to_end(log):
    assert seen(log) == ("idle", 0)
    assert seen(log.turn()) == ("model", 0)
    assert seen(log.call("a").call("b", "lint")) == ("tool", 2)
    assert seen(log.result("b")) == ("tool", 1)
    assert seen(log.result("a")) == ("model", 0)
    assert seen(log.complete()) == ("completed", 0)
    assert seen(log.turn()) == ("model", 0)
    row = read_alone(str(log.path), log.now)
    assert (row.client, row.session_id) == (log.client, log.id)


@pytest.mark.parametrize("ending,phase", [("fail", "failed"), ("abort", "aborted")])
def test_an_end_closes_its_calls_and_a_late_result_changes_nothing(log, ending, phase):
    getattr(log.turn().call("a"), ending)()
    assert seen(log) == (phase, 0)
    assert seen(log.result("a")) == (phase, 0)


def test_a_new_turn_drops_calls_left_open(log):
    assert seen(log.turn().call("a").turn()) == ("model", 0)


def test_a_question_is_an_open_call(log):
    assert seen(log.turn().call("a").call("q", name=log.question)) == ("waiting", 2)
    assert seen(log.result("q")) == ("tool", 1)


def test_unknown_records_are_passed_over(log):
    log.turn().call("a").write({"type": "novel", "event": "novel", "payload": {"type": "task_complete"}}, [1], None)
    assert seen(log) == ("tool", 1)


def test_a_log_of_nothing_but_unknown_records_is_not_understood(log):
    log.write(*[{"type": "novel", "event": "novel", "payload": {}}] * 5)
    with pytest.raises(HeadwayError, match=f"not understood: it looks like a {log.client} log"):
        seen(log)


def test_codex_streams_until_the_response_is_over(clock):
    log = Codex(clock).turn()
    assert seen(log.item("reasoning", summary=[])) == ("streaming", 0)
    assert seen(log.event("token_count")) == ("model", 0)
    assert seen(log.item("message", role="assistant", phase="final_answer")) == ("streaming", 0)
    assert seen(log.record("token_usage_record")) == ("model", 0)


def test_codex_item_completed_and_compaction_change_no_phase(clock):
    log = Codex(clock).turn().item("custom_tool_call", call_id="a", name="exec", input="1", status="completed")
    assert seen(log.event("item_completed", item={"type": "CommandExecution", "id": "a"})) == ("tool", 1)
    log.item("custom_tool_call_output", call_id="a", output=[{"text": "ok"}]).complete()
    assert seen(log.record("compacted", replacement_history=[{"type": "function_call", "call_id": "b"}])) == (
        "completed",
        0,
    )


def test_codex_subagent_skips_its_parents_history(clock):
    log = Codex(clock, parent_thread_id="parent", subagent_history_start_ordinal=6)
    log.record("session_meta", id="parent").turn().call("spawn").abort()
    assert seen(log) == ("idle", 0)
    assert seen(log.turn().call("a")) == ("tool", 1)
    assert read_alone(str(log.path), log.now).session_id == log.id


def test_claude_counts_a_call_once_whichever_record_comes_first(clock):
    log = Claude(clock).turn()
    assert seen(log.started("a")) == ("tool", 1)
    assert seen(log.call("a").call("b").started("b")) == ("tool", 2)
    assert seen(log.result("a").result("b").started("c").result("c").call("c")) == ("model", 0)


def test_claude_bookkeeping_opens_no_turn(clock):
    log = Claude(clock).turn().complete()
    log.user("summary", isCompactSummary=True).user("caveat", isMeta=True).user("<command-name>/compact")
    log.user([{"type": "text", "text": "<local-command-stdout>"}]).request()
    assert seen(log.user("a subagent's prompt", isSidechain=True)) == ("completed", 0)
    assert seen(log.turn().assistant({"type": "text", "text": "filler"}, "end_turn", "<synthetic>")) == ("model", 0)


def test_claude_turn_can_end_without_end_turn(clock):
    log = Claude(clock).turn().assistant({"type": "text", "text": "no"}, "refusal")
    assert seen(log) == ("model", 0)
    assert seen(log.record("system", subtype="turn_duration")) == ("completed", 0)
    assert seen(log.turn().record("system", subtype="turn_duration")) == ("model", 0)


def test_gemini_cancelled_calls_abort_only_if_all_are(clock):
    log = Gemini(clock).turn().call("a").call("b").result("a").result("b", status="cancelled")
    assert seen(log) == ("model", 0)
    assert seen(log.call("c").result("c", status="cancelled")) == ("aborted", 0)


def test_gemini_rewind_aborts_only_an_open_turn(clock):
    log = Gemini(clock).turn().complete()
    assert seen(log.write({"$rewindTo": "x"})) == ("completed", 0)
    assert seen(log.turn().fail().write({"$rewindTo": "x"})) == ("failed", 0)
    assert seen(log.turn().step("a").write({"$rewindTo": "x"}, {"$patch": {"removeIds": ["x"]}})) == ("aborted", 0)


@pytest.mark.parametrize("ending,phase", [("complete", "completed"), ("fail", "failed"), ("turn", "model")])
def test_gemini_compaction_restores_the_phase(clock, ending, phase):
    log = getattr(Gemini(clock).turn(), ending)()
    log.turn().message("gemini", [{"text": "Got it. Thanks for the additional context!"}])
    assert seen(log) == (phase, 0)


def test_own_format_streams_and_waits(clock):
    log = Own(clock).turn().event("request")
    assert seen(log.event("stream")) == ("streaming", 0)
    assert seen(log.event("response")) == ("model", 0)
    assert seen(log.call("a").event("waiting")) == ("waiting", 1)
    assert seen(log.call("a")) == ("tool", 1)
