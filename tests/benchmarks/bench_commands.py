"""Start-up time of the commands that scripts call in loops."""

import subprocess

from measure import Result, against_bare_python, fill, scratch_home

from support import HEADWAY

UNIT = "× python -c pass"
COMMANDS = {
    "heartbeat": lambda turn: ["heartbeat", "live", "--note", f"copied table {turn} of 90"],
    "arm": lambda turn: ["arm", "--class", "heavy", "--label", "one more"],
    "report": lambda turn: ["report", "live", "--phase", "load", "--count", str(turn)],
    "--check": lambda turn: ["--check"],
}


def measure():
    for stored in (10, 10_000):
        with scratch_home() as home:
            fill(home, ended=stored)
            subprocess.run([HEADWAY, "arm", "--tag", "live"], check=True, stdout=subprocess.DEVNULL)
            for name, words in COMMANDS.items():
                value = against_bare_python(lambda turn, words=words: [HEADWAY, *words(turn)])
                yield Result(f"{name}, {stored:,} stored jobs", value, UNIT, at_most=4)
    with scratch_home():
        value = against_bare_python(lambda _: [HEADWAY, "run", "--", "true"], 100, stderr=subprocess.DEVNULL)
        yield Result("run -- true", value, UNIT, at_most=5)
