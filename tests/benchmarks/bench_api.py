"""What Headway costs inside someone else's loop: `report`, the masking of secrets, and the watcher's notices."""

import time
import timeit

from measure import Result, ratio, scratch_home

from headway.core.api import watch
from headway.core.config.settings import NOTIFY, Settings
from headway.core.text.secrets import mask_secrets
from headway.core.watcher.notice_service import NoticeService
from headway.core.wiring import open_engine

CALLS = 500_000
# Each repeats the start of something that a masking pattern looks for, without ever completing it.
NEAR_MISSES = ("://a:", "a://a@", "password ", "--pass", 'token=\\"', "eyJaaaaaaaa", "sk-", "mysql a ", "<a", "-u a")
NEAR_MISSES += ("-----BEGIN PRIVATE KEY", "A" * 64 + " ", "secret   ", "cookie", "?sig", "x login ", "123456:aa")


def microseconds(call, number):
    return timeit.timeit(call, number=number, timer=time.process_time) / number * 1e6


def report_cost(**values):
    """By the wall clock, with the first calls' writes included."""
    phase, total = values.get("phase"), values.get("total")
    with watch(timeout_seconds=60) as job:
        started = time.perf_counter()
        for count in range(CALLS):
            job.report(count=count, total=total, phase=phase)
        elapsed = time.perf_counter() - started
        assert job.status()["progress"]["done"] == CALLS - 1
    return elapsed / CALLS * 1e6


def masking_growth(piece):
    hints = " private key </ @ token sig= --user "
    long, short = (piece * (size // len(piece)) + hints for size in (40_000, 4_000))
    return ratio(
        lambda _: microseconds(lambda: mask_secrets(long), 1), lambda _: microseconds(lambda: mask_secrets(short), 1), 5
    )


def measure():
    with scratch_home() as home:
        yield Result("report(count) in a loop", min(report_cost() for _ in range(3)), "µs", at_most=2)
        cost = min(report_cost(total=CALLS, phase="train") for _ in range(3))
        yield Result("report(count, total, phase) in a loop", cost, "µs", at_most=2)
        engine, settings = open_engine(home, "benchmark", starts_watcher=False), Settings(notify=NOTIFY)
        service, now = NoticeService(engine), engine.clock()
        for changed, work in ((False, "notices: a tick when nothing changed"), (True, "notices: a tick after a write")):
            yield Result(work, microseconds(lambda changed=changed: service.tick(now, settings, changed), 5000), "µs")
        engine.close()
    line = "[ 61%] Building CXX object src/CMakeFiles/parser.dir/lexer.cpp.o"
    yield Result("masking an ordinary line", microseconds(lambda: mask_secrets(line), 20_000), "µs")
    yield Result("masking 10 times the text, worst near miss", max(map(masking_growth, NEAR_MISSES)), "×", at_most=15)
