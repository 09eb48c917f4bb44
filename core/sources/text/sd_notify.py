"""sd_notify messages, which `run` receives on NOTIFY_SOCKET and spools, one assignment a line."""

from __future__ import annotations

from collections.abc import Iterator

from ...judge.measurements import Printed
from ...judge.text import excerpt
from ...model import Observation, Verdict
from ..base import Found, Sampling
from .logs import Log

MILESTONES = (b"READY=", b"RELOADING=", b"STOPPING=", b"STATUS=")
KEEP_ALIVES = (b"WATCHDOG=", b"EXTEND_TIMEOUT_USEC=")


class SdNotify(Log):
    """A status is text like any other. The protocol itself says what the rest is."""

    def __init__(self, path: str) -> None:
        super().__init__("reports", path)

    @property
    def key(self) -> str:
        return "SdNotify"

    def sample(self, sampling: Sampling) -> Iterator[Found]:
        for text in super().sample(sampling):
            assert isinstance(text, Printed)
            lines, status = text.data.split(b"\n"), _status(text.data)
            yield text.replace(data=status, earlier=_status(text.earlier), size=0)
            if not status and (pings := [line for line in lines if line.startswith(KEEP_ALIVES)]):
                yield self._seen("noise", pings[-1], "a keep-alive shows life, not progress")
            for line in [line for line in lines if _is_failure(line)][-1:]:
                yield self._seen("failure", line)

    def _seen(self, verdict: Verdict, line: bytes, reason: str | None = None) -> Observation:
        return Observation(
            source=self.name, verdict=verdict, text=excerpt(line.decode(errors="replace")), reason=reason
        )


def _status(messages: bytes) -> bytes:
    lines = (line.removeprefix(b"STATUS=") for line in messages.split(b"\n") if line.startswith(MILESTONES))
    return b"".join(line + b"\n" for line in lines if line.strip())


def _is_failure(line: bytes) -> bool:
    return line == b"WATCHDOG=trigger" or (line.startswith(b"ERRNO=") and bool(line[6:].strip(b"0")))
