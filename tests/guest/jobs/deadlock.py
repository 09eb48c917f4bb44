"""Takes a lock twice. With `parent`, a child does, so that it is not the process that Headway started."""

import os
import subprocess
import sys
import threading
from pathlib import Path

lock = threading.Lock()


def transfer():
    with lock:
        Path("pid").write_text(str(os.getpid()))
        lock.acquire()


if sys.argv[1:] == ["parent"]:
    subprocess.run([sys.executable, __file__])
else:
    transfer()
