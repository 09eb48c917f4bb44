"""The one way to change anything. Each method is one transaction: read the job, ask the policy, write its decision."""

from __future__ import annotations

from . import clock as system_clock
from . import intake, settings
from .errors import HeadwayError, Refusal, UsageError
from .ledger import Ledger, standing
from .liveness import has_ended_unseen, process_runs
from .policy.decision import Decision
from .store import Store
from .store.database import BUSY_SECONDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from .clock import Clock, Moment
    from .home import Home
    from .model import ArmRequest, Evidence, Job, Observation
    from .policy.ending import Grounds

    Rule = Callable[[Job, Moment], Decision]


class Engine:
    """For one thread. Reads go through `store`. A Refusal is audited before it is raised.

    With `rehearse`, an action is decided and its Refusal raised, but nothing is written or signalled.
    """

    def __init__(
        self,
        home: Home,
        interface: str,
        clock: Clock = system_clock.now,
        *,
        starts_watcher: bool = True,
        busy_seconds: float = BUSY_SECONDS,
    ) -> None:
        self.home = home
        self.clock = clock
        self.store = Store(home, busy_seconds)
        self.ledger = Ledger(self.store, interface)
        self._starts_watcher = starts_watcher

    def close(self) -> None:
        self.store.database.close()

    def job(self, tag: str) -> Job:
        if job := self.store.jobs.by_tag(tag) if intake.is_tag(tag) else None:
            return job
        from difflib import get_close_matches

        tags = self.store.jobs.recent_tags(1000)
        near = [known for known in tags if tag and known.startswith(tag)][:3] or get_close_matches(tag[:200], tags)
        hint = f"did you mean {' or '.join(near)}?" if near else "headway list --all shows them"
        raise HeadwayError(f"unknown tag {tag[:200]!r}; {hint}")

    def needs_watcher(self) -> bool:
        if self.store.jobs.any_live():
            return True
        from .agents.sessions import watching_agents

        return watching_agents(self.store)

    def ensure_watcher(self) -> None:
        """Start the watcher if it is needed and none runs."""
        if self._starts_watcher and self.needs_watcher():
            from .watcher.launch import ensure_watcher

            ensure_watcher(self.home)

    def arm(self, request: ArmRequest, thresholds: Mapping[str, float] | None = None, action: str = "arm") -> Decision:
        from .policy.arming import arm
        from .sources.baselines import at_arming

        thresholds = thresholds or settings.load(self.home).classes
        draft = intake.draft_job(request)
        request = request.replace(why=intake.text(request.why, "--why"))
        baselines = at_arming(draft)
        with self.store.database:
            draft, now = draft.replace(tag=draft.tag or self._unused_tag(draft)), self.clock()
            namesake = self.store.jobs.by_tag(draft.tag)
            try:
                outcome = self._write(None, arm(draft, request, thresholds, namesake, now, action), now)
                if baselines:
                    self.store.looks.save_baselines(outcome.job.id, baselines)
            except Refusal as refusal:
                outcome = self._refuse(action, draft.tag, namesake, refusal, None, now)
        return self._conclude(outcome)

    def heartbeat(self, tag: str, note: str | None, *, rehearse: bool = False) -> Decision:
        from .policy.review import heartbeat

        note = intake.text(note, "the note")
        return self._act("heartbeat", tag, lambda job, now: heartbeat(job, note, now), note, rehearse)

    def report(
        self,
        tag: str,
        *,
        phase: str | None = None,
        count: float | None = None,
        total: float | None = None,
        failed: str | None = None,
    ) -> Decision:
        from .policy.review import report

        values = intake.text(phase, "--phase"), intake.number(count, "--count"), intake.number(total, "--total")
        failed = intake.text(failed, "--failed")
        return self._act("report", tag, lambda job, now: report(job, *values, failed, now), None, False)

    def reclassify(
        self,
        tag: str,
        *,
        job_class: str | None = None,
        timeout_seconds: float | None = None,
        why: str | None = None,
        evidence_id: int | None = None,
        observed: str | None = None,
        rehearse: bool = False,
    ) -> Decision:
        from .policy.review import reclassify

        why, observed = intake.text(why, "--why"), intake.text(observed, "--observed")
        thresholds = settings.load(self.home).classes

        def rule(job: Job, _: Moment) -> Decision:
            cited = self._cited(job, evidence_id, 5)
            return reclassify(job, job_class, timeout_seconds, thresholds, why=why, cited=cited, observed=observed)

        return self._act("reclassify", tag, rule, why, rehearse)

    def disarm(
        self,
        tag: str,
        reason: str,
        *,
        note: str | None = None,
        evidence_id: int | None = None,
        observed: str | None = None,
        rehearse: bool = False,
    ) -> Decision:
        from .policy.ending import disarm

        def rule(job: Job, now: Moment) -> Decision:
            return disarm(job, self._grounds(job, reason, note, evidence_id, observed), process_runs(job), now)

        if not rehearse:
            self._credit_items(self.job(tag), clean_end=reason.strip().lower().startswith("completed"))
        return self._act("disarm", tag, rule, intake.text(reason, "--reason"), rehearse)

    def stop(
        self,
        tag: str,
        reason: str,
        *,
        note: str | None = None,
        evidence_id: int | None = None,
        observed: str | None = None,
        force: bool = False,
        rehearse: bool = False,
    ) -> Decision:
        """The only code in Headway that signals a job, and only once the reason is on record."""
        from .policy.ending import stop
        from .stopping import signal_job

        def rule(job: Job, _: Moment) -> Decision:
            return stop(job, self._grounds(job, reason, note, evidence_id, observed), process_runs(job), force)

        if not rehearse:
            self._credit_items(self.job(tag), clean_end=False)
        decision = self._act("stop", tag, rule, intake.text(reason, "--reason"), rehearse)
        if decision.entry and not rehearse:
            signal_job(decision.job, self.store.looks.baselines(decision.job.id), force)
        return decision

    def retry_request(self, tag: str, *, rehearse: bool = False) -> ArmRequest:
        """What to arm, with action "retry", for an image batch's missing items."""
        from .policy.arming import retry_request
        from .stopping import workers_run

        requests = []

        def rule(job: Job, _: Moment) -> Decision:
            requests.append(retry_request(job, workers_run(job, self.store.looks.baselines(job.id))))
            return Decision(job=job)

        job = self.job(tag)
        if job.live and not rehearse and has_ended_unseen(job):
            self.exited(job.id, None)
        self._act("retry", tag, rule, None, rehearse)
        return requests[0]

    def snooze(self, tag: str, seconds: float) -> Decision:
        from .policy.review import snooze

        return self._act("snooze", tag, lambda job, now: snooze(job, seconds, now), None, False)

    def snooze_agent(self, tag: str, seconds: float) -> str | None:
        """The reply; None if no coding agent of that tag has an open incident."""
        from .policy.review import snoozing

        with self.store.database:
            now = self.clock()
            until, detail = snoozing(seconds, now)
            incidents = [one for one in self.store.incidents.open() if one.job_id is None and one.tag == tag]
            if not incidents:
                return None
            for incident in incidents:
                self.store.incidents.save(incident.replace(snoozed_until=until))
            self.ledger.audit("snooze", tag, detail, now)
        return f"{tag}: {detail}"

    def attach(self, job_id: int, pid: int, started: int | None) -> Job | None:
        """Name the process that `run` has just started."""
        return self.apply(job_id, [lambda job, _: Decision(job=job.replace(pid=pid, pid_started=started))])

    def exited(self, job_id: int, status: int | None, last_words: Sequence[Observation] = ()) -> Job | None:
        """Rule 7. `status` is negative after death by a signal, and None where it cannot be known."""
        from .policy.ending import exited

        if job := self.store.jobs.by_id(job_id):
            self._credit_items(job, clean_end=status == 0, killed=status is not None and not 0 <= status < 128)
        return self.apply(job_id, [lambda job, now: exited(job, status, now, last_words)])

    def apply(self, job_id: int, rules: Sequence[Rule]) -> Job | None:
        """Apply rules that cannot refuse, such as those for evidence and time, in order."""
        with self.store.database:
            job, now = self.store.jobs.by_id(job_id), self.clock()
            if job is None:
                return None
            for rule in rules:
                job = self.ledger.write(job, rule(job, now), now)
        return job

    def _act(self, action: str, tag: str, rule: Rule, words: str | None, rehearse: bool) -> Decision:
        if rehearse:
            return rule(self.job(tag), self.clock())
        with self.store.database:
            job, now = self.job(tag), self.clock()
            try:
                outcome = self._write(job, rule(job, now), now)
            except Refusal as refusal:
                outcome = self._refuse(action, tag, job, refusal, words, now)
        return self._conclude(outcome)

    def _write(self, before: Job | None, decision: Decision, now: Moment) -> Decision:
        return decision.replace(job=self.ledger.write(before, decision, now))

    def _conclude(self, outcome: Decision | Refusal) -> Decision:
        """After the commit, since a refusal's audit entry must not be rolled back by raising it."""
        self.ensure_watcher()
        if isinstance(outcome, Refusal):
            raise outcome
        return outcome

    def _refuse(
        self, action: str, tag: str, job: Job | None, error: Refusal, words: str | None, now: Moment
    ) -> Refusal:
        state = job and standing(job)
        self.ledger.audit(action, tag, str(error), now, refused=True, before=state, after=state, justification=words)
        return error

    def _cited(self, job: Job, evidence_id: int | None, rule: int) -> Evidence | None:
        if evidence_id is None:
            return None
        if not isinstance(evidence_id, int):
            raise UsageError(f"an evidence id is a whole number, not {evidence_id!r}")
        record = self.store.evidence.by_id(evidence_id) if abs(evidence_id) < 2**63 else None
        if record is None or record.job_id != job.id:
            raise Refusal(rule, f"{job.tag} has no evidence record {evidence_id}; headway show {job.tag} lists them")
        return record

    def _grounds(
        self, job: Job, reason: str, note: str | None, evidence_id: int | None, observed: str | None
    ) -> Grounds:
        from .policy.ending import Grounds

        return Grounds(
            reason=intake.text(reason, "--reason") or "",
            note=intake.text(note, "--note"),
            observed=intake.text(observed, "--observed"),
            cited=self._cited(job, evidence_id, 6) if job.live else None,
            failures=self.store.evidence.failures(job.id),
        )

    def _credit_items(self, job: Job, *, clean_end: bool, killed: bool = False) -> None:
        """Count the `--expect` items finished since the last sample, before the job's end freezes the list."""
        if job.live and job.missing and not job.stop_reason:
            from .policy.progress import observe
            from .sources.items import finished_at_end

            found = finished_at_end(job, self.store.looks.baselines(job.id), clean_end=clean_end, killed=killed)
            self.apply(job.id, [lambda job, now, seen=seen: observe(job, seen, now) for seen in found])

    def _unused_tag(self, draft: Job) -> str:
        digits = 4
        while self.store.jobs.by_tag(tag := intake.fresh_tag(draft, digits)):
            digits += 1
        return tag
