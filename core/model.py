"""The values that the policy, the store and the interfaces share."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from .base.record import Record
from .clock import Moment

LARGEST_NUMBER = 1e18  # of a count or a total

State = Literal["armed", "stalled", "disarmed"]
Outcome = Literal["completed", "failed", "cancelled", "ended"]
Verdict = Literal["progress", "weak", "noise", "failure"]
Severity = Literal["review", "warning", "info"]
Api = Literal["arm", "watch"]


class OutputFile(Record):
    """A regular file that is the stdout or stderr of a command under `run`."""

    path: str
    start: int = 0  # its size when the command started
    is_data: bool = True
    is_shared: bool = False  # others may write to it too


class ArmTerms(Record):
    """The arming options that are resolved on the way: a job always has a class, a threshold, a label and a tag."""

    job_class: str | None = None
    timeout_seconds: float | str | None = None
    why: str | None = None
    label: str | None = None
    tag: str | None = None


class JobOptions(Record):
    """The arming options that a job keeps, and hands to its retry. A field here reaches the store and the MCP tool."""

    watch: Sequence[str] = ()
    logs: Sequence[str] = ()
    expect: Sequence[str] = ()
    fail_on: Sequence[str] = ()
    done_on: Sequence[str] = ()
    cgroup: str | None = None
    container: str | None = None
    kind: str | None = None
    thread: str | None = None
    turn: str | None = None
    generation: int = 1

    def options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in JobOptions.FIELDS}


class Adoption(Record):
    """What an adopter knows of work that nobody asked to watch. Its texts are masked already."""

    by: str
    program: str
    command: str | None = None
    ran_before: float = 0.0
    line: Mapping[str, Any] | None = None
    unread_output: str | None = None
    resting: str | None = None


class Sandboxed(Record):
    """What the watcher knows of a command that has called it from a sandbox."""

    runner: int = 0
    owner: Sequence[int] = ()  # the PID and start time of the program that made the sandbox
    texts: Sequence[str] = ()  # files that the runner reads, and nothing outside may


class ArmRequest(ArmTerms, JobOptions):
    """What the user asked for, not yet checked."""

    pid: int | None = None
    command: Sequence[str] = ()  # only for `run`
    output_files: Sequence[OutputFile] = ()
    retry_of: int | None = None
    api: Api | None = None
    adoption: Adoption | None = None
    sandboxed: Sandboxed | None = None
    stderr_file: Sequence[int] = ()
    whereabouts: Mapping[str, str] | None = None  # where its process does not show them yet


class JobThreshold(Record):
    """How long the job may be silent, and why."""

    job_class: str = "ordinary"
    timeout_seconds: float = 300.0
    window_seconds: float = 300.0  # the threshold for the present silence; differs after reclassifying upwards
    why: str | None = None
    unexplained: bool = False
    classified_revision: int = 0


class JobClock(Record):
    """When things happened. Silence is measured on the monotonic clock of `clock_boot`."""

    armed_at: float = 0.0
    ended_at: float | None = None
    ran_before: float = 0.0  # for how long its process had run when it was armed
    progress_at: float = 0.0  # wall time of the last reset of the clock
    clock_boot: str = ""
    reset_mono: float = 0.0  # the last progress, weak evidence or heartbeat
    strong_mono: float = 0.0  # the last that was better than weak
    last_verdict: Verdict | None = None  # of the last reset
    longest_silence: float = 0.0


class JobProcess(Record):
    """The process is `pid` and `pid_started` within `boot` and `namespace`. The runner is `headway run` itself."""

    boot: str = ""
    namespace: str = ""
    place: str = ""  # see `place`; empty for a job that release 0.1.0 armed
    pid: int | None = None
    pid_started: int | None = None
    runner_pid: int | None = None
    runner_started: int | None = None
    program: str | None = None
    command: str | None = None  # for display, with secrets masked
    command_key: str | None = None  # equal for runs of the same command
    cwd: str | None = None
    tty: str | None = None
    tmux_server: str | None = None
    tmux_pane: str | None = None
    stderr_file: Sequence[int] = ()  # the device and inode of its stderr, if the watcher tells its incidents there
    stopped: Sequence[Sequence[int]] = ()  # the PID, start time and session of each process that `stop` has reached


class JobAdoption(Record):
    """For a job that the watcher has adopted."""

    adopted_by: str | None = None
    sandbox: Mapping[str, Any] | None = None  # its Sandboxed; no path that such a job names is opened outside
    shell_pid: int | None = None
    # While `pid` is its shell: the fields of `tree.Scope`, whose `end_file` gets its status.
    line: Mapping[str, Any] | None = None
    companions: Sequence[Sequence[int]] = ()  # the PID and start time of the rest of its pipeline
    unread_output: str | None = None  # why its output cannot be read
    resting: str | None = None  # how it waits by design


class JobFiles(Record):
    """Where the job's output is, and what the sources have found in its files."""

    spool: str = ""  # random, so that a job never meets the files of one from another store
    outputs: Sequence[str] = ()  # files that are the stdout or stderr of a command under `run`
    output_facts: Mapping[str, Mapping[str, Any]] = {}  # for each of those, the rest of its OutputFile
    patterns_read: Mapping[str, Sequence[int]] = {}  # how far a command has read for `--fail-on`, ahead of the watcher
    finished: Sequence[str] = ()  # of its `--expect` paths


class JobReports(Record):
    """What the job last reported, and its pace."""

    phase: str | None = None
    count: float | None = None
    total: float | None = None
    api: Api | None = None  # the Python call that armed it; such a job has a report file
    values_taken: Mapping[str, Any] = {}  # from that file
    readings_taken: int = 0
    failures_taken: int = 0
    gauge: Mapping[str, Any] | None = None  # see `pace`
    activity: Sequence[int] = ()
    activity_slot: int = 0
    timeline: Sequence[Any] = ()  # see `timeline`


class Job(JobOptions, JobThreshold, JobClock, JobProcess, JobAdoption, JobFiles, JobReports):
    """A job's names and state. With the fields of its bases, it is stored as one flat JSON object."""

    tag: str
    label: str
    id: int = 0
    revision: int = 0  # rises with each write; orders evidence against actions, whatever the wall clock does
    state: State = "armed"
    outcome: Outcome | None = None
    ending: str | None = None  # how it ended, in words
    open_incidents: Sequence[str] = ()  # their kinds
    reviewed: bool = False  # it has been up for review
    stalled_by: str | None = None  # the cause of the last incident in which it stood still
    snoozed_until: float | None = None
    answered_revision: int = 0  # failure evidence up to here has been answered
    last_note: str | None = None
    stop_reason: Outcome | None = None
    given_up: bool = False  # it was stopped by `--give-up-after`
    within: int | None = None  # the id of the job that it was armed in, whose progress its reports are too
    counting_within: Sequence[int] = ()  # the ids of the blocks in it that are measured by their counts
    retried_as: int | None = None  # the id of the next generation

    @property
    def live(self) -> bool:
        return self.state != "disarmed"

    @property
    def spool_name(self) -> str:
        """Release 0.1.0 named a job's spool by its id."""
        return self.spool or str(self.id)

    @property
    def has_spool(self) -> bool:
        return bool(self.runner_pid or self.adopted_by)

    @property
    def output_files(self) -> list[OutputFile]:
        return [OutputFile.from_stored({**self.output_facts.get(path, {}), "path": path}) for path in self.outputs]

    @property
    def due_mono(self) -> float | None:
        return self.reset_mono + self.window_seconds if self.state == "armed" else None

    @property
    def missing(self) -> list[str]:
        finished = set(self.finished)
        return [path for path in self.expect if path not in finished]

    @property
    def needs_review(self) -> bool:
        return bool(self.open_incidents) and any(SEVERITIES[kind] == "review" for kind in self.open_incidents)

    @property
    def started_at(self) -> float:
        return self.armed_at - self.ran_before

    def elapsed_seconds(self, wall: float) -> float:
        return max(0.0, (wall if self.ended_at is None else self.ended_at) - self.started_at)

    def silent_seconds(self, now: Moment) -> float:
        """Zero once the job has ended, and after a reboot until the watcher restarts its clock."""
        return max(0.0, now.mono - self.reset_mono) if self.live and now.boot == self.clock_boot else 0.0


CLEAN_UP_SECONDS = 60.0  # a command that goes on for longer after Ctrl-C was not ended by it
RECENT_FAILURE_SECONDS = 3600  # for how long a failed job is still brought to the operator's attention
SEVERITIES: Mapping[str, Severity] = {
    "no_progress": "review",
    "hard_limit": "review",
    "failure": "review",
    "needs_input": "warning",
    "blocked": "warning",
    "weak_evidence": "warning",
}


class Amount(Record):
    """How far some work has come."""

    done: float
    total: float | None = None
    unit: str = ""  # "bytes", "%", or empty for items


NO_AMOUNT = Amount(done=-1)  # takes back what was given as the amount


class Item(Record):
    """An `--expect` path that is missing though it has been written, as the job's end finds it."""

    path: str
    closed: bool  # and not empty
    begun_at: float
    written_at: float
    closed_for: float | None = None  # for how long before the end it is known to have been closed and unchanged
    doubtful: bool = False  # it was last seen open, is written in pieces, or is one of several in the making


class Reading(Record):
    """The content of a job's report file, masked."""

    values: Mapping[str, Any]  # those of phase, count and total that have been set
    readings_before: int | None  # the job's `readings_taken` before the file was read; None if it is final
    failures: int = 0  # how many the program could not store itself; `failure` is the last
    failure: str = ""
    outcome: Outcome | None = None  # of the `watch()` block
    words: str = ""


class Observation(Record):
    """What a source saw, with its verdict."""

    source: str
    verdict: Verdict
    text: str
    reason: str | None = None  # why it is no better: "only the clock changed"
    count: int = 1
    computing: bool = False  # weak evidence of sustained CPU use, which has no bound
    amount: Amount | None = None
    item: str | None = None  # an `--expect` path that is now finished or, as weak evidence, is about to be
    more_items: Sequence[str] = ()  # finished in the same sample
    is_done: bool = False  # a line that matches `--done-on`
    reading: Reading | None = None  # the policy then judges this instead, against the job as it is stored
    items_at_end: Sequence[Item] = ()  # if the reading ends the job


class Evidence(Record):
    """A stored observation, or a run of `count` like ones of which `text` is the last."""

    id: int
    job_id: int
    revision: int
    at: float
    source: str
    verdict: Verdict
    text: str
    reason: str | None = None
    count: int = 1


class Incident(Record):
    id: int
    job_id: int | None  # None for a coding agent's
    tag: str
    label: str
    kind: str
    severity: Severity
    summary: str  # may quote output and paths, so it stays on this machine
    opened_at: float
    program: str | None = None
    cause: str | None = None
    resolved_at: float | None = None
    resolution: str | None = None  # "progress", "heartbeat", "answered", or the job's outcome
    snoozed_until: float | None = None


class AuditEntry(NamedTuple):
    """A row of the log as it is stored and hashed. It is a tuple, since millions may be read."""

    seq: int
    at: str  # ISO 8601
    actor: str
    action: str
    tag: str | None
    refused: int
    detail: str
    facts_json: str
    hash: str

    @property
    def facts(self) -> dict[str, Any]:
        """before, after, justification, evidence and attested."""
        try:
            facts = json.loads(self.facts_json)
        except (TypeError, ValueError, RecursionError):
            facts = None
        # An entry that was tampered with is still listed; `verify` is what names it.
        return facts if isinstance(facts, dict) else {"unreadable": str(self.facts_json)}


GENESIS = "0" * 64  # the hash before the first entry


class Chain(Record):
    """The outcome of checking the log: sound up to entry `entries`, whose hash is `head`."""

    entries: int = 0
    head: str = GENESIS
    broken_at: int | None = None
    problem: str | None = None


class Diagnosis(Record):
    cause: str
    summary: str
    pid: int | None = None
    holder_pid: int | None = None
    next_step: str | None = None
    thread: int | None = None  # the one that waits
    where: str | None = None  # in the user's own code
    stacks: Sequence[Mapping[str, Any]] = ()  # pid, thread, count, pids, and frames of function, file and line
    last_line: str | None = None  # of its output, where that may be quoted
    endless_since: float | None = None  # on the monotonic clock, if the wait cannot end by itself


class ProcessRow(Record):
    pid: int
    depth: int
    name: str
    state: str  # "running", "sleeping", "stopped" or "disk"
    cpu_percent: float = 0.0
    memory_bytes: int = 0


class Look(Record):
    """What the last look at a job found, apart from evidence."""

    diagnosis: Diagnosis | None = None
    blind: Sequence[Sequence[str]] = ()  # (source, reason)
    processes: Sequence[ProcessRow] = ()  # depth first; at most 40
    process_count: int = 0
    cpu_percent: float = 0.0  # of all its processes
    memory_bytes: int = 0
