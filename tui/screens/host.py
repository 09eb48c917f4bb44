"""What the screens use of the console, as a protocol, so that they need not import the app that imports them."""

from collections.abc import Callable, Sequence
from typing import Protocol

from ...core.engine.engine import Engine
from ...core.model import Job
from ..appearance import Appearance
from ..data.frame import Frame
from ..data.review_queue import Reviews, Subject
from ..data.worker_thread import WorkerThread


class Host(Protocol):
    frame: Frame
    reviews: Reviews
    appearance: Appearance
    acts: WorkerThread
    reads: WorkerThread  # for what may take long

    def job(self, job_id: int) -> Job | None: ...
    def select_job(self, job_id: int) -> None: ...
    def show_tab(self, name: str) -> None: ...
    def unmark(self) -> None: ...
    def tell(self, message: str) -> None: ...
    def refresh_soon(self) -> None: ...
    async def act(self, work: Callable[[Engine], str]) -> str: ...
    async def open_review(self, subject: Subject, answer: str | None = None, others: Sequence[Job] = ()) -> None: ...
