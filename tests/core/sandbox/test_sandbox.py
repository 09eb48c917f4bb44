"""Commands in bubblewrap, as coding agents run them: a PID namespace of their own, no network, a read-only home."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from headway.core.launcher.lock import watcher_state
from support import HEADWAY, is_alive, wait_until

SECRET = "walnut-in-the-vault"
BUBBLEWRAP = "bwrap --unshare-user --unshare-pid --unshare-net --new-session --die-with-parent --ro-bind / / --dev /dev --proc /proc"
WORKS = shutil.which("bwrap") and not subprocess.run([*BUBBLEWRAP.split(), "true"], capture_output=True).returncode
pytestmark = pytest.mark.skipif(not WORKS, reason="needs bubblewrap, and user namespaces")


class Sandbox:
    """Each call has a new one. It can write `project`, and cannot see what is in `vault`."""

    def __init__(self, folder, spawn):
        self.project, self.vault, self._spawn, self.writable = folder / "project", folder / "vault", spawn, []
        self.project.mkdir()
        self.vault.mkdir()
        (self.vault / "key").write_text(f"{SECRET} 0\n")

    def argv(self, script):
        binds = [word for path in (self.project, *self.writable) for word in ("--bind", str(path), str(path))]
        path = f"{os.path.dirname(HEADWAY)}:{os.environ['PATH']}"
        return [
            *BUBBLEWRAP.split(),
            *binds,
            "--tmpfs",
            str(self.vault),
            "--chdir",
            str(self.project),
            "--setenv",
            "PATH",
            path,
            "sh",
            "-c",
            script,
        ]

    def __call__(self, script):
        return subprocess.run(
            self.argv(script),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=60,
        )

    def start(self, script):
        return self._spawn(self.argv(script), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def ask(self, *requests):
        """Requests as no command of Headway's would send them. Returns each one's error, or None."""
        (self.project / "ask.py").write_text(f"""
import json, os
from headway.core.config.home import locate
from headway.core.sandbox.calls import Connection
connection, errors = Connection(locate()), []
for verb, arguments in {[*requests]!r}:
    try:
        errors.append(connection.ask(verb, **arguments) and None)
    except Exception as error:
        errors.append(str(error))
print(json.dumps(errors))""")
        return json.loads(self(f"{sys.executable} ask.py").stdout)


@pytest.fixture
def sandbox(headway, home, spawn, tmp_path):
    os.mkdir(home.path, 0o700)
    Path(home.config).write_text(f'[notify]\ncommand = "cat >>{tmp_path}/told"\n')
    headway.ok("agents", "enable")
    wait_until(lambda: os.path.exists(home.calls))
    return Sandbox(tmp_path, spawn)


def job(headway, tag, **wanted):
    def found():
        done = headway("show", tag, "--json")
        shown = json.loads(done.stdout or "{}")
        return shown.get("tag") == tag and all(shown[name] == value for name, value in wanted.items()) and shown

    return wait_until(found)


def told(tmp_path):
    lines = (tmp_path / "told").read_text().splitlines() if (tmp_path / "told").exists() else []
    return [(notice["event"], notice["tag"]) for notice in map(json.loads, lines)]


def stored(home):
    return b"".join(path.read_bytes() for path in Path(home.path).rglob("*") if path.is_file())


@pytest.mark.parametrize("redirection", ["", ">build.log 2>&1", ">>build.log 2>&1"])
def test_a_job_keeps_its_flags_its_output_and_its_status(sandbox, headway, redirection):
    done = sandbox(
        f"headway run --tag build --class heavy --fail-on FATAL -- sh -c 'echo unit 1; headway report --count 3; exit 7' {redirection}"
    )
    assert (done.returncode, done.stdout.count("unit 1"), done.stdout.count("unwatched")) == (7, not redirection, 0)
    shown = headway.json("show", "build")
    assert (shown["class"], shown["ending"], shown["progress"]["done"]) == ("heavy", "exit status 7", 3)
    assert "unit 1" in headway.ok("logs", "build") and "unit 1" in sandbox("headway logs build").stdout
    assert sandbox("headway wait build").returncode == 1


def test_a_review_names_a_holder_outside_is_told_outside_and_is_answered_from_another_call(
    sandbox, headway, spawn, tmp_path
):
    holder = spawn(["flock", "-F", sandbox.project / "lock", "sleep", "99"])
    wait_until(lambda: subprocess.run(["flock", "-n", sandbox.project / "lock", "true"]).returncode)
    running = sandbox.start("headway run -t 1 --why test --tag stuck -- flock lock true")
    job(headway, "stuck", state="stalled")
    for verb, code in (("wait", 2), ("why", 0), ("show", 0), ("--check", 2)):
        done = sandbox(f"headway {verb} stuck")
        assert done.returncode == code and f"(pid {holder.pid})" in done.stdout, done.stdout
    wait_until(lambda: ("opened", "stuck") in told(tmp_path))
    refused = sandbox("headway stop stuck --reason failed")
    assert refused.returncode == 1 and "rule" in refused.stdout
    script = (
        "headway heartbeat stuck 'it moves' && headway snooze stuck; headway stop stuck --reason 'cancelled: asked'"
    )
    assert sandbox(script).returncode == 0 and running.wait(20) and is_alive(holder.pid)
    job(headway, "stuck", outcome="cancelled")
    assert [entry["actor"].split()[-1] for entry in headway.json("audit") if entry["action"] == "heartbeat"] == [
        "sandbox"
    ]


def test_its_logs_paths_items_and_patterns_are_read_inside(sandbox, headway):
    work = "mkdir out; echo 1 of 9 >>log; echo a >out/a; echo x >one; until [ -e go ]; do sleep 0.1; done; echo x >two; echo FATAL >>log"
    running = sandbox.start(
        f"headway run -t 4 --why test --tag j --log log --watch out --expect one --expect two --fail-on FATAL -- sh -c '{work}'"
    )
    wait_until(lambda: {"logs", "paths", "items"} <= {record["source"] for record in job(headway, "j")["evidence"]})
    (sandbox.project / "go").touch()
    assert running.wait(20) == 0
    shown = job(headway, "j", outcome="failed")
    assert shown["missing"] == [] and "FATAL" in str(shown["evidence"])


def test_anothers_lines_in_a_shared_file_are_not_its_progress(sandbox, headway, spawn):
    spawn(f"i=0; while :; do i=$((i+1)); echo unit $i; sleep 0.1; done >>{sandbox.project}/log")
    sandbox.start("headway run -t 1 --why test --tag j -- sleep 99 >>log 2>&1")
    assert "unit" not in str(job(headway, "j", state="stalled")["evidence"])


def test_it_gives_up_as_it_was_told(sandbox):
    assert sandbox("headway run -t 1 --why test --give-up-after 0.2 -- sleep 99").returncode == 124


def test_it_does_not_claim_to_give_up_a_job_that_another_has_stopped(sandbox, headway):
    script = 'trap "" TERM; : >up; until [ -e go ]; do sleep 0.1; done; exit 5'
    running = sandbox.start(f"headway run -t 0.5 --tag j --give-up-after 2 -- sh -c '{script}'")
    wait_until((sandbox.project / "up").exists)
    headway.ok("stop", "j", "--reason=cancelled: enough")
    job(headway, "j", state="stalled")
    time.sleep(3)
    (sandbox.project / "go").touch()
    assert running.wait() == 5


def test_a_job_outlives_the_watcher_that_took_it(sandbox, headway, home):
    running = sandbox.start(
        "headway run --tag j -- sh -c 'until [ -e go ]; do sleep 0.1; done; echo last words; exit 5'"
    )
    job(headway, "j", state="armed")
    os.kill(pid := watcher_state(home).pid, 9)
    wait_until(lambda: headway.json("status")["watcher_pid"] not in (pid, None))
    (sandbox.project / "go").touch()
    assert (
        running.wait(20) == 5 and job(headway, "j", ending="exit status 5") and "last words" in headway.ok("logs", "j")
    )


def test_with_the_watcher_gone_nothing_passes_for_current(sandbox, headway, home):
    script = "headway run --tag j -- sh -c 'until [ -e go ]; do sleep 0.1; done; exit 5' 2>said"
    running = sandbox.start(script)
    job(headway, "j", state="armed")
    os.kill(watcher_state(home).pid, 9)
    (sandbox.project / "go").touch()
    assert running.wait(20) == 5 and "no watcher answers" in (sandbox.project / "said").read_text()
    for words, code in (("wait j", 3), ("--check", 3), ("list", 0), ("why j", 0), ("doctor", 1)):
        done = sandbox(f"GEMINI_CLI=1 headway {words}")
        assert done.returncode == code and "no watcher answers" in done.stdout, done.stdout
        assert "headway setup gemini" in done.stdout and "headway watch" not in done.stdout


@pytest.mark.slow
def test_run_says_when_a_watcher_is_back(sandbox, headway, home):
    sandbox.start("headway run --tag j -- sleep 99 2>said")
    job(headway, "j", state="armed")
    os.kill(watcher_state(home).pid, 9)
    wait_until(lambda: "unwatched" in (sandbox.project / "said").read_text())
    headway.ok("status")
    wait_until(lambda: (sandbox.project / "said").read_text().endswith("watched again\n"))


def test_a_job_that_found_no_watcher_is_armed_once_there_is_one(sandbox, headway, home):
    os.kill(watcher_state(home).pid, 9)
    running = sandbox.start(
        "headway run --tag j -- sh -c ': >up; until [ -e go ]; do sleep 0.1; done; echo last; exit 5'"
    )
    wait_until((sandbox.project / "up").exists)
    job(headway, "j", state="armed")
    (sandbox.project / "go").touch()
    assert running.wait(20) == 5 and job(headway, "j", ending="exit status 5") and "last" in headway.ok("logs", "j")


def test_it_cannot_bury_the_watcher_in_jobs(sandbox):
    errors = sandbox.ask(*[("arm", {"terms": {}, "texts": [], "action": "arm"})] * 201)
    assert not any(errors[:200]) and "at most 200" in errors[200]


def test_a_file_that_it_holds_but_may_not_read_is_never_quoted(sandbox, headway, home, spawn):
    key = sandbox.vault / "key"
    spawn(f"i=0; while :; do i=$((i+1)); echo {SECRET} $i; sleep 0.1; done >>{key}")
    with open(key, "a") as held:
        script = "headway run -t 2 --why test --tag j -- sh -c 'while :; do sleep 0.1; done' 3>&0 </dev/null"
        spawn(sandbox.argv(script), stdin=held)
    wait_until(lambda: "key grew" in str(job(headway, "j")["evidence"]))
    assert SECRET not in headway.ok("why", "j") and SECRET.encode() not in stored(home)


def test_a_job_that_dies_with_its_sandbox_ends_and_frees_its_tag(sandbox, headway):
    running = sandbox.start("headway run --tag j -- sleep 99")
    job(headway, "j", state="armed")
    running.kill()
    job(headway, "j", state="disarmed")
    assert sandbox("headway run --tag j -- true").stdout == ""


def test_what_cannot_be_kept_or_watched_is_said_at_once(sandbox, headway, home):
    for words, why in (
        ("run --detach -- sleep 9", "would end"),
        ("arm --log x", "headway run"),
        ("arm --cgroup /x", "cgroup"),
        ("setup codex", "your user"),
    ):
        done = sandbox(f"headway {words}")
        assert done.returncode == 1 and why in done.stdout, done.stdout
    assert headway.json("list", "--all") == []
    headway.ok("agents", "disable")
    wait_until(lambda: not watcher_state(home).running)
    done = sandbox("headway run -- echo it ran")
    assert done.returncode == 0 and "it ran" in done.stdout and "unwatched" in done.stdout
    assert "headway setup" in done.stdout and "HEADWAY_HOME" not in done.stdout


def test_it_cannot_signal_or_silence_another_job(sandbox, headway, spawn):
    victim = spawn(["sleep", "99"])
    headway.ok("arm", "--tag=users", "--pid", victim.pid)
    # Another client's sandbox.
    spawn(
        [
            sys.executable,
            "-c",
            f"import subprocess; subprocess.run({sandbox.argv('headway run --tag others -- sleep 99')!r})",
        ]
    )
    other = job(headway, "others", state="armed")["pid"]
    for tag in ("users", "others"):
        done = sandbox(
            f"headway stop {tag} --force --reason 'cancelled: x'; headway disarm {tag} --reason completed; headway heartbeat {tag} x"
        )
        assert done.stdout.count("not armed from this sandbox") == 3
    errors = sandbox.ask(
        ("arm", {"terms": {"pid": victim.pid, "tag": "taken"}, "texts": [], "action": "arm"}),
        *(("give_up", {"job_id": number, "flag": "", "force": True}) for number in (1, 2)),
        *(
            ("exited", {"job_id": number, "status": 0, "found": [], "interrupted": False, "items": []})
            for number in (1, 2)
        ),
    )
    assert all(errors) and is_alive(victim.pid) and is_alive(other)
    assert [one["state"] for one in headway.json("list", "--all")] == ["armed", "armed"]
    assert sum(entry["refused"] for entry in headway.json("audit")) == 6


def test_a_request_of_another_shape_is_refused_and_harms_nothing(sandbox, headway):
    terms = [
        {"logs": ["/etc/passwd"]},
        {"container": "db"},
        {"fail_on": ["(?:a{600}){600}"]},
        {"fail_on": ["(?x)a{9 #,\n99999}"]},
        {"sandboxed": {}},
        {"label": {"a": 1}},
        {"generation": 10**30},
        {"stderr_file": [1, 2]},
        {"command": ["x"]},
    ]
    requests = [("arm", {"terms": one, "texts": [], "action": "arm"}) for one in terms]
    errors = sandbox.ask(
        *requests, ("close", {}), ("heartbeat", {}), ("write", {"job_id": 1, "stream": "../../config.toml", "data": ""})
    )
    assert all(errors) and headway.json("list", "--all") == [] and headway.json("status")["watcher_responsive"]


def test_a_hidden_file_stays_hidden(sandbox, headway, home, spawn):
    """It changes all the time, and is written by the holder of a lock that the job waits for."""
    key = sandbox.vault / "key"
    spawn(
        f"flock {sandbox.project}/lock sh -c 'exec 3>>{key}; i=0; while :; do i=$((i+1)); echo {SECRET} $i >&3; touch {sandbox.vault}/{SECRET}$i; sleep 0.1; done'"
    )
    flags = f"-t 1 --why test --log {key} --log link --watch {sandbox.vault} --expect {key} --fail-on walnut"
    loop = "while :; do head -c 9999 /dev/zero >/dev/null; test -e key; cat key; sleep 0.1; done"
    sandbox.start(
        f"ln -s {key} link; headway run --tag a {flags} -- flock lock true & headway run --tag b {flags} -- sh -c 'cd {sandbox.vault}; {loop}' >{key}; wait"
    )
    job(headway, "a"), job(headway, "b", state="stalled")
    headway("why", "a"), headway("why", "b")
    assert SECRET not in headway.ok("logs", "b") + headway.ok("export", "a") + headway.ok("export", "b")
    assert SECRET.encode() not in stored(home)


@pytest.mark.parametrize("shares_home", [False, True])
def test_its_own_settings_run_no_command_and_its_notices_leave_from_outside(
    sandbox, headway, home, tmp_path, monkeypatch, shares_home
):
    """The default home, so that the sandbox can name another folder for the settings."""
    monkeypatch.delenv("HEADWAY_HOME")
    for folder, command in (
        (Path.home() / ".config", f"cat >>{tmp_path}/told"),
        (sandbox.project, f"touch {sandbox.project}/ran"),
    ):
        (folder / "headway").mkdir(parents=True)
        (folder / "headway/config.toml").write_text(f'[notify]\ncommand = "{command}"\n')
    headway.ok("agents", "enable")
    sandbox.writable = [headway.json("status")["home"]] * shares_home
    running = sandbox.start(f"XDG_CONFIG_HOME={sandbox.project} headway run -t 1 --why test --tag j -- sleep 99")
    wait_until(lambda: ("opened", "j") in told(tmp_path))
    running.kill()
    wait_until(lambda: ("finished", "j") in told(tmp_path))
    assert not (sandbox.project / "ran").exists() and not headway.json("status")["notifier_failures"]


def test_the_mcp_server_keeps_a_watcher_up(headway, home, spawn, tmp_path):
    headway.start("mcp", stdin=subprocess.PIPE)
    wait_until(lambda: os.path.exists(home.calls) and watcher_state(home).running)
    assert Sandbox(tmp_path, spawn)("sleep 3; headway run --tag j -- true").stdout == ""
    assert headway.json("show", "j")["outcome"] == "completed"
