"""A total is the job's own, or is not given."""

import pytest

from headway.core.judge.measurements import When
from headway.core.judge.text import TextStream
from headway.core.judge.totals import shares_in
from headway.core.model import NO_AMOUNT
from headway.core.text.tokens import Tokens


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("[41/900] cc", (41, 900, "")),
        ("row 1,200 of 9,000", (1200, 9000, "")),
        ("7 out of 12", (7, 12, "")),
        ("3.5/20.0 MB", (3.5e6, 20e6, "bytes")),
        ("512 KiB / 2 MiB", (524288, 2097152, "bytes")),
        ("[ 61%] Building", (61, 100, "%")),
        ("on 1/2/2027", None),
        ("cpu=8.5% mem=12%", None),
    ],
)
def test_shares(line, expected):
    amount = next(iter(shares_in(Tokens(line, 0)).values()), None)
    assert (amount and (amount.done, amount.total, amount.unit)) == expected


# Each line, for n from 0 to 59; and the totals that are given, in turn.
OUTPUTS = {
    "a counter": (lambda n: f"row {n}/900\n", [900]),
    "a bar with a percentage": (lambda n: f"\r{n}%|##| {n * 9}/900", [900]),
    "the last epoch beside its bar": (lambda n: f"\rEpoch 5/5: {n}/900", [900]),
    "an early epoch beside its bar": (lambda n: f"\rEpoch {1 + n // 20}/5: {n % 20}/20", []),
    "an epoch above its bar": (lambda n: f"\r{n % 20}/20" if n % 20 else f"\nEpoch {1 + n // 20}/5\n", []),
    "many epochs": (lambda n: f"\rEpoch {1 + n // 12}/50: {n % 12}/12", [50]),
    "stages": (lambda n: f"step {1 + n // 15}/5: file {n}\n", []),
    "memory in use": (lambda n: f"row {n}, mem {1000 + n * 70}/16384 MB\n", []),
    "a budget of tries": (lambda n: f"attempt {n}/100\n", []),
    "a share that stands": (lambda n: f"web 0/1 Ready, log line {n}\n", []),
    "a bar that starts over": (lambda n: f"\rfile {n // 20}: {n % 20 * 5}%", [100, None]),
    "one bar after another": (lambda n: f"\r{n + 1}/30" if n < 30 else f"\rnext {n}/70", [30, None]),
}


@pytest.mark.parametrize("kind", OUTPUTS)
def test_the_total(kind):
    line, expected = OUTPUTS[kind]
    stream = TextStream("output")
    seen = [stream.feed(line(n).encode(), When(mono=n, wall=n, step=1, threshold=300)) for n in range(60)]
    amounts = [one.amount for one in seen if one and one.amount]
    assert list(dict.fromkeys(None if one == NO_AMOUNT else one.total for one in amounts)) == expected


def test_many_passing_shares_are_survived():
    stream, when = TextStream("output"), When(mono=1, wall=1, step=1, threshold=300)
    for n in range(1, 60):
        seen = stream.feed(
            f"passed {n}/{n} tests, {n + 99}/{n + 99} asserts\nsuite {n}/1000\n".encode(), when.replace(mono=n)
        )
        assert seen.verdict == "progress"
