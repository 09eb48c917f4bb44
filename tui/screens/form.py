"""The review's form: the answers to choose from, and the fields of the chosen one."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence

from textual.app import ComposeResult
from textual.containers import VerticalGroup
from textual.widget import Widget

from ...core.model import Evidence, Job
from ..data.answers import ANSWERS, SNOOZE, Draft
from ..format.record_lines import evidence_lead, evidence_text
from ..format.spans import Line, width_of
from ..widgets.chips import Choice, plain_options
from ..widgets.picker import Picker
from .dialog import TextField, class_options, labelled

LABELS = {"job_class": "Class", "seconds": "Threshold"}
NOTE_PROMPTS = {
    "heartbeat": "what progress did you see?",
    "both": "what progress did you see?",
    "disarm": "why it ends; for failed, your account of the failure",
    "stop": "why it must stop; for failed, your account of the failure",
}


class CiteList(Picker[Evidence | None]):
    def identity(self, item: Evidence | None) -> Hashable:
        return item and item.id

    def draw(self, item: Evidence | None, width: int) -> Line:
        if item is None:
            return [("no record", "" if len(self.items) > 1 else "muted")]
        lead = evidence_lead(item)
        return lead + evidence_text(item, width - width_of(lead))


class AnswerForm(VerticalGroup):
    def __init__(self, *, cites: bool) -> None:
        super().__init__()
        self._cites = cites
        self.answers = Choice(id="answer")
        self.cite = CiteList(id="cited")
        self._note, self._reason = TextField(id="note"), Choice(id="reason")
        self._fields: dict[str, TextField | Choice] = {
            "note": self._note,
            "why": TextField(placeholder="why the new threshold fits", id="why"),
            "job_class": Choice(id="job_class"),
            "seconds": TextField(placeholder="or a threshold of your own, such as 45m", id="seconds"),
            "observed": TextField(placeholder="what you saw, unless you cite a record", id="observed"),
            "for": TextField(placeholder=f"how long (default: {SNOOZE})", id="for"),
            "reason": self._reason,
            "signal": Choice(plain_options("SIGTERM", "SIGKILL"), id="signal"),
        }
        self._cited: int | None = None

    def compose(self) -> ComposeResult:
        yield self.answers
        for name, field in self._fields.items():
            yield labelled(LABELS.get(name, name.capitalize()), field)
        yield labelled("Cite", self.cite)

    def load(self, job: Job, draft: Draft, thresholds: Mapping[str, float]) -> None:
        names = [name for name in ANSWERS if name != "retry" or job.expect or draft.answer == name]
        self.answers.offer({name: [(ANSWERS[name].key, "key"), (f" {name}", "")] for name in names}, draft.answer)
        classes = class_options(thresholds)
        longer = next((name for name in classes if thresholds[name] > job.timeout_seconds), "marathon")
        options = {"job_class": classes, "reason": plain_options("cancelled", "failed", "completed")}
        for name, field in self._fields.items():
            if isinstance(field, Choice):
                field.offer(options.get(name, field.options), draft[name] or longer)
            else:
                field.value = draft[name]
                field.cursor_position = len(field.value)
        self._cited, self.cite.cursor, self.cite.items = draft.cited, 0, ()
        self.arrange_fields()

    def offer_evidence(self, evidence: Sequence[Evidence]) -> None:
        """Newest first. The cited record stays in the list even when the store has dropped it."""
        first, cited = not self.cite.items, self.cite.selected
        records = [record for record in reversed(evidence) if record.verdict != "noise"]
        if cited and all(record.id != cited.id for record in records):
            records.append(cited)
        self.cite.offer([None, *records])
        if first:
            self.cite.select(self._cited)

    def draft(self) -> Draft:
        cited = self.cite.selected.id if self.cite.selected else None if self.cite.items else self._cited
        return Draft(self.answers.value, {name: field.value for name, field in self._fields.items()}, cited)

    def arrange_fields(self) -> None:
        answer = self.answers.value
        for name, field in (*self._fields.items(), ("cited", self.cite)):
            if field.parent:
                field.parent.display = name in ANSWERS[answer].fields and (self._cites or name != "cited")
        self._note.placeholder = NOTE_PROMPTS.get(answer, "")
        reasons = plain_options("cancelled", "failed", *(() if answer == "stop" else ("completed",)))
        self._reason.offer(reasons, self._reason.value)

    def first_field(self) -> Widget:
        fields = ANSWERS[self.answers.value].fields
        return self._fields[fields[0]] if fields else self.answers
