"""What the job's CPU and GPU use and the commands that it starts show. At best weak: work and spinning look alike."""

from __future__ import annotations

from collections import deque

from ..base.lru import remember
from ..model import Observation, Verdict
from .attempts import Attempts
from .lines import Lines
from .measurements import CpuUse, GpuUse, Started, When

# Shares of one core. Timers, idle runtimes and polling stay below the first, and drawing a spinner below the second.
WORKING_SHARE = 0.03
WORKING_SHARE_BESIDE_NOISE = 0.10
# A lone burst, such as a garbage collection, is not work: the share must hold over a threshold, or over this long.
AVERAGED_SECONDS = 100.0
# A loop may well run one program in two fixed ways, and sampling may catch the second one late.
VARIED_AT = 3
SPINNING_GPU, IDLE_GPU_MEMORY = 95, 1  # percent; NCCL waits for the other ranks in a kernel that spins
REMEMBERED = 512
INCIDENTAL = ("sleep", "date")  # every shell loop runs these, whether it gets anywhere or not


class Effort:
    def __init__(self, attempts: Attempts) -> None:
        self._attempts, self._commands = attempts, Lines()
        self._variants: dict[str, int] = {}
        self._reruns: dict[int, None] = {}
        self._rerun = ""
        self._bursts: deque[tuple[float, float]] = deque(maxlen=64)

    def start(self, command: Started, when: When) -> Observation | None:
        if (program := command.program) in INCIDENTAL:
            return None
        # Bare numbers are a script's arithmetic.
        arguments = command.arguments if any(map(str.isalpha, command.arguments)) else ""
        [judged] = self._commands.judge([f"{program} {arguments}"], when)
        if judged.verdict == "noise":
            remember(self._reruns, command.pid, None, REMEMBERED)
            self._attempts.reruns, self._rerun = True, program
            return None
        remember(self._variants, program, self._variants.get(program, 0) + 1, REMEMBERED)
        if self._variants[program] < VARIED_AT or not when.step:
            return None
        self._attempts.reruns = False
        if self._attempts.fails_again:
            return None
        return _seen("weak", f"ran {program} with new arguments")

    def cpu(self, use: CpuUse, when: When) -> Observation | None:
        attempts, workers, unseen = self._attempts, use.workers, use.unseen
        if attempts.fails_again:
            workers, unseen = [], 0.0
        elif attempts.polls:
            workers = [one for one in workers if not (one[3] or one[0] == use.driver or one[0] in self._reruns)]
            unseen = 0.0
        used = unseen + sum(seconds for _, _, seconds, _ in workers)
        if when.step and self._is_sustained(used, when):
            _, who, most, _ = max(workers, key=lambda one: one[2], default=(0, "", -1, False))
            text = f"{used / when.step:.0%} CPU, mostly {who if most >= unseen else 'short-lived workers'}"
            return _seen("weak", text, "CPU use alone shows no result").replace(computing=True)
        if use.starved and not (attempts.polls or attempts.fails_again):
            text = f"{use.starved} is ready to run, but gets little CPU"
            return _seen("weak", text, "the machine is busy").replace(computing=True)
        if use.polls:
            what = f"it runs {self._rerun} again" if attempts.reruns else "it sleeps again and again"
            return _seen("noise", what, "the same command between sleeps")
        return None

    def gpu(self, use: GpuUse) -> Observation | None:
        if use.busy < 100 * WORKING_SHARE:
            return None
        text = f"GPU {use.card}{', as a whole,' * use.is_whole_card} is {use.busy}% busy"
        if use.busy >= SPINNING_GPU and use.memory_busy <= IDLE_GPU_MEMORY:
            text += " with no memory traffic, which looks like a hung collective"
        return Observation(source="gpu", verdict="weak", text=text, reason="GPU use shows no result", computing=True)

    def _is_sustained(self, used: float, when: When) -> bool:
        floor = WORKING_SHARE_BESIDE_NOISE if self._attempts.makes_noise else WORKING_SHARE
        if used < floor * when.step:
            return False
        self._bursts.append((when.mono, used))
        span = min(when.threshold, AVERAGED_SECONDS)
        return sum(seconds for at, seconds in self._bursts if at > when.mono - span) >= floor * span


def _seen(verdict: Verdict, text: str, reason: str | None = None) -> Observation:
    return Observation(source="process", verdict=verdict, text=text, reason=reason)
