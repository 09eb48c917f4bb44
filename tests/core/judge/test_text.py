"""Each case is a kind of output. After a warm-up, all of its samples must get the one verdict."""

import random
import time
import tracemalloc
import uuid

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from headway.core.judge.lines import Lines
from headway.core.judge.measurements import When
from headway.core.judge.text import TextStream
from headway.core.text.tokens import gist

WALL = 1_800_000_000.0
CHANCE = random.Random(3)


def stamp(form, n):
    return time.strftime(form, time.gmtime(WALL + n))


def at(second):
    return When(mono=second, wall=WALL + second, step=1, threshold=300)


def verdicts(piece, warm_up=12, samples=40):
    CHANCE.seed(4)
    stream = TextStream("output")
    seen = [stream.feed(piece(n).encode(), at(n)) for n in range(1, samples)]
    return {one.verdict for one in seen[warm_up:] if one}


NOISE = {
    "ISO stamp": lambda n: f"{stamp('%FT%T', n)}.{n * 7:03}Z still here\n",
    "stamp with zone, mid-line": lambda n: f"level=info ts={stamp('%F %T', n)},{n:03}+01:00 msg=idle\n",
    "syslog stamp": lambda n: f"{stamp('%b %e %T', n)} host agent[{4000 + n}]: connection refused\n",
    "date(1)": lambda n: f"{stamp('%a %b %e %I:%M:%S %p UTC %Y', n)} idle\n",
    "a date that changes at midnight": lambda n: f"{stamp('%F %T', n + 16 * 3600 - 20)} idle\n",
    "web server stamp": lambda n: f'10.0.0.1 - [{stamp("%d/%b/%Y:%T", n)} +0000] "GET /health" 200\n',
    "European stamp": lambda n: f"{stamp('%d.%m.%Y %T', n)} Leerlauf\n",
    "compact stamp": lambda n: f"alive {stamp('%Y%m%dT%H%M%SZ', n)}\n",
    "epoch in JSON": lambda n: f'{{"time":{int(WALL + n) * 1000 + n},"msg":"idle"}}\n',
    "uptime in brackets": lambda n: f"[{n * 1.01:12.6f}] link is down\n",
    "elapsed": lambda n: f"Still creating... [{n // 6}m{n % 6}0s elapsed]\n",
    "elapsed in words": lambda n: f"no answer for {n} seconds\n",
    "elapsed in Spanish": lambda n: f"sin respuesta desde hace {n} segundos\n",
    "labelled elapsed": lambda n: f"idle elapsed={n * 0.5}\n",
    "countdown to a retry": lambda n: f"\rnext in {90 - n}s",
    "attempts": lambda n: f"refused (attempt {n}/99), back off {n * 0.3:.1f}s\n",
    "ordinal attempts": lambda n: f"refused, {n}th try\n",
    "attempts in brackets": lambda n: f"Retrying the upload to the store... ({n})\n",
    "French attempts": lambda n: f"échec, tentative n°{n}\n",
    "Chinese attempts": lambda n: f"连接失败，第{n}次重试\n",
    "heartbeats": lambda n: f"heartbeat seq={n}\n",
    "pings": lambda n: f"64 bytes from 10.0.0.1: icmp_seq={n} ttl=64 time=0.{n * 37 % 11}3 ms\n",
    "UUIDs": lambda n: f"request {uuid.UUID(int=CHANCE.getrandbits(128))} got 503\n",
    "trace ids": lambda n: f"trace_id={CHANCE.getrandbits(64):016x} unavailable\n",
    "a count of failures": lambda n: f'msg="dial failed" failures={n}\n',
    "a count beside a setback": lambda n: f"Database is unavailable ({n}/600)\n",
    "a labelled clock": lambda n: f"time={stamp('%T', n)} idle\n",
    "a line written in two pieces": lambda n: "gave up after a long while\n"[
        slice(n // 2, None) if n % 2 else slice(n // 2)
    ],
    "ephemeral ports": lambda n: f"read tcp 10.0.0.2:{40000 + n}->10.0.0.3:5432: connection reset\n",
    "braille spinner": lambda n: f"\r\x1b[36m{'⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏'[n % 10]}\x1b[0m resolving",
    "spinner by backspace": lambda n: "\b" + "|/-\\"[n % 4],
    "bouncing bar": lambda n: f"\r[{' ' * n}<=>{' ' * (40 - n)}] 12 MB",
    "cycling dots": lambda n: f"\r\x1b[Kloading{'.' * (n % 4)}",
    "frozen bar": lambda n: f"\r 7/50 [{n // 60}:{n % 60:02}<{n}:00, {n / 7:.2f}s/it]",
    "frozen bar with a bare rate": lambda n: f"\rcopy 41% avg {90 / n:.2f}",
    "frozen encoder": lambda n: f"\rframe= 120 fps={120 / n:.1f} size= 256kB speed={4 / n:.3f}x  ",
    "frozen table meter": lambda n: f"\r 3  80M  3 2500k  0  0 {2500000 // n}  0 0:{n:02}:00 0:00:{n:02}  0\x1b[K",
    "redrawn block": lambda n: f"\x1b[2A\x1b[Ka 10/80 {n}s\n\x1b[Kb queued {n}s\n",
    "clock drawn in place": lambda n: "\x1b[2J\x1b[Hjobs: 4   up 00:00" if n == 1 else f"\x1b[1;17H{n:02}",
    "gauges": lambda n: f"cpu={CHANCE.random() * 9:.1f}% mem={CHANCE.randint(100, 900)}MB done=4\n",
    "a script that starts over": lambda n: ("connecting\n", "step 1\n", "step 2\n", "crashed\n")[n % 4],
    "a timer in Turkish, beside a spinner": lambda n: f"\r{'⠋⠙⠹'[n % 3]} 0/38 dosya (geçen süre: {n} sn)",
    "a back-off under its failure": lambda n: f"Cannot connect.\nTrying again in {2 * n}.00 seconds... ({n}/100)\n",
    "milliseconds gone": lambda n: f'{{"attempt":{n},"waitedMs":{n * 1000 + n % 7 * 9},"msg":"unavailable"}}\n',
    "a buffer cut mid-line": lambda n: ("the broker is away, so nothing moves\n" * 999)[n * 90 : n * 90 + 90],
}
PROGRESS = {
    "old stamps as items": lambda n: f"replayed up to {stamp('%F %T', (n - 400) * 86400)}\n",
    "hosts that are restarted": lambda n: f"Restarted {n}/500 hosts\n",
    "a tally after its word": lambda n: f"processed {n}, failed 0\n",
    "serial numbers in hexadecimal": lambda n: f"restored 00000002000000A4{n + 140:08X}\n",
    "numbered files in no order": lambda n: f"adding: photos/IMG_{4100 + n * 37 % 101}.jpg\n",
    "several tallies": lambda n: f"imported {n} rows (0 errors, 0 waiting)\n",
    "a failure in a name": lambda n: (f"test_error_paths[{n // 2}] ok\n", f"copied error_{n // 2}.log\n")[n % 2],
    "a failure within a word": lambda n: (f"Encoded preset #{n // 2}\n", f"Password reset ({n // 2})\n")[n % 2],
    "a tally of failures": lambda n: f"{n} passed, 2 failed, errors=0\n",
    "a line that looks like Headway's own": lambda n: f"headway: built module {n}\n",
    "counter beside a stamp": lambda n: f"{stamp('%T', n)} row {n}\n",
    "bare numbers": lambda n: f"{n}\n",
    "numbers on one line": lambda n: f"{n} ",
    "ticks": lambda n: f"tick {n}\n",
    "names": lambda n: f"compiling {chr(97 + n % 26) * (1 + n // 26)}.c\n",
    "names in another script": lambda n: f"处理 {chr(0x4E00 + n)}\n",
    "redrawn bar": lambda n: f"\r{n}/900 [00:{n:02}<07:00, 2.0it/s]",
    "percent": lambda n: f"\x1b[2K\x1b[1G{n / 10:.1f}%",
    "sizes": lambda n: f"copied {n * 40}M\n",
    "sizes that change unit": lambda n: f"got {n * 50} kB\n" if n < 20 else f"got {n / 20:.2f} MB\n",
    "grouped digits": lambda n: f"{n * 999:,} rows\n",
    "countdown": lambda n: f"{99 - n} tables left\n",
    "a queue that drains": lambda n: f"waiting for {99 - n} tasks\n",
    "counter beside retries": lambda n: f"item {n} attempt 1, 0 retries\n",
    "counter beside a frozen share": lambda n: f"epoch 1/3 step {n} loss {CHANCE.random():.3f}\n",
    "dates as items": lambda n: f"backfilled {stamp('%F', (n - 400) * 86400)}\n",
    "large byte counts": lambda n: f"offset {1_500_000_000 + n}\n",
    "a bar for each epoch": lambda n: f"\nepoch {n // 5}\n\r0/4" if n % 5 == 0 else f"\r{n % 5}/4",
    "newlines that come first": lambda n: f"\nrow {n}",
    "binary": lambda n: "\0" * 999,
    "Windows lines": lambda n: "\ufeff" * (n == 1) + f"row {n}\r\n",
}
DOUBTFUL = {
    "Russian attempts": lambda n: f"нет связи, попытка {n} из 99\n",
    "short request ids": lambda n: f'{{"reqId":"{CHANCE.getrandbits(64):016x}z","msg":"no work"}}\n',
    "ids in brackets": lambda n: f"[req={CHANCE.getrandbits(64):016x}] GET /healthz 200\n",
    "a PID said twice": lambda n: f"[{900 + n}] Booting worker with pid: {900 + n}\n",
    "a count of checks": lambda n: f"waiting for the pod, {n}/300 checks, PT{n}S\n",
    "restarts with new PIDs": lambda n: f"worker started, pid {900 + n}\n",
    "items named by a UUID": lambda n: f"migrated {uuid.UUID(int=CHANCE.getrandbits(128))}\n",
    "attempts that may be items": lambda n: f"quiz attempt {n} graded\n",
    "simulated time": lambda n: f"simulated {n * 30} s\n",
    "simulated time that is slower than the clock": lambda n: f"t = {n / 100} s\n",
    "items that fail": lambda n: f"failed to parse row {n}\n",
    "a status that changes its words beside a timer": lambda n: f"\r\x1b[K{chr(97 + n % 26) * (1 + n // 26)}ing ({n}s)",
    "dots": lambda n: ".",
    "a bar with no number": lambda n: f"\r[{'#' * n:<50}]",
    "media time": lambda n: f"\rtime={stamp('%T', n * 14)}.00",
    "a position in seconds": lambda n: f"transcribed up to {n * 30}s\n",
    "digests": lambda n: f"{CHANCE.getrandbits(160):040x}  -\n",
    "files named by hash": lambda n: f"wrote parts/{CHANCE.getrandbits(64):015x}a.bin\n",
}


@pytest.mark.parametrize("kind", NOISE)
def test_noise(kind):
    assert verdicts(NOISE[kind]) == {"noise"}


@pytest.mark.parametrize("kind", PROGRESS)
def test_progress(kind):
    assert verdicts(PROGRESS[kind], warm_up=0) == {"progress"}


@pytest.mark.parametrize("kind", DOUBTFUL)
def test_doubt_is_weak(kind):
    assert verdicts(DOUBTFUL[kind]) == {"weak"}


@pytest.mark.parametrize("line", ["0%| | {}/50000 [1.00it/s]", "page 1, fetched {} rows", "row {}"])
def test_one_item_a_second_is_no_clock(line):
    stream, when = TextStream("output"), lambda n: at(n).replace(step=2)
    assert {stream.feed(f"\r{line.format(n)}".encode(), when(n)).verdict for n in range(0, 200, 2)} == {"progress"}


def test_two_counters_that_start_over_are_no_news_to_each_other():
    assert "progress" not in verdicts(
        lambda n: f"{n % 8 * 50}K ... {n % 8 * 2}% id {CHANCE.getrandbits(64):016x}\n", 24, 80
    )


def test_counters_that_take_turns_are_progress():
    assert verdicts(lambda n: f"offset {(9000, 40, 700)[n % 3] + n * 3} of partition {n % 3}\n", 20, 60) == {"progress"}


def test_a_note_that_counts_errors_down_is_news():
    assert gist("down to 5 errors", WALL) != gist("down to 3 errors", WALL)


@pytest.mark.parametrize("start", range(20))
def test_gauges_stay_noise_however_they_happen_to_move(start):
    chance = random.Random(start)
    assert verdicts(lambda n: f"cpu={chance.random() * 9:.1f}% mem={chance.randint(500, 520)}MB\n", 20, 60) == {"noise"}


def test_a_gauge_that_drifts_is_noise():
    chance, level = random.Random(1), [500]
    drifting = lambda n: level.append(level[-1] + chance.randint(-9, 9)) or f"mem={level[-1]}MB\n"  # noqa: E731
    assert verdicts(drifting, 30, 1500) == {"noise"}


def test_items_in_no_order_are_never_noise():
    assert "noise" not in verdicts(lambda n: f"mailed user {n * 7919 % 1009}\n", warm_up=0)


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        ("10:00:01 idle\n", "10:00:02 idle\n", "only the clock changed"),
        ("\r| wait 1s", "\r/ wait 2s", "only the clock and the spinner changed"),
        ("attempt 1 failed\n", "attempt 2 failed\n", "only a count of tries changed"),
        ("idle\n", "idle\n", "the same line again"),
    ],
)
def test_noise_says_what_changed(first, second, reason):
    stream = TextStream("output")
    stream.feed(first.encode(), at(0))
    assert stream.feed(second.encode(), at(1)).reason == reason


def test_notes_differ_by_their_facts_alone():
    assert gist("At 10:01: table 3, ETA 5 min", WALL) == gist("at 10:07 TABLE  3 eta 9 min", WALL)
    assert (
        len({gist(note, WALL) for note in ("table 3", "table 4", "1 of 12", "11 of 2", "at 3f2a9c1", "at 9b0e7d2")})
        == 6
    )


def test_memory_is_bounded():
    def held_after(batches):
        tracemalloc.start()
        lines = Lines()
        for batch in range(batches):
            lines.judge([chr(0x4E00 + batch)], at(0))
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        return held

    assert held_after(8000) < 1.5 * held_after(3000)


@pytest.mark.parametrize("filler", ["9", "1:", "a1", "\x1b[", "\x1b]", "1.", " ", "try "])
def test_an_endless_line_gives_a_short_record(filler):
    seen = TextStream("output").feed(f"x{filler * 30_000}x".encode(), at(0))
    assert seen is None or len(seen.text) <= 240


FRAGMENTS = [
    "\x1b[",
    "\x1b]",
    "\x1b",
    "\x07",
    "\r",
    "\n",
    "\b",
    "\t",
    "999999",
    "2;",
    "A",
    "H",
    "J",
    "K",
    "X",
    "P",
    "m",
]
FRAGMENTS += ["12:00", "1/0", "5%", "1e999", "١٢", "²", ",", ".", "s", "try", "9" * 400, "2027-01-02T", "é"]


@seed(5)
@settings(max_examples=300, deadline=None, database=None)
@given(
    st.lists(st.lists(st.sampled_from(FRAGMENTS)).map(lambda parts: "".join(parts).encode()) | st.binary(), max_size=6)
)
def test_no_bytes_break_the_judge(pieces):
    stream = TextStream("output")
    for piece in pieces:
        if seen := stream.feed(piece, at(0)):
            assert seen.verdict in ("progress", "weak", "noise") and "\x1b" not in seen.text
            assert seen.amount is None or 0 <= seen.amount.done <= seen.amount.total


def test_a_count_may_stand_where_a_percentage_stood():
    lines = Lines()
    judged = [lines.judge([row], at(n))[0] for n, row in enumerate(("copied 5%", "copied 16", "copied 27"))]
    assert judged[-1].verdict == "progress"


def word(n):
    return "".join(random.Random(n).choices("bcdfghklmnprstaeiou", k=7))


LONG_ROUNDS = {
    "words": lambda n: f"Compiling {word(n)}.c",
    "words and a share": lambda n: f"test_{word(n)} PASSED [{n // 25:3}%]",
    "names": lambda n: f"copy IMG_{random.Random(n).randrange(10**8)}.jpg",
}


@pytest.mark.parametrize("kind", LONG_ROUNDS)
def test_a_round_of_more_lines_than_are_held_is_progress_only_once(kind):
    lines, rows = Lines(), [LONG_ROUNDS[kind](n) for n in range(2500)]
    first, second = ([one.verdict for one in lines.judge(rows, at(turn))] for turn in (1, 2))
    assert first.count("progress") > 2450 and set(second) == {"weak"}


def test_a_long_count_that_starts_over_after_news_is_progress_again():
    lines, rows = Lines(), [f"imported row {n}" for n in range(2500)]
    lines.judge(["table orders", *rows], at(1))
    assert {one.verdict for one in lines.judge(["table customers", *rows], at(2))[9:]} == {"progress"}


@pytest.mark.parametrize("length", [300, 2500])
def test_a_short_count_does_not_keep_a_long_round_going(length):
    lines, rows = Lines(), [*map(LONG_ROUNDS["words"], range(length)), *(f"part {n} done" for n in (1, 2, 5, 7))]
    rounds = [{one.verdict for one in lines.judge(rows, at(turn))} for turn in range(5)]
    assert ["progress" in verdicts for verdicts in (rounds[0], *rounds[3:])] == [True, False, False]


def test_a_forgotten_count_is_progress_again_after_news():
    lines, rows = Lines(), [*map(LONG_ROUNDS["words"], range(300)), *(f"imported row {n}" for n in range(30))]
    for turn, table in enumerate(("orders", "customers", "parts", "towns")):
        assert lines.judge([f"table {table}", *rows], at(turn))[-1].verdict == "progress"


def test_a_large_number_that_wavers_seldom_passes_for_a_counter():
    def is_misread(seed):
        lines, chance = Lines(), random.Random(seed)
        rows = [f"pool has {5_000_000 + chance.randrange(99_999)} spare" for _ in range(30)]
        return "progress" in [lines.judge([row], at(turn))[0].verdict for turn, row in enumerate(rows)][4:]

    assert sum(map(is_misread, range(200))) < 20


def test_a_counter_that_once_slipped_back_is_progress_again():
    values = [*range(500, 510), *range(505, 530)]
    assert verdicts(lambda n: f"at offset {values[n]}\n", warm_up=18, samples=len(values)) == {"progress"}
