"""How far a job has come and how fast it goes, as `units` words it."""

from ..base.record import Record


class Pace(Record):
    done: float
    total: float | None
    unit: str  # "bytes", "%", or empty for items
    rate: float | None  # units a second
    eta_seconds: float | None
