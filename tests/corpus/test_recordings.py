"""Replays recordings of real programs at a real threshold. With `-s`, it prints the confusion table."""

import lzma
import re
from collections import Counter

import pytest
from corpus.recordings import FOLDER, SCENARIOS, replay

OUTCOMES = ("left alone", "warned", "stalled for a while", "stalled")
TRUTHS = ("healthy", "opaque", "doubtful", "stuck")
PATHS = sorted(FOLDER.glob("*.jsonl.xz"))


@pytest.mark.slow
def test_verdicts_and_totals_are_right_but_for_the_known_misses():
    played = [replay(path) for path in PATHS]
    table = Counter((one.header["truth"], one.outcome) for one in played)
    print(f"\n{'':10}" + "".join(f"{outcome:>21}" for outcome in OUTCOMES))
    for truth in TRUTHS:
        print(f"{truth:10}" + "".join(f"{table[truth, outcome]:21}" for outcome in OUTCOMES))
    assert len(played) >= 100 and len({one.header["tool"] for one in played}) >= 40
    assert {one.header["name"] for one in played if not one.is_right} == {
        name for name, scenario in SCENARIOS.items() if "missed_because" in scenario
    }
    counted = [one for one in played if "total" in one.header]
    assert [(one.header["name"], one.totals) for one in counted if not one.has_right_total] == []


def test_each_recording_has_its_scenario_and_nothing_of_a_machine():
    assert sorted(f"{name}.jsonl.xz" for name in SCENARIOS) == [path.name for path in PATHS]
    personal = re.compile(rb"(?<![\w.-])/(?:root|home|tmp|Users)/\w|https?://(?!127\.0\.0\.1|localhost)[\w.-]*pypi")
    assert [path.name for path in PATHS if personal.search(lzma.decompress(path.read_bytes()))] == []
