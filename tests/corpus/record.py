"""Runs scenarios under `headway run`, with a watcher in this process, and saves what its sources measure."""

import argparse
import fcntl
import json
import lzma
import os
import pty
import re
import socket
import struct
import subprocess
import sys
import tempfile
import termios
import threading
import time
import tomllib
import uuid
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from corpus.recordings import FOLDER, SCENARIO_FILES, encode, replay

from headway.core.config.home import locate
from headway.core.launcher.start import take_over
from headway.core.sources.judging import Judging
from headway.core.watcher.daemon import Daemon
from headway.core.wiring import open_engine
from support import HEADWAY, MARK, end_marked_processes

SCENARIOS = Path(__file__).with_name("scenarios")
# For how many thresholds each kind is recorded: enough for its verdict, and for a wrong warning to show.
THRESHOLDS = {"healthy": 3.2, "opaque": 2, "stuck": 2, "doubtful": 3.2}
samples = defaultdict(list)


def watch():
    def sample(self, sampling, judge=Judging.sample):
        if self.waiting:
            samples[sampling.job.tag].append((sampling.now.mono, sampling.step, [*map(encode, list(self.waiting))]))
        return judge(self, sampling)

    Judging.sample = sample
    home = locate()
    engine = open_engine(home, "watcher", starts_watcher=False)
    Daemon(engine, None, resident=True).run(take_over(home))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def drain(fd):
    with suppress(OSError):
        while os.read(fd, 65536):
            pass
    os.close(fd)


def record(scenario, args):
    mark, seconds = uuid.uuid4().hex, args.seconds or args.threshold * THRESHOLDS[scenario["truth"]]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as root:
        for folder in ("job", "tmp"):
            os.mkdir(f"{root}/{folder}")
        given = {"HOME": root, "TMPDIR": f"{root}/tmp", "PY": args.python, "HERE": str(SCENARIOS), MARK: mark}
        given |= {"PORT": free_port(), "PORT2": free_port(), "TERM": "xterm-256color", "no_proxy": "127.0.0.1"}
        given |= {"LANG": "C.UTF-8"} | {name: os.environ[name] for name in ("PATH", "HEADWAY_HOME")}
        options = {"cwd": f"{root}/job", "env": given, "stdin": subprocess.DEVNULL}
        try:
            subprocess.Popen(["sh", "-c", scenario.get("beside", ":")], stdout=-3, stderr=-3, **options)
            waiting = f"until {scenario.get('ready', ':')}; do sleep 0.3; done"
            subprocess.run(["sh", "-c", waiting], stdout=-3, stderr=-3, timeout=120, **options)
            ours, theirs = pty.openpty() if scenario.get("tty") else os.pipe()
            if scenario.get("tty"):
                fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 30, 110, 0, 0))
                options["stdin"] = theirs
            flags = [f"--tag={mark}", f"--timeout-seconds={args.threshold}", "--quiet", *scenario.get("flags", ())]
            argv = ["setsid", *["--ctty"] * scenario.get("tty", False), HEADWAY, "run", *flags, "env", f"HOME={root}"]
            options["env"]["HOME"] = os.environ["HOME"]  # with another, `run` would start a watcher of its own
            job = subprocess.Popen([*argv, "sh", "-c", scenario["run"]], stdout=theirs, stderr=theirs, **options)
            os.close(theirs)
            threading.Thread(target=drain, args=(ours,), daemon=True).start()
            with suppress(subprocess.TimeoutExpired):
                return f"ended with status {job.wait(seconds + scenario.get('stuck_after', 0))}"
            return save(scenario, args, mark, root)
        except subprocess.TimeoutExpired:
            return "was never ready"
        finally:
            end_marked_processes(mark)


def save(scenario, args, tag, root):
    with closing(open_engine(locate(), "recorder", starts_watcher=False)) as engine:
        job, now = engine.job(tag), engine.clock()
    start = now.mono - (now.wall - job.armed_at)
    header = {key: scenario[key] for key in ("name", "truth")}
    header |= {"threshold": args.threshold, "seconds": round(now.mono - start, 3), "wall": round(job.armed_at, 3)}
    rows = [[round(mono - start, 3), round(step, 3), measured] for mono, step, measured in samples.pop(tag, ())]
    text = "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in [header, *rows])
    # Nothing of the machine that made it stays in a recording.
    text = text.replace(root, "/scratch").replace(os.environ["HEADWAY_HOME"], "/home").replace(str(SCENARIOS), "/here")
    text = re.sub(r"(?<![\w.-])/(?:tmp|root|home|work|opt)/[\w.-]+", "/tools", text)
    text = re.sub(rf"\b{re.escape(socket.gethostname())}\b", "host", text)
    path = args.out / (re.sub(r"\W+", "-", scenario["name"]) + ".jsonl.xz")
    path.write_bytes(lzma.compress(text.encode()))
    played = replay(path)
    return f"{scenario['truth']}, {played.outcome}" + ("" if played.is_right else ": WRONG")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=SCENARIO_FILES)
    parser.add_argument("--only", default="", help="a regular expression for names")
    parser.add_argument("--python", default=sys.executable, help="the scenarios' $PY")
    parser.add_argument("--threshold", type=float, default=180)
    parser.add_argument("--seconds", type=float, help="how long to record each")
    parser.add_argument("--parallel", type=int, default=60)
    parser.add_argument("--out", type=Path, default=FOLDER)
    args = parser.parse_args()
    scenarios = [one for file in args.files for group in tomllib.loads(file.read_text()).values() for one in group]
    scenarios = [one for one in scenarios if re.search(args.only, one["name"])]
    scenarios.sort(key=lambda one: -THRESHOLDS[one["truth"]])
    args.out.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as home, ThreadPoolExecutor(args.parallel) as pool:
        os.environ["HEADWAY_HOME"] = home
        threading.Thread(target=watch, daemon=True).start()
        results = [(time.sleep(0.5), pool.submit(record, one, args))[1] for one in scenarios]
        for scenario, result in zip(scenarios, results, strict=True):
            print(f"{scenario['name']}: {result.result()}", flush=True)


if __name__ == "__main__":
    main()
