"""Stores for the snapshots: a working day, an image batch, and coding agents."""

import os

from headway.core.engine.agents import SESSIONS, SWITCH
from headway.core.model import Amount, Diagnosis, Incident, ProcessRow
from headway.core.policy.agents import SessionRow
from headway.core.policy.decision import Decision
from headway.core.sources.text.kept_output import keep_log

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
    run(stage, "make-11d0", "make -j8", 300, "~/src/compiler", 1, job_class="heavy")
    stage.wait(95)
    stage.engine.exited(stage.engine.job("make-11d0").id, 0)
    run(stage, "make-3f2a", "make -j8", 801, "~/src/compiler", 1, job_class="heavy")
    for step, unit in enumerate(UNITS):
        stage.wait(25)
        line = f"[{41 + 4 * step:3}%] Building CXX object src/{unit}.o"
        stage.see("make-3f2a", "progress", line, count=(9, 40, 3)[step % 3])
        stage.print("make-3f2a", line + "\n")
        use(stage, "make-3f2a", (780, 640, 310)[step % 3], 500 + 190 * (step % 4))
    stage.print("make-3f2a", "still waiting… 09:58\n")
    run(stage, "wget-91c0", "wget -i shards.txt", 930, "/data/corpus", 2, job_class="heavy")
    run(stage, "python-77aa", "python train.py --epochs 40", 1010, "~/src/ranker", 3, job_class="marathon")
    run(stage, "rsync-5e1b", "rsync -a photos/ nas:photos/", 1102, "~", 4)
    run(stage, "deploy.sh-c4d7", "./deploy.sh staging", 1200, "~/src/shop", 5)
    run(stage, "pytest-08be", "pytest -q", 1310, "~/src/shop", 6)
    use(stage, "make-3f2a", 0, 217)
    for step in range(1, 21):
        stage.wait(30)
        amount = Amount(done=step * 120 * MIB, total=4096 * MIB, unit="bytes")
        text = f"shard-{step:02}.tar grew by 120 MiB"
        stage.see("wget-91c0", "progress", text, "open files", amount=amount, count=(2, 30, 200, 9, 70)[step % 5])
        stage.see("python-77aa", "weak", "python used 29.8 s of CPU", "process", reason="no visible result")
        use(stage, "python-77aa", 99, 900 + 40 * step)
        if step % 2:
            stage.see("make-3f2a", "noise", "still waiting… 09:58", reason="only the clock changed")
        if step <= 14:
            stage.see("rsync-5e1b", "progress", f"sent {step * 12} MiB", "network", count=step % 4 * 9 + 1)
        stage.see("deploy.sh-c4d7", "progress", f"uploaded layer {step}", count=step % 3 * 5 + 1)
    stage.see("pytest-08be", "progress", "FAILED tests/test_login.py::test_expired_token")
    stage.print("pytest-08be", "....F...\nFAILED tests/test_login.py::test_expired_token\n1 failed, 7 passed\n")
    keep_log(stage.home, stage.engine.exited(stage.engine.job("pytest-08be").id, 1))
    stage.wait(4)
    stage.see("rsync-5e1b", "noise", "retrying (attempt 31)", reason="only a retry count changed", count=31)
    stage.see("make-3f2a", "noise", "still waiting… 09:58", reason="only the clock changed", count=108)
    tree = [(801, 0, "make", 4), (809, 1, "sh", 1), (812, 2, "cc1", 212)]
    rows = [
        ProcessRow(pid=pid, depth=depth, name=name, state="sleeping", memory_bytes=size * MIB)
        for pid, depth, name, size in tree
    ]
    stage.look("make-3f2a", diagnosis=LOCKED, processes=rows, process_count=3, memory_bytes=217 * MIB)
    use(stage, "wget-91c0", 12, 11, blind=[("network", "the process belongs to another user")])
    stage.look("deploy.sh-c4d7", diagnosis=PROMPTING, process_count=2, memory_bytes=9 * MIB)
    use(stage, "rsync-5e1b", 0, 6)
    stage.expire("make-3f2a")


def run(stage, tag, command, pid, folder, pane, **terms):
    """With the label that `run` gives by default."""
    where = {
        "cwd": os.path.expanduser(folder),
        "tty": f"/dev/pts/{pane}",
        "tmux_pane": f"%{pane}",
        "tmux_server": "s,1",
    }
    stage.arm(tag, label=os.path.basename(command.split()[0]), whereabouts=where, **terms)
    started(stage, tag, command, pid)


def use(stage, tag, cpu_percent, mebibytes, **more):
    stage.look(tag, process_count=1, cpu_percent=cpu_percent, memory_bytes=mebibytes * MIB, **more)


def started(stage, tag, command, pid):
    """As `run` would record it, but with a PID that is the same every time."""
    facts = {"command": command, "command_key": command, "pid": pid, "runner_pid": pid - 1}
    facts["program"] = os.path.basename(command.split()[0])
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
            tag="codex-5d0a7c1e",
            client="codex",
            project="billing",
            phase="tool",
            since=now - 640,
            severity="review",
            kind="tool",
            detail="shell",
        ),
        SessionRow(
            tag="claude-code-93be02af",
            client="claude-code",
            project="website",
            phase="waiting",
            since=now - 48,
            severity="warning",
            kind="needs_input",
            detail="for approval of Bash",
        ),
        SessionRow(
            tag="claude-code-41c7b913",
            client="claude-code",
            project="parser",
            phase="tool",
            since=now - 6,
            open_calls=3,
        ),
        SessionRow(tag="gemini-e86f44d0", client="gemini", project="notes", phase="completed", since=now - 300),
    ]
    stage.store.state.put(*SWITCH, True)
    for session in sessions:
        stage.store.state.put(SESSIONS, session.tag, session.as_dict())
    summary = "one tool call is still open (shell): npm (pid 2210) waits for input."
    names = {"tag": "codex-5d0a7c1e", "label": "codex", "kind": "tool", "severity": "review"}
    stage.store.incidents.save(Incident(id=0, job_id=None, summary=summary, opened_at=now - 40, **names))
