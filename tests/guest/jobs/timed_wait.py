"""Waits on a futex, as a deadlock does. Only the system call's arguments show that this wait will end."""

import os
import threading
from pathlib import Path

Path("pid").write_text(str(os.getpid()))
threading.Event().wait(9999)
