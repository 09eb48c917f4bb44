"""From logs to incidents, on a clock that the test moves."""

import pytest

from agent_logs import Claude, Codex, Gemini, Own
from headway.core.config.settings import DETECTORS

SITUATIONS = {
    "post_tool": lambda clock: Claude(clock).turn().step("a"),
    "response": lambda clock: Codex(clock).turn().announced(),
    "opaque_model": lambda clock: Gemini(clock).turn(),
    "stream_silence": lambda clock: Codex(clock).turn().say(),
    "tool": lambda clock: Claude(clock).turn().call("a"),
}
DECIDES = {
    ("post_tool_seconds", "post_tool"): "warning",
    ("response_seconds", "response"): "warning",
    ("critical_seconds", "post_tool"): "review",
    ("critical_seconds", "response"): "review",
    ("opaque_model_seconds", "opaque_model"): "review",
    ("stream_silence_seconds", "stream_silence"): "review",
    ("tool_warning_seconds", "tool"): "warning",
    ("tool_critical_seconds", "tool"): "review",
}


@pytest.mark.parametrize("kind", SITUATIONS)
@pytest.mark.parametrize("setting", DETECTORS)
def test_each_setting_alone_decides_its_own_situation_and_no_other(watch, clock, setting, kind):
    watch.limits = dict.fromkeys(DETECTORS, 1000) | {setting: 10}
    SITUATIONS[kind](clock)
    assert watch.after(9.9) == []
    assert watch.after(0.2) == ([(kind, DECIDES[setting, kind])] if (setting, kind) in DECIDES else [])


def test_a_warning_becomes_a_review_and_the_next_event_resolves_it(watch, log):
    log.turn().call("a")
    assert watch.after(180) == [("tool", "warning")]
    assert watch.after(420) == [("tool", "review")]
    log.result("a")
    assert watch.after(1) == []
    assert watch.history == [("tool", "progress")]


def test_parallel_calls_are_timed_apart(watch, log):
    log.turn().call("a").call("quick", "ls")
    watch.after(100)
    log.result("quick").call("b", "lint")
    assert watch.after(80) == [("tool", "warning")]
    log.result("a")
    assert watch.after(99) == []
    assert watch.after(1) == [("tool", "warning")]


def test_growth_alone_is_not_progress(watch, log):
    log.turn()
    watch.after(590)
    log.write({"type": "attachment", "$set": {}})
    assert watch.after(10) == [("opaque_model", "review")]


def test_a_log_that_shows_no_requests_gets_the_longer_window(watch, clock):
    Claude(clock).user("go").step("a")
    assert watch.after(599) == []
    assert watch.after(1) == [("opaque_model", "review")]


def test_retries_reset_no_window(watch, clock):
    log = Claude(clock).turn()
    watch.after(100)
    log.request()
    assert watch.after(499) == [], "the second attempt may be streaming unseen"
    assert watch.after(1) == [("opaque_model", "review")]


def test_retries_show_that_nothing_came_back(watch, clock):
    log = Claude(clock).turn()
    for expected in ([], [("response", "warning")], [("response", "review")]):
        clock.advance(65)
        log.request()
        assert watch.after() == expected


def test_a_retried_stream_that_repeats_its_items_has_not_moved(watch, clock):
    log = Codex(clock).turn().say("first")
    watch.after(300)
    log.event("token_count").say("first")
    assert watch.after(300) == [("opaque_model", "review")]
    log.say("second")
    assert watch.after(899) == []


def test_an_agent_that_logs_its_streams_gets_the_short_windows(watch, clock):
    log = Own(clock, streams=True).turn()
    watch.after(30)
    log.event("request")
    assert watch.after(119) == []
    assert watch.after(1) == [("response", "warning")]
    log.event("stream").step("a")
    assert watch.after(45) == [("post_tool", "warning")]


def poll_function(log, call):
    log.call(call, name="write_stdin", given={"session_id": 7, "chars": ""})
    return lambda: log.result(call, "", "Process running with session ID 7")


def poll_script(log, call):
    log.item("custom_tool_call", call_id=call, name="exec", input="text(await tools.write_stdin({session_id: 7}))")
    parts = [{"text": "Script completed\nWall time 1 seconds\nOutput:\n"}, {"text": '{"chunk_id":"a","session_id":7}'}]
    return lambda: log.item("custom_tool_call_output", call_id=call, output=parts)


def poll_cell(log, call):
    log.call(call, name="wait", given={"cell_id": "7"})
    said = "Script running with cell ID 7\nWall time 1 seconds\nOutput:\n"
    return lambda: log.item("function_call_output", call_id=call, output=said)


def poll_task(log, call):
    log.call(call, name="TaskOutput", given={"task_id": "7"})
    return lambda: log.result(call, "<status>running</status>").request()


@pytest.mark.parametrize(
    "kind,poll", [(Codex, poll_function), (Codex, poll_script), (Codex, poll_cell), (Claude, poll_task)]
)
def test_a_polled_command_is_one_call_and_no_loop(watch, clock, kind, poll):
    log = kind(clock).turn()
    for number in range(1, 9):
        answer = poll(log, f"p{number}")
        expected = [("tool", "warning")] if number >= 6 else []
        assert watch.after(30) == expected
        answer()
        assert watch.after() == expected
    log.step("other")
    poll(log, "again")
    assert watch.after(30) == []
    assert watch.history == [("tool", "progress")]


def test_polling_counts_from_the_command_and_typing_is_not_polling(watch, clock):
    log = Codex(clock).turn().call("a")
    watch.after(170)
    poll_function(log.result("a", status="Process running with session ID 7"), "p")()
    assert watch.after(10) == [("tool", "warning")]
    log.call("typed", name="write_stdin", given={"session_id": 7, "chars": "y\n"})
    assert watch.after(10) == []


def test_a_question_needs_input_and_is_no_slow_tool(watch, log):
    log.turn().call("q", name=log.question)
    assert watch.after(1) == []
    assert watch.after(1000) == [("needs_input", "warning")]
    log.result("q")
    assert watch.after(1) == []
    assert watch.history == [("needs_input", "answered")]


@pytest.mark.parametrize(
    "command,output,loops",
    [
        (lambda n: "test", lambda n: "1 failed", True),
        (lambda n: "test", lambda n: "a line\n" * 400 + f"1 failed in {9.97 + n / 50:.2f}s", True),
        (lambda n: f"edit {n % 2}", lambda n: "ok", True),
        (lambda n: "test", lambda n: f"{n} failed", False),
        (lambda n: "test", lambda n: "a line\n" * 200 + f"{n}\n" + "a line\n" * 200, False),
        (lambda n: f"edit {n}", lambda n: "ok", False),
        (lambda n: "headway wait build", lambda n: "still running", False),
    ],
)
def test_a_loop_is_the_same_calls_with_the_same_results(watch, log, command, output, loops):
    log.turn()
    for number in range(10):
        log.step(f"c{number}", command(number), output(number))
        if number == 3:
            assert watch.after() == []
    assert watch.after() == ([("loop", "warning")] if loops else [])
    log.step("fresh", "something else")
    assert watch.after() == []


def test_geminis_own_loop_check_is_believed(watch, clock):
    Gemini(clock).turn().message("user", [{"text": "System: Potential loop detected. Step back."}])
    assert watch.after() == [("loop", "warning")]


def test_time_asleep_is_not_silence(watch, log, clock):
    log.turn().call("a")
    watch.after(100)
    clock.wall += 7200
    assert watch.after(79) == []
    assert watch.after(1) == [("tool", "warning")]
