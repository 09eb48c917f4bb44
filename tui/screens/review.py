"""The review: one job's facts and the form to answer them. The jobs pane's keys open the same screen."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.widgets import Input

from ...core.clock import Moment
from ...core.model import Incident, Job
from ...core.text import job_words
from ...core.text.printable import shorten
from ..data.answers import ANSWERS, WORDS, Draft
from ..data.frame import Frame
from ..data.review_queue import Subject
from ..keys import KEYS, bindings, job_bindings
from ..widgets.canvas import Page, literal
from ..widgets.chips import Choice, Hint, KeyBar
from ..widgets.picker import Picker
from .briefing import briefing, roster
from .dialog import Dialog
from .forecast import Forecast
from .form import AnswerForm
from .host import Host

ROOMY_ROWS = 32
STALE_SECONDS = 4.0


class ReviewScreen(Dialog[None]):
    FIRST_FOCUS = "#answer"
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(answer.key, f"choose('{name}')") for name, answer in ANSWERS.items()),
        Binding("enter", "send", priority=True),
        Binding("n,ctrl+n", "step(1)"),
        Binding("p,ctrl+b", "step(-1)"),
        Binding("L", "leave_all"),
        Binding("up", "move(-1)", priority=True),
        Binding("down", "move(1)", priority=True),
        Binding("pageup", "read_on(-1)", priority=True),
        Binding("pagedown", "read_on(1)", priority=True),
        *job_bindings(),
        *bindings(key for key in KEYS["Tabs"] if key.key.isdecimal()),
    ]

    def __init__(self, console: Host, subject: Subject, job: Job, others: Sequence[Job] = ()) -> None:
        """`others` get the same answer."""
        super().__init__()
        self._others = others
        self._host, self._reviews = console, console.reviews
        self.subject, self._job = subject, job
        self._facts, self._form, self._forecast, self._keys = (
            Page(id="facts"),
            AnswerForm(cites=not others),
            Forecast(console),
            KeyBar(),
        )
        self._box = Vertical(self._facts, self._form, self._forecast, self._keys, classes="dialog")
        self._incident: Incident | None = None
        self._sending = False
        self._replied_to: Draft | None = None  # the engine's reply stays in view until this draft changes

    def compose(self) -> ComposeResult:
        yield self._box

    def on_mount(self) -> None:
        self._load(self.subject, self._job)

    @property
    def job(self) -> Job:
        return self._job

    @property
    def _jobs(self) -> list[Job]:
        return [self._job, *self._others]

    @property
    def _resolved(self) -> bool:
        return self._incident is not None and self._incident.resolved_at is not None

    def show_frame(self, frame: Frame) -> None:
        detail = frame.detail
        if detail and detail.job.id == self._job.id:
            changed, self._job = detail.job.revision != self._job.revision, detail.job
            incident = self._incident = next(
                (one for one in detail.incidents if one.id == self.subject.incident_id), None
            )
            self._facts.show(
                lambda width: (
                    roster(frame, self._jobs, width)
                    if self._others
                    else briefing(frame, detail, incident, width, self.size.height >= ROOMY_ROWS)
                )
            )
            self._form.offer_evidence(detail.evidence)
            if changed:
                self._rehearse()
        self._show_title_and_keys()

    def leave_if_stale(self, now: Moment) -> None:
        """A review that resolved itself, and that nobody has begun to answer, would hide the console for good."""
        resolved_at, draft = self._incident and self._incident.resolved_at, self._form.draft()
        if resolved_at and now.wall - resolved_at >= STALE_SECONDS and not any(draft[name] for name in WORDS):
            self._move_on()

    def tell(self, message: str) -> None:
        self._replied_to = self._form.draft()
        self._forecast.say(message, "good")

    def action_choose(self, answer: str) -> None:
        draft = self._form.draft()
        draft.answer = answer
        self._form.load(self._job, draft, self._host.frame.health.thresholds)
        self.set_focus(self._form.first_field())
        self.show_frame(self._host.frame)
        self._rehearse()

    def action_step(self, by: int) -> None:
        due = self._reviews.due
        if self.subject.incident_id and due and not self._sending:
            self._go_to(due[(due.index(self.subject) + by) % len(due) if self.subject in due else 0])

    def action_move(self, by: int) -> None:
        cite = self._form.cite
        if self.focused is cite and cite.cursor + by >= 0:
            cite.action_move(by)
        elif by > 0:
            self.focus_next()
        elif self.focused is not self._form.answers:
            self.focus_previous()

    def action_read_on(self, pages: int) -> None:
        self._facts.action_page(pages)

    def action_leave(self) -> None:
        self._reviews.drafts[self.subject] = self._form.draft()
        self._reviews.put_off.add(self.subject)
        self.close()

    def action_tab(self, name: str) -> None:
        self.action_leave()
        self._host.select_job(self._job.id)
        self._host.show_tab(name)

    def action_leave_all(self) -> None:
        if self.subject.incident_id:
            self._reviews.put_off.update(self._reviews.due)
            self.action_leave()

    async def action_send(self) -> None:
        draft = self._form.draft()
        if self._sending:
            return
        if self._resolved:
            self._move_on()
        elif self.focused is self._form.answers and ANSWERS[draft.answer].fields:
            self.set_focus(self._form.first_field())
        else:
            self._sending = True
            self._send(draft)

    @on(Choice.Changed)
    @on(Input.Changed)
    @on(Picker.Moved)
    def _edited(self) -> None:
        self._form.arrange_fields()
        self._rehearse()

    def on_descendant_focus(self) -> None:
        self._show_title_and_keys()

    def _load(self, subject: Subject, job: Job) -> None:
        self.subject, self._job, self._incident, self._replied_to, self._facts.top = subject, job, None, None, 0
        fresh = Draft("heartbeat" if job.job_class != "image" else "stop" if job.live and job.pid else "retry")
        self._form.load(job, self._reviews.drafts.get(subject, fresh), self._host.frame.health.thresholds)
        self._facts.show(lambda _: [])
        self.set_focus(self._form.answers)
        self.show_frame(self._host.frame)
        self._rehearse()
        self._host.refresh_soon()

    def _go_to(self, subject: Subject) -> None:
        if job := self._host.job(subject.job_id):
            self._reviews.drafts[self.subject] = self._form.draft()
            self._load(subject, job)

    def _move_on(self) -> None:
        self._reviews.put_off.add(self.subject)
        if self.subject.incident_id and (subject := self._reviews.waiting()):
            self._go_to(subject)
        else:
            self.close()

    @work(exclusive=True, group="rehearsal")
    async def _rehearse(self) -> None:
        draft = self._form.draft()
        forecast = await self._forecast.rehearse(self._jobs, self.subject.incident_id, draft)
        is_current = draft == self._form.draft()  # the operator may have typed on meanwhile
        shows_reply = self._sending or draft == self._replied_to
        if self._resolved:
            self._forecast.say("This review needs no answer any more. Enter moves on, and sends nothing.", "good")
        elif is_current and not shows_reply:
            self._forecast.say(*forecast)

    @work(group="sending")
    async def _send(self, draft: Draft) -> None:
        reply = await self._forecast.send(self._jobs, self.subject.incident_id, draft)
        self._sending, self._replied_to = False, draft
        if reply is None:
            return
        self._form.load(self._job, Draft(), self._host.frame.health.thresholds)
        if draft.answer == "reclassify" and self.subject in self._reviews.due:
            self.set_focus(self._form.answers)
            self.tell(reply)
        else:
            if self._others:
                self._host.unmark()
            self._reviews.drafts.pop(self.subject, None)
            self._move_on()
            self._host.tell(reply)

    def _show_title_and_keys(self) -> None:
        job, due, box = self._job, self._reviews.due, self._box
        queued = self.subject in due
        place = f"Review {due.index(self.subject) + 1} of {len(due)}" if queued else "Review"
        names = [f"One answer for {len(self._jobs)} jobs"] if self._others else [place, job.tag, job_words.name(job)]
        title = literal(shorten(" · ".join(dict.fromkeys(names)), 200))
        if box.border_title != title.markup:
            box.border_title = title
        box.set_class(queued, "urgent")
        typing = isinstance(self.focused, Input)
        entering = self.focused is self._form.answers and ANSWERS[self._form.answers.value].fields
        hints: list[Hint] = [("enter", "move on" if self._resolved else "write" if entering else "send", "send")]
        if typing:
            hints.append(("↑↓", "fields", "app.focus_next"))
        elif not self._others:
            hints.append(("l", "output", "app.logs"))
            diagnosis = (detail := self._host.frame.detail) and detail.look.diagnosis
            hints += [("x", "stacks", "app.stacks")] if diagnosis and diagnosis.stacks else []
            hints += [("C", "copy step", "app.copy_step")] if diagnosis and diagnosis.next_step else []
            hints += [("T", "tmux", "app.go_to_pane")] if job.tmux_pane else []
        if self.subject.incident_id and len(due) > queued:
            hints.insert(1, ("^n" if typing else "n", "next", "step(1)"))
        if self.subject.incident_id and len(due) > queued and not typing:
            hints.append(("L", "all later", "leave_all"))
        hints.append(("pgdn", "read on", "read_on(1)"))
        self._keys.show([*hints, ("esc", "later" if queued else "close", "leave")])
