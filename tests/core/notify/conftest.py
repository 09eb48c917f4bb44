import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from headway.core.model import ArmRequest, Diagnosis, Look
from headway.core.policy.progress import expire


@pytest.fixture
def stall(engine, clock):
    """Arm jobs, and let their thresholds expire."""

    def stall(*tags, **options):
        jobs = [engine.arm(ArmRequest(tag=tag, timeout_seconds=0.01, **options)).job for tag in tags]
        clock.advance(0.02)
        look = Look(diagnosis=Diagnosis(cause="lock", summary="It waits for /srv/private/lock."))
        for job in jobs:
            engine._apply(job.id, [lambda job, now: expire(job, look, now)])

    return stall


@pytest.fixture
def inbox(tmp_path):
    """`inbox.command` is a notify command, and `inbox()` the notices that it has taken."""
    path = tmp_path / "inbox"
    path.touch()

    def read():
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]]

    read.command = f"cat >> {path}"
    return read


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Put a shell script on PATH in place of a program."""

    def install(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    return install


@pytest.fixture
def server():
    """An HTTP server that keeps what is posted to it in `posts`, and answers with `statuses` and then with 200."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.statuses.pop(0) if server.statuses else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.statuses = [], []
        server.url = f"json://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()
