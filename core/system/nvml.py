"""The use of NVIDIA's GPUs, through nvidia-ml-py. It is read in a process of its own, as a sick driver can block."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from typing import NamedTuple

from . import detach
from .values import Blind

SECONDS = 20.0
LOOKED_BACK_SECONDS = 5
MISSING = "nvidia-ml-py is not installed; it comes with Headway's extra `gpu`"


class Card(NamedTuple):
    number: int
    path: str | None  # of its device file
    busy: int  # percent of the time, as is the next
    memory_busy: int
    pids: list[int]  # as the host knows them
    sampled: list[int] | None  # those of them that have lately used it; None where the card does not say


@cache
def has_driver() -> bool:
    """Whether its library is there. It is not loaded into this process."""
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    named = [os.path.join(folder, "libnvidia-ml.so.1") for folder in folders if folder]
    return any(map(os.path.exists, ["/proc/driver/nvidia", "/dev/nvidiactl", "/dev/dxg", *named]))


def has_device_files() -> bool:
    """Where there are none, as under WSL, they cannot show which jobs use a card."""
    return os.path.exists("/dev/nvidiactl")


def is_installed() -> bool:
    return find_spec("pynvml") is not None


def cards() -> list[Card]:
    if not is_installed():
        raise Blind(MISSING)
    argv = detach.command("system.nvml", [])
    done = subprocess.run(
        argv, stdin=subprocess.DEVNULL, capture_output=True, env=detach.environment(), timeout=SECONDS
    )
    if done.returncode:
        raise Blind(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
    return [Card(*card) for card in json.loads(done.stdout)]


def _read() -> list[Card]:
    import pynvml as nv  # pyright: ignore[reportMissingImports]

    found, since = [], int((time.time() - LOOKED_BACK_SECONDS) * 1e6)
    try:
        nv.nvmlInit()
        handles = [nv.nvmlDeviceGetHandleByIndex(number) for number in range(nv.nvmlDeviceGetCount())]
    except nv.NVMLError as error:
        sys.exit(f"NVIDIA's driver does not answer: {error}")
    for number, handle in enumerate(handles):
        path, pids, sampled = None, [], None
        with suppress(nv.NVMLError):
            path = f"/dev/nvidia{nv.nvmlDeviceGetMinorNumber(handle)}"
        with suppress(nv.NVMLError):
            pids = [one.pid for one in nv.nvmlDeviceGetComputeRunningProcesses(handle)]
        with suppress(nv.NVMLError):
            samples = nv.nvmlDeviceGetProcessUtilization(handle, since)
            pids, sampled = [*pids, *(one.pid for one in samples)], [one.pid for one in samples if one.smUtil]
        with suppress(nv.NVMLError):  # a card that is split by MIG has no such figures
            rates = nv.nvmlDeviceGetUtilizationRates(handle)
            found.append(Card(number, path, int(rates.gpu), int(rates.memory), pids, sampled))
    return found


if __name__ == "__main__":
    print(json.dumps(_read()))
