import re

from headway.core.model import ArmRequest


def test_a_live_job_is_diagnosed_afresh_and_an_ended_one_says_how_it_ended(headway, spawn, engine):
    sleeper = spawn(["sleep", "60"])
    engine.arm(ArmRequest(tag="nap", pid=sleeper.pid))
    markdown = headway.ok("export", "nap")
    assert markdown.startswith("# Headway review of `nap`")
    assert f"sleep  pid {sleeper.pid}" in markdown.partition("## Process tree")[2].partition("## Timeline")[0]
    engine.disarm("nap", "cancelled: wrong branch")
    assert re.search(r"nap: cancelled .*wrong branch", headway.json("export", "nap")["markdown"])


def test_an_unknown_tag_prints_no_bundle(headway):
    done = headway("export", "nothing")
    assert (done.returncode, done.stdout) == (1, "") and "unknown tag" in done.stderr
