"""The sample jobs of `headway demo`. Each is an ordinary program that knows nothing of Headway."""

import contextlib
import ctypes
import fcntl
import itertools
import os
import signal
import sys
import time

PR_SET_NAME = 15
TABLES = ("users", "sessions", "invoices", "payments", "orders")
SUITES = ("accounts", "billing", "cache", "search", "uploads", "webhooks")


def download() -> None:
    """Healthy: uneven, but always moving."""
    chunks = 1200
    for chunk in range(1, chunks + 1):
        print(f"chunk {chunk}/{chunks} verified")
        time.sleep(0.15 if chunk % 50 < 35 else 0.9)


def deploy() -> None:
    """Looks busy for ever, while only its spinner and its clock move."""
    for step in ("Building the image", "Pushing 4 layers", "Rolling out to staging"):
        print(step)
        time.sleep(1)
    started = time.monotonic()
    for glyph in itertools.cycle("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"):
        minutes, seconds = divmod(int(time.monotonic() - started), 60)
        print(f"\r{glyph} Waiting for the service to become ready ({minutes:02}:{seconds:02})", end="")
        time.sleep(0.25)


def backup() -> None:
    """Holds a lock, and is stopped, as after Ctrl-Z."""
    with open("orders.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        os.kill(os.getpid(), signal.SIGSTOP)


def migrate() -> None:
    """Gets as far as the table whose lock `backup` has."""
    for table in TABLES:
        time.sleep(1)
        print(f"Migrating table {table}")
        with open(f"{table}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)


def upgrade() -> None:
    """Asks a question on a terminal that nobody is looking at."""
    for step in ("Reading package lists", "Resolving dependencies", "3 packages will be upgraded"):
        print(step)
        time.sleep(1)
    input("Overwrite settings.conf? [y/N] ")


def tests() -> None:
    """Fails, and says so."""
    for suite in SUITES:
        print(f"test_{suite} passed")
        time.sleep(1)
    sys.exit("test_checkout FAILED: expected 200, got 500")


if __name__ == "__main__":
    # Linux lets a process name itself, so that diagnoses say "backup" rather than "python3".
    with contextlib.suppress(AttributeError):
        ctypes.CDLL(None).prctl(PR_SET_NAME, sys.argv[1].encode(), 0, 0, 0)
    globals()[sys.argv[1]]()
