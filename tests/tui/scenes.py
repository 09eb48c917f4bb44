"""Stores for the snapshots: a working day, an image batch, and coding agents."""

from headway.core.engine.agents import SESSIONS, SWITCH
from headway.core.model import Amount, Diagnosis, Incident, ProcessRow
from headway.core.policy import progress
from headway.core.policy.agents import SessionRow
from headway.core.policy.decision import Decision

MIB = 1 << 20
LOCKED = Diagnosis(
    cause="lock",
    summary="cc1 (pid 812) waits for a lock on .ccache/lock, held by ccache (pid 455, stopped).",
    next_step="Resume the holder: kill -CONT 455",
    pid=812,
    holder_pid=455,
)
PROMPTING = Diagnosis(cause="input", summary="ssh (pid 1204) waits for input on its terminal.", pid=1204)
UNITS = ("lexer", "tokens", "syntax", "scope", "types", "parser")


def working_day(stage):
    """One job behind a lock, one at a prompt, one downloading, one only busy, one only noisy, and two that ended."""
    stage.arm("make-11d0", label="make -j8", job_class="heavy")
    started(stage, "make-11d0", "make -j8", 300)
    stage.wait(95)
    stage.engine.exited(stage.engine.job("make-11d0").id, 0)
    stage.arm("make-3f2a", label="make -j8", job_class="heavy")
    started(stage, "make-3f2a", "make -j8", 801)
    for step, unit in enumerate(UNITS):
        stage.wait(25)
        line = f"[{41 + 4 * step:3}%] Building CXX object src/{unit}.o"
        stage.see("make-3f2a", "progress", line, count=(9, 40, 3)[step % 3])
        stage.print("make-3f2a", line + "\n")
    stage.print("make-3f2a", "still waiting… 09:58\n")
    stage.arm("pull-91c0", label="dataset", job_class="heavy")
    stage.arm("fit-77aa", label="train.py", job_class="marathon")
    stage.arm("sync-5e1b", label="rsync photos")
    stage.arm("deploy-c4d7", label="deploy.sh")
    stage.arm("test-08be", label="pytest")
    for step in range(1, 21):
        stage.wait(30)
        amount = Amount(done=step * 120 * MIB, total=4096 * MIB, unit="bytes")
        text = f"shard-{step:02}.tar grew by 120 MiB"
        stage.see("pull-91c0", "progress", text, "open files", amount=amount, count=(2, 30, 200, 9, 70)[step % 5])
        stage.see("fit-77aa", "weak", "python used 29.8 s of CPU", "process", reason="no visible result")
        if step <= 14:
            stage.see("sync-5e1b", "progress", f"sent {step * 12} MiB", "network", count=step % 4 * 9 + 1)
        stage.see("deploy-c4d7", "progress", f"uploaded layer {step}", count=step % 3 * 5 + 1)
    stage.see("test-08be", "progress", "FAILED tests/test_login.py::test_expired_token")
    stage.engine.exited(stage.engine.job("test-08be").id, 1)
    stage.wait(4)
    stage.see("sync-5e1b", "noise", "retrying (attempt 31)", reason="only a retry count changed", count=31)
    stage.see("make-3f2a", "noise", "still waiting… 09:58", reason="only the clock changed", count=118)
    tree = [(801, 0, "make", 4), (809, 1, "sh", 1), (812, 2, "cc1", 212)]
    rows = [
        ProcessRow(pid=pid, depth=depth, name=name, state="sleeping", memory_bytes=size * MIB)
        for pid, depth, name, size in tree
    ]
    stage.look("make-3f2a", diagnosis=LOCKED, processes=rows, process_count=3)
    stage.look("pull-91c0", blind=[("network", "the process belongs to another user")])
    stage.look("deploy-c4d7", diagnosis=PROMPTING)
    stage.apply("deploy-c4d7", lambda job, now: progress.note_input_wait(job, stage.store.looks.get(job.id), now))
    stage.expire("make-3f2a")


def started(stage, tag, command, pid):
    """As `run` would record it, but with a PID that is the same every time."""
    facts = {"command": command, "command_key": command, "pid": pid, "program": command.split()[0]}
    job = stage.apply(tag, lambda job, _: Decision(job=job.replace(**facts)))
    stage.store.database.rows("UPDATE jobs SET command_key = ? WHERE id = ?", (command, job.id))


def image_batch(stage, folder="/srv/frames", **terms):
    """Eight images, of which the fifth hangs."""
    paths = [f"{folder}/frame-{number}.png" for number in range(1, 9)]
    stage.arm("render-91c0", label="render frames", job_class="image", expect=paths, **terms)
    for path in paths[:4]:
        stage.wait(40)
        stage.see("render-91c0", "progress", f"finished {path.rpartition('/')[2]}", "items", item=path)
    stage.wait(181)
    stage.expire("render-91c0")
    return paths


def coding_agents(stage):
    now = stage.clock.wall
    sessions = [
        SessionRow(
            tag="codex-7c1e",
            client="codex",
            project="billing",
            phase="tool",
            since=now - 640,
            severity="review",
            kind="tool",
            detail="shell",
        ),
        SessionRow(
            tag="claude-02af",
            client="claude-code",
            project="website",
            phase="waiting",
            since=now - 48,
            severity="warning",
            kind="needs_input",
            detail="approval for Bash",
        ),
        SessionRow(
            tag="claude-b913", client="claude-code", project="parser", phase="tool", since=now - 6, open_calls=3
        ),
        SessionRow(tag="gemini-44d0", client="gemini", project="notes", phase="completed", since=now - 300),
    ]
    stage.store.state.put(*SWITCH, True)
    for session in sessions:
        stage.store.state.put(SESSIONS, session.tag, session.as_dict())
    summary = "One tool call has been open for 10 minutes. npm (pid 2210) waits for input."
    names = {"tag": "codex-7c1e", "label": "codex", "kind": "tool", "severity": "review"}
    stage.store.incidents.save(Incident(id=0, job_id=None, summary=summary, opened_at=now - 40, **names))
