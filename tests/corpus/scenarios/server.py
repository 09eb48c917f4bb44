"""A loopback HTTP server on $PORT. The first part of a path names the behaviour: /slow/file.bin is `get_slow`.

Creates the file `listening` once it accepts connections.
"""

import contextlib
import io
import itertools
import json
import os
import random
import tarfile
import threading
import time
import uuid
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT = int(os.environ["PORT"])
SIZE = 60_000_000
RATE = 40_000  # bytes a second
DRY_AFTER = 10  # seconds
CHAIN = 400  # packages, each depending on the next
WORDS = "index cache shard query table batch token frame queue route layer block field graph merge split".split()  # noqa: SIM905
rows = itertools.count(1)


def hang():
    threading.Event().wait()


def successors(name):
    """The dependencies of a package such as `part7`."""
    number = int(name.removeprefix("part"))
    return [f"part{number + 1}"] if number < CHAIN else []


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *args):
        pass

    def do_GET(self):
        _, mode, *self.parts = self.path.partition("?")[0].rstrip("/").split("/")
        if self.path.endswith(("Release", "robots.txt")):
            self.reply(b"", 404)
        else:
            getattr(self, f"get_{mode}")()

    def do_PUT(self):
        """Reads an upload slowly; under /dry, stops reading."""
        for second in itertools.count():
            if second == DRY_AFTER and self.path.startswith("/dry"):
                hang()
            if not self.rfile.read(RATE):
                return
            time.sleep(1)

    def start(self, length=None, status=200, kind="application/octet-stream", headers=()):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header(*(("Connection", "close") if length is None else ("Content-Length", length)))
        for header in headers:
            self.send_header(*header)
        self.end_headers()

    def reply(self, body, status=200, kind="application/json", headers=()):
        if not isinstance(body, bytes):
            body = json.dumps(body).encode() + b"\n"
        self.start(len(body), status, kind, headers)
        self.wfile.write(body)

    def send_slowly(self, seconds):
        self.start(SIZE)
        for _ in range(seconds):
            self.wfile.write(random.randbytes(RATE))
            time.sleep(1)

    def get_slow(self):
        """A long download."""
        self.send_slowly(SIZE // RATE)

    def get_dry(self):
        """A download that stops, with the connection left open."""
        self.send_slowly(DRY_AFTER)
        hang()

    def get_cut(self):
        """A download that breaks off at the same byte every time, and cannot be resumed."""
        self.send_slowly(3)
        self.close_connection = True

    def get_never(self):
        hang()

    def get_unavailable(self):
        self.reply({"error": "service unavailable", "request_id": str(uuid.uuid4())}, 503)

    def get_private(self):
        self.reply(b"", 401, headers=[("WWW-Authenticate", 'Basic realm="private"')])

    def get_pings(self):
        """An event stream of keep-alives alone."""
        self.start(kind="text/event-stream")
        while True:
            self.wfile.write(b": ping\n\n")
            time.sleep(10)

    def get_events(self):
        """An event stream of generated text."""
        self.start(kind="text/event-stream")
        while True:
            text = " ".join(random.choices(WORDS, k=random.randint(2, 12)))
            self.wfile.write(f"data: {json.dumps({'delta': text})}\n\n".encode())
            time.sleep(random.uniform(1, 4))

    def get_same(self):
        self.reply({"id": "export-7", "status": "pending", "rows": 0})

    def get_stamped(self):
        """The same status, with a fresh time and request id."""
        self.reply({"status": "queued", "time": time.strftime("%FT%TZ", time.gmtime()), "request": uuid.uuid4().hex})

    def get_advancing(self):
        self.reply({"id": "export-7", "status": "running", "rows": next(rows) * 500 + random.randrange(400)})

    def get_varied(self):
        """A page of records, of varying size."""
        count = random.randint(20, 400)
        self.reply([{"id": uuid.uuid4().hex, "tags": random.sample(WORDS, 3)} for _ in range(count)])

    def get_item(self):
        """One small record, always of the same size."""
        self.reply({"id": uuid.uuid4().hex, "stored": True})

    def get_site(self):
        """Pages that link to further pages."""
        links = (f'<a href="/site/{"-".join(random.sample(WORDS, 3))}.html">more</a>' for _ in range(5))
        text = " ".join(random.choices(WORDS, k=random.randint(200, 3000)))
        self.reply(f"<html>{''.join(links)}{text}</html>".encode(), kind="text/html")

    def get_simple(self):
        """A slow Python package index."""
        time.sleep(random.uniform(3, 9))
        wheel = f"{self.parts[0]}-1.0-py3-none-any.whl"
        self.reply(f'<a href="/wheel/{wheel}">{wheel}</a>'.encode(), kind="text/html")

    def get_wheel(self):
        name = self.parts[0].partition("-")[0]
        requires = "".join(f"Requires-Dist: {other}\n" for other in successors(name))
        with zipfile.ZipFile(body := io.BytesIO(), "w") as wheel:
            info = f"{name}-1.0.dist-info"
            wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{requires}")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{info}/RECORD", "")
            wheel.writestr(f"{name}.bin", random.randbytes(random.randint(2000, 30_000)))
        self.reply(body.getvalue(), kind="application/zip")

    def get_npm(self):
        """A slow npm registry."""
        time.sleep(random.uniform(3, 9))
        name = self.parts[0]
        version = {
            "name": name,
            "version": "1.0.0",
            "description": " ".join(random.choices(WORDS, k=random.randint(100, 5000))),
            "dependencies": dict.fromkeys(successors(name), "1.0.0"),
            "dist": {"tarball": f"http://127.0.0.1:{PORT}/tarball/{name}"},
        }
        self.reply({"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}})

    def get_tarball(self):
        manifest = json.dumps({"name": self.parts[0], "version": "1.0.0"}).encode()
        entry = tarfile.TarInfo("package/package.json")
        entry.size = len(manifest)
        with tarfile.open(fileobj=(body := io.BytesIO()), mode="w:gz") as archive:
            archive.addfile(entry, io.BytesIO(manifest))
        self.reply(body.getvalue(), kind="application/gzip")


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", PORT), Handler)
    Path("listening").touch()
    server.serve_forever(poll_interval=60)
