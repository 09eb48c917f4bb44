"""`headway setup`"""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser
from importlib.util import find_spec

from ...core.agents import clients, setup
from ...core.agents.clients.client import Client
from ...core.agents.switch import follow_preference, set_watching
from ...core.config import preferences
from ...core.config.home import Home
from ...core.errors import HeadwayError
from ...core.launcher.start import watcher_problem
from ...core.launcher.watcher_health import await_start
from ...core.system.sandbox import is_in_sandbox
from ..call import Call, complain
from .skill import skill_text

_ENABLED_BY_SETUP = "agents_by_setup"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("client", metavar="CLIENT", help=", ".join(clients.NAMES))
    parser.add_argument("--remove", action="store_true", help="undo it")


def execute(call: Call) -> int:
    client = clients.chosen(call.args.client)
    if is_in_sandbox():
        raise HeadwayError(f"a sandbox cannot set itself up; ask your user to run: headway setup {client.name}")
    return _remove(call, client) if call.args.remove else _set_up(call, client)


def _set_up(call: Call, client: Client) -> int:
    home, plugin, has_mcp = call.home, client.plugin, find_spec("mcp") is not None
    was_watching = follow_preference(call.engine)
    setup.install(home, client, _own_command(home), skill_text(home, client), with_mcp=has_mcp)
    if not was_watching:
        preferences.save(home, **{_ENABLED_BY_SETUP: True})
    set_watching(call.engine, True)
    call.engine.announce_work()
    await_start(home)
    if problem := watcher_problem(home):
        raise HeadwayError(f"{client.title} is set up, but {problem}")
    parts = ["hooks", "skill", *["MCP server"] * has_mcp] if plugin else []
    lines = [f"{client.title} is watched. Its logs are only read, and no prompt, reply or output is stored."]
    if plugin:
        lines += [f"Installed as its plugin: {', '.join(parts)}. They apply from its next start. {plugin.then}".strip()]
        lines += ["For the MCP server too: pip install 'headway[mcp]', and run this again."] * (not has_mcp)
    else:
        lines += ["It takes no plugin, so after a reboot the watcher starts with your next headway command."]
    return call.answer(lambda: {"client": client.name, "installed": parts}, lambda: lines)


def _remove(call: Call, client: Client) -> int:
    was_set_up = client.name in setup.bundles(call.home)
    problems = setup.uninstall(call.home, client)  # in any case, since an earlier removal may have failed
    if not was_set_up:
        return call.answer(
            lambda: {"client": client.name, "removed": False}, lambda: [f"{client.title} was not set up."]
        )
    for problem in problems:
        complain(problem)
    lines = [] if problems else [f"{client.title} is no longer set up."]
    if not setup.bundles(call.home) and preferences.load(call.home).get(_ENABLED_BY_SETUP):
        preferences.save(call.home, **{_ENABLED_BY_SETUP: False})
        set_watching(call.engine, False)
        lines.append("Coding agents are no longer watched.")
    call.answer(lambda: {"client": client.name, "removed": not problems}, lambda: lines)
    return int(bool(problems))


def _own_command(home: Home) -> list[str]:
    """With its whole path, as a client's PATH may lack it, and with -P, as it runs in folders that an agent writes."""
    program = os.path.abspath(sys.argv[0])
    command = [sys.executable, "-P", "-m", "headway.cli"] if program.endswith(".py") else [program]
    return command + (["--home", home.path] if home.path == home.settings_folder else [])
