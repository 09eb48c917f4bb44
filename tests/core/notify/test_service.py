"""The service with real deliveries and channels, on a clock that the test moves."""

import json

import pytest

from headway.core.config.settings import NOTIFY, Settings
from headway.core.notify.failures import notifier_failures
from headway.core.notify.outbox import Outbox
from headway.core.watcher.notice_service import NoticeService
from headway.core.wiring import open_engine
from support import wait_until


class Watcher:
    def __init__(self, engine, clock, **notify):
        self.service, self.clock = NoticeService(engine), clock
        self.settings = Settings(notify={**NOTIFY, "desktop": False, **notify})

    def tick(self, seconds=0.0, changed=True):
        self.clock.advance(seconds)
        return self.service.tick(self.clock(), self.settings, changed)

    def settle(self, seconds=3.0):
        """Let the news ripen, and wait for its delivery."""
        self.tick()
        self.tick(seconds)
        wait_until(lambda: not self.tick(changed=False))


@pytest.fixture
def watcher(engine, clock):
    return lambda **notify: Watcher(engine, clock, **notify)


@pytest.fixture
def gate(tmp_path):
    """A command that starts with `gate.wait` hangs until `gate.open()`."""

    class Gate:
        wait = f"touch {tmp_path}/reached; until [ -e {tmp_path}/open ]; do sleep 0.02; done"
        reached = (tmp_path / "reached").exists
        open = (tmp_path / "open").touch

    return Gate


def test_a_command_gets_each_event_without_arguments_or_output(engine, stall, watcher, inbox):
    running = watcher(command=inbox.command)
    stall("a", label="nightly", command=["pg_dump", "--host", "private-host"])
    running.settle()
    running.settle(180)
    engine.report("a", failed="private output")
    running.settle()
    engine.exited(engine.job("a").id, 0)
    running.settle()
    assert [(notice["event"], notice["kind"], notice["title"]) for notice in inbox()] == [
        ("opened", "no_progress", "Headway: a needs review"),
        ("reminder", "no_progress", "Headway: a still needs review"),
        ("opened", "failure", "Headway: a needs review"),
        ("finished", "failure", "Headway: a ended as failed"),
    ]
    assert inbox()[0]["body"] == "nightly (pg_dump): no progress, cause: lock. Look: headway show a"
    assert "private" not in json.dumps(inbox())


def test_a_reminder_comes_though_nothing_is_written(stall, watcher, inbox):
    running = watcher(command=inbox.command, reminder_seconds=7)
    stall("a")
    running.settle()
    assert not running.tick(6.9, changed=False)
    assert running.tick(0.2, changed=False)
    assert wait_until(lambda: inbox()[1:])[0]["event"] == "reminder"


def test_fifty_jobs_that_stall_one_after_another_make_one_summary(engine, stall, watcher, inbox):
    running = watcher(command=inbox.command)
    for number in range(50):
        stall(f"job-{number}")
        assert running.tick(0.25)
    running.settle()
    running.settle(180)
    with engine.store.database:
        for number in range(50):
            engine.report(f"job-{number}", count=1)
    running.settle()
    titles = ["50 jobs need review", "50 jobs still need review", "50 jobs are resolved"]
    assert [notice["title"].removeprefix("Headway: ") for notice in inbox()] == titles
    assert [item["tag"] for item in inbox()[0]["incidents"]] == [f"job-{number}" for number in range(50)]
    assert "and 42 more" in inbox()[0]["body"]


def test_news_among_many_open_incidents_is_put_off_but_not_missed(engine, stall, watcher, inbox):
    with engine.store.database:
        stall(*(f"job-{number}" for number in range(100)))
    running = watcher(command=inbox.command)
    wait_until(lambda: not running.tick(1, changed=False))
    running.tick(1)
    engine.heartbeat("job-7", "it moved")
    assert running.tick()
    wait_until(lambda: not running.tick(1, changed=False))
    assert [(notice["event"], notice["count"]) for notice in inbox() if notice["event"] != "reminder"] == [
        ("opened", 100),
        ("resolved", 1),
    ]


def test_an_endless_run_of_stalls_does_not_hold_the_news_for_ever(stall, watcher, inbox):
    running = watcher(command=inbox.command)
    for number in range(25):
        stall(f"job-{number}")
        running.tick(0.98)
    assert wait_until(inbox)[0]["count"] == 21


def test_jobs_that_stall_again_before_they_are_told_of_end_on_that_news(engine, clock, stall, watcher, inbox):
    stall(*"abcd")
    for tag in "abcd":
        engine.disarm(tag, "cancelled: again")
    stall(*"abcd")
    watcher(command=inbox.command).settle()
    assert [(notice["event"], notice["count"]) for notice in inbox()] == [("opened", 4), ("finished", 4), ("opened", 4)]


def test_a_few_jobs_are_told_singly(stall, watcher, inbox):
    stall("a", "b")
    watcher(command=inbox.command).settle()
    assert [(notice["tag"], notice["count"]) for notice in inbox()] == [("a", 1), ("b", 1)]


def test_a_restart_at_any_point_neither_repeats_nor_loses(engine, stall, watcher, inbox, gate):
    command = f"{gate.wait}; {inbox.command}"
    stall("a")
    assert watcher(command=command).tick()  # gone while it held the news
    sending = watcher(command=command)
    sending.tick()
    sending.tick(1)
    wait_until(gate.reached)  # gone while its delivery was at work
    last = watcher(command=command)
    assert last.tick()
    gate.open()
    last.settle()
    sending.settle()
    assert [notice["event"] for notice in inbox()] == ["opened"]


def test_two_watchers_of_one_home_tell_it_once(home, clock, stall, watcher, inbox):
    other_engine = open_engine(home, "test", clock, starts_watcher=False)
    both = [watcher(command=inbox.command), Watcher(other_engine, clock, command=inbox.command)]
    stall("a")
    for running in both * 2:
        running.tick(0.6)
    for running in both:
        running.settle()
    other_engine.close()
    assert len(inbox()) == 1


def test_a_notice_whose_delivery_was_killed_is_sent_again(engine, tmp_path, stall, watcher, inbox):
    running = watcher(command=f"mkdir {tmp_path}/once && kill -9 $PPID || {inbox.command}")
    stall("a")
    running.tick()
    running.tick(1)
    wait_until(lambda: running.tick() and notifier_failures(engine.store))
    running.settle(10)
    assert len(inbox()) == 1
    assert notifier_failures(engine.store) == []


def test_a_channel_that_hangs_delays_no_other(stall, watcher, gate, server):
    running = watcher(command=gate.wait, urls=[server.url])
    stall("a", label="<b>nightly</b>")
    running.tick()
    running.tick(1)
    (post,) = wait_until(lambda: server.posts)
    assert (post["title"], post["type"]) == ("Headway: a needs review", "warning")
    assert post["message"] == "<b>nightly</b>: no progress, cause: lock. Look: headway show a"
    assert running.tick()
    gate.open()
    running.settle()


def test_a_failure_is_audited_and_shown_until_the_channel_works_or_is_removed(engine, stall, watcher, inbox):
    stall("a")
    watcher(command="echo no route >&2; exit 3").settle()
    (failure,) = notifier_failures(engine.store)
    assert (failure["channel"], failure["error"]) == ("command", "exit status 3: no route")
    assert [entry.tag for entry in engine.store.audit.entries() if entry.action == "notify"] == ["a"]
    watcher(command=inbox.command).settle(180)
    assert notifier_failures(engine.store) == []
    watcher(command="false").settle(360)
    assert notifier_failures(engine.store)
    watcher().tick()
    assert notifier_failures(engine.store) == []


def test_a_url_is_tried_again(engine, stall, watcher, server):
    running, server.statuses = watcher(urls=[server.url]), [503]
    stall("a")
    running.tick()
    running.tick(1)
    (failure,) = wait_until(lambda: notifier_failures(engine.store))
    assert failure["channel"] == "url 1 (json)" and "503" in failure["error"]
    wait_until(lambda: not running.tick(1))
    assert len(server.posts) == 2
    assert notifier_failures(engine.store) == []


def test_without_a_desktop_the_watcher_is_let_go_and_the_pop_up_lapses(engine, monkeypatch, tmp_path, stall, watcher):
    monkeypatch.setenv("PATH", str(tmp_path))
    running = watcher(desktop=True, reminder_seconds=10_000)
    stall("a")
    running.settle()
    assert len(Outbox(engine.store).entries(engine.job("a").place, "desktop")) == 1
    running.settle(600)
    assert Outbox(engine.store).entries(engine.job("a").place, "desktop") == {}
    assert notifier_failures(engine.store) == []


@pytest.mark.parametrize("display,failures", [("", 0), (":9", 1)])
def test_a_pop_up_that_fails_counts_only_on_a_desktop(engine, monkeypatch, stand_in, stall, watcher, display, failures):
    stand_in("notify-send", "exit 1")
    monkeypatch.setenv("DISPLAY", display)
    stall("a")
    watcher(desktop=True).settle()
    assert len(notifier_failures(engine.store)) == failures


def test_an_incident_that_another_service_opens_is_noticed_at_once(stall, watcher):
    running = watcher()
    running.settle()
    stall("a")
    assert running.tick(changed=False)
