"""When an incident is told of, and in which words: for notices, for `run`'s stderr and for the console's bell.

A live `run` of release 0.1.0 loads this module beside its own `model`, so import nothing but `Incident`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, TypedDict

from ..model import Incident

Event = Literal["opened", "escalated", "reminder", "resolved"]

NEVER = float("inf")
MOST_DOUBLINGS = 5
# Incidents are one run of flapping while each opens within the first of these after the last has passed by itself.
FLAPPING_SECONDS, LONGEST_HOLD_SECONDS = 3600.0, 600.0
SEVERITY_RANK = {"info": 0, "warning": 1, "review": 2}

TROUBLES = {
    "no_progress": "no progress",
    "hard_limit": "past its hard limit",
    "failure": "failure evidence",
    "needs_input": "waiting for input",
    "blocked": "in a wait that cannot end by itself",
    "weak_evidence": "only weak evidence, so it may be spinning",
    "post_tool": "no new request after a tool result",
    "response": "no response to a request",
    "opaque_model": "long silent with the model",
    "stream_silence": "its stream went silent",
    "tool": "no progress in one of its commands or tools",
    "loop": "repeating one call",
    "halted": "its turn failed or its client died",
}
HEADLINES = {"needs_input": "needs input", "blocked": "is blocked", "weak_evidence": "may be spinning"}  # by kind
REVIEW = "needs review"
TOLD_ONCE = ("weak_evidence", "halted")
# Whoever answers a prompt knows that they have.
RESOLUTIONS = {
    "progress": "is making progress again",
    "heartbeat": "was answered with a heartbeat",
    "unblocked": "is no longer blocked",
}
BY_A_PERSON = ("heartbeat", "answered")
PULSE, FINISHED_AFTER_ALL, ENDED_AS = "is silent", "finished after all", "ended as"
GIVEN_UP, UNOBSERVED = "is being stopped", "is left running"
ANNOTATIONS = {level: f"::{level} title=Headway::" for level in ("warning", "error")}  # of GitHub Actions
OWN_PREFIXES = ("headway: ", *ANNOTATIONS.values())
# All that `run` says after a job's tag.
RUN_WORDS = (
    REVIEW,
    *HEADLINES.values(),
    *RESOLUTIONS.values(),
    PULSE,
    FINISHED_AFTER_ALL,
    ENDED_AS,
    GIVEN_UP,
    UNOBSERVED,
)


def is_own_notice(line: str, tag: str | None = None) -> bool:
    """Whether `run` wrote the line. It may land in a file that is judged, and must not answer its own review."""
    if not line.startswith(OWN_PREFIXES):
        return False
    prefix = next(filter(line.startswith, OWN_PREFIXES))
    named, _, words = line.removeprefix(prefix).partition(" ")
    is_indented = not named and words.startswith(" ")  # the report of a job that is given up
    return is_indented or (tag in (None, named) and words.removeprefix("still ").startswith(RUN_WORDS))


class Told(TypedDict):
    times: int
    at: float  # the wall time of the last; while `times` is 0, for how long it must stay open to be told
    severity: str


class Tellings:
    """Keeps what one audience was told of each open incident, by its id, and finds from that what is news to it."""

    def __init__(
        self,
        reminder_seconds: Callable[[Incident], float] = lambda _: NEVER,
        hold_of: Callable[[Incident], float] = lambda _: 0.0,
    ) -> None:
        self._reminder_seconds, self._hold_of = reminder_seconds, hold_of
        self.told: dict[int, Told] = {}
        self.quiet_seconds = NEVER  # the shortest wait for news that `take` has found

    def take(self, incident: Incident, wall: float) -> Event | None:
        """What to tell of the incident now, which from then on counts as told."""
        if (told := self.told.get(incident.id)) is None or not told["times"]:
            if self._is_held_back(incident, told, wall):
                return None
            event, times = "opened", 1
        elif incident.resolved_at is not None:
            del self.told[incident.id]
            return "resolved"
        elif SEVERITY_RANK[incident.severity] > SEVERITY_RANK[told["severity"]]:
            event, times = "escalated", 1
        elif (wait := reminder_wait(incident, told["times"], told["at"], wall, self._reminder_seconds(incident))) <= 0:
            event, times = "reminder", told["times"] + 1
        else:
            self.quiet_seconds = min(self.quiet_seconds, wait)
            return None
        self.told[incident.id] = Told(times=times, at=wall, severity=incident.severity)
        return event

    def take_resolved(self, still_open: Iterable[Incident]) -> set[int]:
        """Forgets, and returns, the ids that were told of and are no longer open."""
        resolved = self.told.keys() - {incident.id for incident in still_open}
        return {incident_id for incident_id in resolved if self.told.pop(incident_id)["times"]}

    def _is_held_back(self, incident: Incident, told: Told | None, wall: float) -> bool:
        hold = told["at"] if told else self._hold_of(incident)
        if (wait := hold - abs((incident.resolved_at or wall) - incident.opened_at)) <= 0:
            return False
        self.told[incident.id] = Told(times=0, at=hold, severity=incident.severity)
        if incident.resolved_at is None:
            self.quiet_seconds = min(self.quiet_seconds, wait)
        else:
            del self.told[incident.id]
        return True


def is_overshadowed(incident: Incident, still_open: Iterable[Incident]) -> bool:
    """A warning needs no reminders of its own while its job is up for review."""
    reviews = (one for one in still_open if one.severity == "review" and one.tag == incident.tag)
    return incident.severity != "review" and any(reviews)


def hold_seconds(incident: Incident, of_its_job: Sequence[Incident]) -> float:
    """For how long it must stay open to be news.

    Of a run of like incidents that pass by themselves, the 1st, 2nd, 4th, 8th and so on are told at once. Any other
    is told once it has lasted twice as long as the longest before it, so a real hang is never lost among them.
    """
    lengths, next_opened = [], incident.opened_at
    for one in reversed([one for one in of_its_job if one.kind == incident.kind and one.id < incident.id]):
        if one.resolved_at is None or one.resolution in BY_A_PERSON or next_opened - one.resolved_at > FLAPPING_SECONDS:
            break
        lengths.append(one.resolved_at - one.opened_at)
        next_opened = one.opened_at
    return 0.0 if (len(lengths) + 1).bit_count() == 1 else min(2 * max(lengths), LONGEST_HOLD_SECONDS)


def reminder_wait(incident: Incident, times_told: int, told_at: float, wall: float, reminder_seconds: float) -> float:
    """Seconds until the next reminder. Each gap is twice the last, up to a limit, and a snooze holds it back."""
    if incident.kind in TOLD_ONCE:
        return NEVER
    gap = reminder_seconds * 2 ** min(times_told - 1, MOST_DOUBLINGS)
    # With `abs`, a clock that is set back by a day does not silence reminders for a day.
    return max(gap - abs(wall - told_at), (incident.snoozed_until or wall) - wall)
