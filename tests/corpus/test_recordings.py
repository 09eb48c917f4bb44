"""Replays recordings of real programs at a real threshold. With `-s`, it prints the confusion table."""

import lzma
import re
import tomllib
from collections import Counter

from corpus.recordings import FOLDER, replay

OUTCOMES = ("left alone", "warned", "stalled for a while", "stalled")
TRUTHS = ("healthy", "opaque", "doubtful", "stuck")
PATHS = sorted(FOLDER.glob("*.jsonl.xz"))


def test_every_verdict_and_total_is_right():
    played = [replay(path) for path in PATHS]
    table = Counter((one.header["truth"], one.outcome) for one in played)
    print(f"\n{'':10}" + "".join(f"{outcome:>21}" for outcome in OUTCOMES))
    for truth in TRUTHS:
        print(f"{truth:10}" + "".join(f"{table[truth, outcome]:21}" for outcome in OUTCOMES))
    assert len(played) >= 100 and len({one.header["tool"] for one in played}) >= 40
    assert [(one.header["name"], one.outcome) for one in played if not one.is_right] == []
    counted = [one for one in played if "total" in one.header]
    assert [(one.header["name"], one.totals) for one in counted if not one.has_right_total] == []


def test_each_recording_has_its_scenario_and_nothing_of_a_machine():
    scenarios = [tomllib.loads(path.read_text())["scenario"] for path in FOLDER.with_name("scenarios").glob("*.toml")]
    assert sorted(f"{one['name']}.jsonl.xz" for group in scenarios for one in group) == [path.name for path in PATHS]
    personal = re.compile(rb"(?<![\w.-])/(?:root|home|tmp|Users)/\w|https?://(?!127\.0\.0\.1|localhost)[\w.-]*pypi")
    assert [path.name for path in PATHS if personal.search(lzma.decompress(path.read_bytes()))] == []
