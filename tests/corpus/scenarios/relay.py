"""A slow link from $PORT2 to $PORT. Usage: relay.py BYTES_A_SECOND [SECONDS]

After SECONDS, a connection stays open but carries nothing. Creates the file `relaying` once both ports listen.
"""

import contextlib
import math
import os
import socket
import sys
import threading
import time
from pathlib import Path

TARGET = ("127.0.0.1", int(os.environ["PORT"]))


def carry(source, sink, rate, until):
    with contextlib.suppress(OSError):
        while data := source.recv(rate):
            if time.monotonic() > until:
                threading.Event().wait()
            sink.sendall(data)
            time.sleep(len(data) / rate)
        sink.shutdown(socket.SHUT_WR)


def main(rate, seconds=math.inf):
    while True:
        with contextlib.suppress(ConnectionRefusedError), socket.create_connection(TARGET):
            break
        time.sleep(0.5)
    listener = socket.create_server(("127.0.0.1", int(os.environ["PORT2"])))
    Path("relaying").touch()
    while True:
        client, _ = listener.accept()
        server = socket.create_connection(TARGET)
        for ends in (client, server), (server, client):
            threading.Thread(target=carry, args=(*ends, rate, time.monotonic() + seconds), daemon=True).start()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
