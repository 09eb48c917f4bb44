"""Starts a command as a shell or a script would, signals it, and writes down all that it could see of it.

Its one argument is JSON: argv, place ("group": a group of its own; "shared": in another's; "session"), destination,
and the signals to send as [number, "pid" or "group"]. It runs as the leader of a session, on a terminal.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

spec = json.loads(sys.argv[1])
signal.signal(signal.SIGTTOU, signal.SIG_IGN)
IDLE = "import signal as s; s.pthread_sigmask(s.SIG_BLOCK, s.valid_signals()); print(flush=True); input()"
group = 0
if spec["place"] == "shared":
    leader = subprocess.Popen([sys.executable, "-IS", "-c", IDLE], process_group=0, stdin=-1, stdout=-1, stderr=-3)
    leader.stdout.readline()
    group = leader.pid

out = Path("out")
out.write_text("" if spec["destination"] == "file" else "earlier\n")
file = open(out, {"file": "w", "append": "a"}.get(spec["destination"], "r+"))  # noqa: SIM115
file.seek(0, os.SEEK_END)
stream = {"terminal": None, "closed": None, "pipe": subprocess.PIPE}.get(spec["destination"], file)


def prepare():
    if spec["place"] == "session":
        os.setsid()
    else:
        os.setpgid(0, group)
        os.tcsetpgrp(0, os.getpgrp())
    signal.signal(signal.SIGTTOU, signal.SIG_DFL)
    for number in spec["ignored"]:
        signal.signal(number, signal.SIG_IGN)
    if spec["destination"] == "closed":
        os.closerange(1, 3)


def await_lines(count):
    deadline = time.monotonic() + 10
    while len(heard.read_text().split()) < count and time.monotonic() < deadline:
        time.sleep(0.002)


heard = Path("heard")
heard.write_text("")
process = subprocess.Popen(spec["argv"], stdout=stream, stderr=stream, preexec_fn=prepare)
for count, (number, target) in enumerate(spec["signals"], 1):
    await_lines(count)
    os.kill(process.pid if target == "pid" else -(group or process.pid), number)
piped = [repr(data) for data in process.communicate()]
os.write(file.fileno(), b"later\n")
seen = {
    "status": process.returncode,
    "piped": piped,
    "file": repr(out.read_bytes()),
    "heard": heard.read_text().split(),
}
Path("seen.json").write_text(json.dumps(seen))
