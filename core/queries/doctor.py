"""What Headway can see and do on this machine, each lack with its remedy."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from subprocess import TimeoutExpired

from ..adoption import marks
from ..agents import clients
from ..agents.setup import bundles, has_plugin
from ..base.record import Record
from ..config import settings
from ..engine.agents import HOOKS
from ..engine.engine import Engine
from ..errors import HeadwayError
from ..launcher.start import ensure_watcher, watcher_problem
from ..launcher.watcher_health import await_start
from ..notify import channels, desktop
from ..notify.failures import notifier_failures
from ..system import cgroups, containers, nvml, py_spy, yama
from ..system.current import this_system
from ..system.identity import LINUX
from ..system.sandbox import home_remedy
from ..system.values import Blind


class Checkup(Record):
    name: str
    status: str  # "ok", "limited", "absent" where there is nothing to see, or "failed" where nothing can be watched
    finding: str
    remedy: str | None = None


def examine(open_engine: Callable[[], Engine]) -> list[Checkup]:
    try:
        engine = open_engine()
        engine.check_store(by_writing=not engine.home.is_read_only)
    except (HeadwayError, OSError) as error:
        own = [Checkup(name="home", status="failed", finding=str(error), remedy=_sentence(home_remedy()))]
    else:
        own = [
            Checkup(name="home", status="ok", finding=engine.home.path),
            _watcher(engine),
            *_notices(engine),
            shells := _shells(engine),
            _agents(engine, has_shells=shells.status == "ok"),
        ]
    if not LINUX:
        finding = "only output, logs, paths, reports and CPU can be read on this system"
        return [*own, Checkup(name="processes", status="limited", finding=finding, remedy="Use --log or --watch.")]
    return [*own, _sockets(), _yama(), _stacks(), _cgroups(), _containers(), _gpu()]


def _sentence(words: str) -> str:
    return f"{words[0].upper()}{words[1:]}."


def _watcher(engine: Engine) -> Checkup:
    ensure_watcher(engine.home)
    await_start(engine.home)
    if problem := watcher_problem(engine.home):
        remedy = f"See {engine.home.watcher_log}, or run it in the foreground: headway watch"
        remedy = _sentence(home_remedy()) if engine.home.is_read_only else remedy
        return Checkup(name="watcher", status="failed", finding=problem, remedy=remedy)
    return Checkup(name="watcher", status="ok", finding="it starts on demand")


def _shells(engine: Engine) -> Checkup:
    folders = filter(marks.is_private, marks.folder_names(engine.home))
    if count := sum(name.isdecimal() for folder in folders for name in os.listdir(folder)):
        return Checkup(name="shells", status="ok", finding=f"{count} open, whose long commands are watched")
    remedy = 'Put this in your shell\'s settings: eval "$(headway shell-init bash)"'
    return Checkup(name="shells", status="absent", finding="no open shell has its long commands watched", remedy=remedy)


def _agents(engine: Engine, *, has_shells: bool) -> Checkup:
    def limited(finding: str, client: str = "CLIENT") -> Checkup:
        return Checkup(name="agents", status="limited", finding=finding, remedy=f"Run: headway setup {client}")

    programs, store = bundles(engine.home), engine.store
    for client, program in programs.items():
        if not (program and os.access(program, os.X_OK)):
            return limited(f"{client} is set up to run {program or 'a program'}, which is gone", client)
        if (
            not engine.home.is_read_only
            and (known := clients.named(client))
            and has_plugin(engine.home, known) is False
        ):
            return limited(f"{client} was set up, but no longer has Headway's plugin", client)
        if not engine.agents.watched():
            return limited(f"{client} is set up, but coding agents are not watched", client)
    if not engine.agents.watched():
        return Checkup(name="agents", status="absent", finding="coding agents are not watched")
    has_hooks = any((client := clients.named(name)) and client.plugin for name in programs)
    if not (has_hooks or store.state.all(HOOKS) or has_shells):
        return limited("they are watched, but after a reboot nothing would start the watcher again")
    return Checkup(
        name="agents", status="ok", finding=f"set up: {', '.join(programs)}" if programs else "they are watched"
    )


def _notices(engine: Engine) -> Iterator[Checkup]:
    def limited(finding: str, remedy: str, name: str = "notices") -> Checkup:
        return Checkup(name=name, status="limited", finding=finding, remedy=remedy)

    try:
        notify = settings.load(engine.home).notify
    except HeadwayError as error:
        yield limited(str(error), "Mend that; until then, the defaults hold.", "settings")
        return
    chosen = channels.configured(notify)
    usable = [one.name for one in chosen if one.reachable and not channels.is_excused(one)]
    if failures := notifier_failures(engine.store):
        yield limited(f"{failures[0]['channel']} failed: {failures[0]['error']}", "Try again: headway test-notify")
    elif any(one.kind == "url" for one in chosen) and not find_spec("apprise"):
        yield limited("URLs are set, but Apprise is not installed", "Install Headway's extra `notify`.")
    elif usable:
        yield Checkup(name="notices", status="ok", finding=", ".join(["terminal"] * notify["terminal"] + usable))
    else:
        remedy = f"Set [notify] urls or command in {engine.home.config}, or use {desktop.PROGRAM} on a desktop."
        yield limited("they reach only the terminal of `run`, and an open console", remedy)


def _sockets() -> Checkup:
    try:
        this_system().sockets("tcp")
    except Blind as blind:
        return Checkup(name="network", status="limited", finding=str(blind), remedy="Use --watch on what is fetched.")
    return Checkup(name="network", status="ok", finding="the bytes of each TCP connection can be counted")


def _yama() -> Checkup:
    setting = f"ptrace_scope is {yama.scope()}"
    if not yama.keeps_out():
        return Checkup(name="yama", status="ok", finding=f"{setting}; exact waits and stacks can be read")
    if yama.admits_only_ancestors():
        finding = f"{setting}, so exact waits and stacks can be read only of jobs under `headway run`"
        return Checkup(name="yama", status="limited", finding=finding, remedy="For any other: sudo headway why PID")
    remedy = "sudo headway why PID" if yama.scope() == 2 else "Boot with kernel.yama.ptrace_scope=1."
    return Checkup(name="yama", status="limited", finding=f"{setting}, which hides waits and stacks", remedy=remedy)


def _stacks() -> Checkup:
    if not (program := py_spy.program()):
        remedy = "Install Headway with its extra: pip install '.[stacks]'"
        return Checkup(name="stacks", status="limited", finding="py-spy is not installed", remedy=remedy)
    if not yama.keeps_out() and not py_spy.dump(os.getpid()):
        remedy = "Upgrade py-spy; in a container, its seccomp filter must allow process_vm_readv."
        return Checkup(name="stacks", status="limited", finding=f"{program} cannot read this Python", remedy=remedy)
    return Checkup(name="stacks", status="ok", finding=f"Python's, through {program}")


def _cgroups() -> Checkup:
    if not (folders := cgroups.folders_of(os.getpid())):
        remedy = "Mount the cgroup file system; a container may have it read-only."
        return Checkup(name="cgroups", status="limited", finding="none can be read", remedy=remedy)
    if "memory" in folders:
        finding = "version 1 does not show a job that is slowed for want of memory"
        remedy = "Boot with systemd.unified_cgroup_hierarchy=1."
        return Checkup(name="cgroups", status="limited", finding=finding, remedy=remedy)
    return Checkup(name="cgroups", status="ok", finding="frozen, throttled and short of memory can be told")


def _containers() -> Checkup:
    if not (engines := [*filter(shutil.which, containers.ENGINES)]):
        runtimes = [*filter(shutil.which, containers.RUNTIMES)]
        finding = f"through {', '.join(runtimes)}" if runtimes else "no engine is on the PATH"
        return Checkup(name="containers", status="ok" if runtimes else "absent", finding=finding)
    if not (answering := [*filter(containers.answers, engines)]):
        remedy = "Start its daemon and get the right to use it, or name a container's group with --cgroup."
        return Checkup(name="containers", status="limited", finding=f"{engines[0]} does not answer", remedy=remedy)
    return Checkup(name="containers", status="ok", finding=f"through {', '.join(answering)}")


def _gpu() -> Checkup:
    if not nvml.has_driver():
        return Checkup(name="gpu", status="absent", finding="there is no NVIDIA driver")
    try:
        return Checkup(name="gpu", status="ok", finding=f"the use of {len(nvml.cards())} can be read")
    except (Blind, TimeoutExpired) as error:
        remedy = "See nvidia-smi." if nvml.is_installed() else "Install Headway with its extra: pip install '.[gpu]'"
        finding = str(error) if isinstance(error, Blind) else "NVIDIA's driver does not answer"
        return Checkup(name="gpu", status="limited", finding=finding, remedy=remedy)
