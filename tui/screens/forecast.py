"""The line under the review's form: what Enter would do, and what came of it."""

from __future__ import annotations

from collections.abc import Callable

from ...core.engine.engine import Engine
from ...core.errors import HeadwayError, Refusal
from ...core.model import Job
from ..data.answers import ANSWERS, Draft, carry_out, in_form_terms, vet
from ..format.spans import paragraph
from ..widgets.canvas import Page
from .confirm import ConfirmScreen
from .host import Host


class Forecast(Page):
    def __init__(self, console: Host) -> None:
        super().__init__(id="message")
        self._host = console

    def say(self, words: str, tone: str) -> None:
        self.show(lambda width: paragraph(words, tone, width, most=3))

    async def rehearse(self, job: Job, incident_id: int | None, draft: Draft) -> tuple[str, str]:
        """The words and tone for what sending the draft would do."""
        try:
            await self._host.acts.run(_work(job, incident_id, draft, rehearse=True))
        except HeadwayError as error:
            return f"Would be refused: {in_form_terms(str(error), draft.answer)}", "warn"
        return f"Enter {ANSWERS[draft.answer].effect}.", "good"

    async def send(self, job: Job, incident_id: int | None, draft: Draft) -> str | None:
        """The engine's reply; or None, with the reason on show."""
        try:
            if ANSWERS[draft.answer].asks_first:
                effect = await self._host.acts.run(lambda engine: vet(engine, job, incident_id, draft))
                self.say("Nothing has been sent.", "muted")
                if not await self.app.push_screen_wait(ConfirmScreen(job, draft, effect)):
                    return None
            self.say("Sending…", "muted")
            return await self._host.act(_work(job, incident_id, draft, rehearse=False))
        except HeadwayError as error:
            lead = "Refused" if isinstance(error, Refusal) else "Not done"
            self.say(f"{lead}: {in_form_terms(str(error), draft.answer)}", "bad bold")
            return None


def _work(job: Job, incident_id: int | None, draft: Draft, *, rehearse: bool) -> Callable[[Engine], str]:
    return lambda engine: carry_out(engine, job, incident_id, draft, rehearse=rehearse)
