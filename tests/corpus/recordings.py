"""A recording is what the sources measured of one real job: xz-compressed JSON lines, a header and then the samples."""

import json
import lzma
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from headway.core.clock import Moment
from headway.core.judge import measurements
from headway.core.judge.files import RECALLED_BYTES
from headway.core.judge.job import Judge
from headway.core.model import Job, Look
from headway.core.policy import progress

FOLDER = Path(__file__).with_name("recordings")
SCENARIO_FILES = sorted(FOLDER.with_name("scenarios").glob("*.toml"))
SCENARIOS = {one["name"]: one for path in SCENARIO_FILES for one in tomllib.loads(path.read_text())["scenario"]}
BYTES = ("data", "earlier", "text")


def encode(one):
    def plain(name, value):
        if name == "measured":
            return [encode(each) for each in value]
        if name == "earlier" and isinstance(one, measurements.FileChange):
            value = value[-RECALLED_BYTES - 1 :]  # the judge reads no more
        if isinstance(value, float):
            return round(value, 4)
        return value.decode("latin-1") if isinstance(value, bytes) else value

    kind = type(one)
    return [kind.__name__, {name: plain(name, v) for name, v in vars(one).items() if v != getattr(kind, name, ...)}]


def decode(kind, fields):
    fields = {name: value.encode("latin-1") if name in BYTES else value for name, value in fields.items()}
    if "measured" in fields:
        fields["measured"] = [decode(*each) for each in fields["measured"]]
    return getattr(measurements, kind)(**fields)


def load(path):
    header, *samples = map(json.loads, lzma.decompress(Path(path).read_bytes()).splitlines())
    return header | SCENARIOS.get(header["name"], {}), samples


@dataclass
class Replay:
    header: dict
    job: Job
    stalled: bool = False  # at any time
    warned: bool = False
    totals: set = field(default_factory=set)  # all that were shown
    evidence: list = field(default_factory=list)  # with the seconds since the start

    @property
    def outcome(self):
        if self.job.state == "stalled":
            return "stalled"
        return "stalled for a while" if self.stalled else "warned" if self.warned else "left alone"

    @property
    def is_right(self):
        return {
            "healthy": not self.stalled and not self.warned,
            "opaque": not self.stalled,
            "doubtful": bool(self.job.open_incidents),
            "stuck": self.job.state == "stalled",
        }[self.header["truth"]]

    @property
    def has_right_total(self):
        return self.totals <= {self.header["total"], self.header.get("total_bytes")}


def replay(path):
    """Through the judge and the policy, as the watcher would."""
    header, samples = load(path)
    threshold, judge = header["threshold"], Judge()
    played = Replay(header, Job(tag="job", label="job", timeout_seconds=threshold, window_seconds=threshold))

    def expire(now):
        played.job = progress.expire(played.job, Look(), now).job
        played.stalled |= played.job.state == "stalled"

    for mono, step, measured in samples:
        now = Moment(wall=header["wall"] + mono, mono=mono, boot="")
        expire(now.replace(mono=mono - step))
        when = measurements.When(mono=mono, wall=now.wall, step=step, threshold=threshold)
        for seen in judge.judge([decode(*one) for one in measured], when):
            played.job = progress.observe(played.job, seen, now).job
            played.evidence.append((mono, seen))
            played.totals |= {played.job.gauge["total"]} if played.job.gauge else set()
        played.warned |= "weak_evidence" in played.job.open_incidents
    expire(Moment(wall=0, mono=header["seconds"], boot=""))
    return played
