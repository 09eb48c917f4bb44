"""sd_notify messages, which `run` receives on NOTIFY_SOCKET and spools, one assignment a line."""

from __future__ import annotations

from collections.abc import Iterable

from ...model import Observation
from ...judge.lines import Novelty
from ...judge.fields import amount_in
from ...judge.screen import WIDTH
from ...judge.text_stream import excerpt, last_best
from ..base import Sampling
from .logs import JUDGED_BYTES, RECALLED_BYTES, TailSource

MILESTONES = ("READY", "RELOADING", "STOPPING")
KEEP_ALIVES = ("WATCHDOG", "EXTEND_TIMEOUT_USEC")
MOST_MESSAGES = 200


class SdNotify(TailSource):
    def __init__(self, path: str) -> None:
        super().__init__("reports", path)
        self._novelty: Novelty | None = None

    def sample(self, sampling: Sampling) -> Iterable[Observation]:
        if self._novelty is None:
            self._novelty = Novelty()
            if self._tail.offset:
                judge_messages(self._tail.before(RECALLED_BYTES), self._novelty, sampling.now.wall)
        data = self._tail.read(JUDGED_BYTES, newest=True)
        return judge_messages(data, self._novelty, sampling.now.wall) if data else ()


def judge_messages(data: bytes, novelty: Novelty, wall: float) -> list[Observation]:
    """The best of the messages, and the last failure among them."""
    lines = data.decode(errors="replace").split("\n")[-MOST_MESSAGES:]
    judged = [seen for line in lines if (seen := _judge(line, novelty, wall))]
    failures = [seen for seen in judged if seen.verdict == "failure"]
    others = [seen for seen in judged if seen.verdict != "failure"]
    return [last_best(others, lambda seen: seen.verdict), *failures[-1:]] if others else failures[-1:]


def _judge(line: str, novelty: Novelty, wall: float) -> Observation | None:
    name, _, value = line.partition("=")
    seen = Observation(source="reports", verdict="failure", text=excerpt(value if name == "STATUS" else line))
    if line == "WATCHDOG=trigger" or (name == "ERRNO" and value.strip("0")):
        return seen
    if name in KEEP_ALIVES:
        return seen.replace(verdict="noise", reason="a keep-alive shows life, not progress")
    if name in MILESTONES or (name == "STATUS" and value.strip()):
        verdict, reason = novelty.judge(line[:WIDTH], wall)
        return seen.replace(
            verdict=verdict, reason=reason, amount=amount_in(value[:WIDTH]) if verdict == "progress" else None
        )
    return None
