from contextlib import suppress

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from headway.core.errors import UsageError
from headway.core.policy.classes import LONGEST_SECONDS, check_seconds
from headway.core.text.durations import parse_duration, short_duration

READ = {"90": 90, "90s": 90, "10m": 600, "10min": 600, "1h30m": 5400, "1h 30m": 5400, "1.5H": 5400, "2d": 172800, "250ms": 0.25, "1m5ms": 60.005, "4.1m": 246, "1.1h": 3960}  # fmt: skip


@pytest.mark.parametrize("text", READ)
def test_a_duration_is_read(text):
    assert parse_duration(text) == READ[text]


@pytest.mark.parametrize("text", ["", "m", "1h30", "30m1h", "1m1m", "-1m", "1y", "1:30", "5in", "1" * 500 + "s"])
def test_what_could_be_misread_is_no_duration(text):
    assert parse_duration(text) is None


@pytest.mark.parametrize("seconds", [0.5, 45, 60, 90, 600, 5400, 86400, 90000])
def test_the_short_form_reads_back(seconds):
    assert parse_duration(short_duration(seconds)) == seconds


@seed(3)
@settings(max_examples=200, deadline=None, database=None)
@given(st.lists(st.sampled_from([*"019.dhms -+e_٣²\n", "in", "ms", "inf", "nan", "9" * 60]), max_size=8).map("".join))
def test_any_text_is_a_duration_within_range_or_refused(text):
    with suppress(UsageError):
        seconds = check_seconds(text, "-t")
        assert 0 < seconds <= LONGEST_SECONDS
        assert seconds < 0.001 or parse_duration(short_duration(seconds)) == pytest.approx(seconds, rel=0.05)
