"""The commands that read every row, beside release 0.1.0 on the same store."""

import previous
from measure import Result, fill, ratio, scratch_home, seconds

from support import HEADWAY

ROWS = 100_000


def measure():
    old = previous.programs() / "headway"
    for jobs, lines in ((ROWS // 2, ("audit --json", "audit verify")), (ROWS, ("list --all --json",))):
        with scratch_home() as home:
            fill(home, ended=jobs)
            for line in lines:
                ours, theirs = ([program, *line.split()] for program in (HEADWAY, old))
                value = ratio(lambda _, ours=ours: seconds(ours), lambda _, theirs=theirs: seconds(theirs), 7)
                yield Result(f"{line}, {ROWS:,} rows", value, "× release 0.1.0", at_most=0.5)
