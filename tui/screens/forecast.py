"""The line under the review's form: what Enter would do, and what came of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from ...core.engine.engine import Engine
from ...core.errors import HeadwayError, Refusal
from ...core.model import Job
from ..data.answers import ANSWERS, WORDS, Draft, carry_out, for_each, in_form_terms, vet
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

    async def rehearse(self, jobs: Sequence[Job], incident_id: int | None, draft: Draft) -> tuple[str, str]:
        """The words and tone for what sending the draft would do. What is only not typed yet is asked for."""
        answer = ANSWERS[draft.answer]
        if (refusal := await self._refusal(jobs, incident_id, draft)) is None:
            return f"Enter {answer.effect}.", "good"
        if empty := [name for name in WORDS if name in answer.fields and not draft[name].strip()]:
            filled = replace(draft, texts=draft.texts | dict.fromkeys(empty, "any new words"))
            if (refusal := await self._refusal(jobs, incident_id, filled)) is None:
                return f"Fill in {' and '.join(map(str.capitalize, empty))}. Enter then {answer.effect}.", "muted"
        return f"Would be refused: {in_form_terms(refusal, draft.answer)}", "warn"

    async def send(self, jobs: Sequence[Job], incident_id: int | None, draft: Draft) -> str | None:
        """The engine's reply; or None, with the reason on show. If one of several would be refused, none is sent."""
        try:
            if ANSWERS[draft.answer].asks_first or len(jobs) > 1:
                effect = await self._host.acts.run(
                    lambda engine: for_each(jobs, lambda job: vet(engine, job, incident_id, draft))
                )
                self.say("Nothing has been sent.", "muted")
                if ANSWERS[draft.answer].asks_first and not await self.app.push_screen_wait(
                    ConfirmScreen(jobs, draft, effect)
                ):
                    return None
            self.say("Sending…", "muted")
            return await self._host.act(_work(jobs, incident_id, draft, rehearse=False))
        except HeadwayError as error:
            lead = "Refused" if isinstance(error, Refusal) else "Not done"
            self.say(f"{lead}: {in_form_terms(str(error), draft.answer)}", "bad bold")
            return None

    async def _refusal(self, jobs: Sequence[Job], incident_id: int | None, draft: Draft) -> str | None:
        try:
            await self._host.acts.run(_work(jobs, incident_id, draft, rehearse=True))
        except HeadwayError as error:
            return str(error)
        return None


def _work(jobs: Sequence[Job], incident_id: int | None, draft: Draft, *, rehearse: bool) -> Callable[[Engine], str]:
    return lambda engine: for_each(jobs, lambda job: carry_out(engine, job, incident_id, draft, rehearse=rehearse))
