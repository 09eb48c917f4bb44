"""Sets a client up: writes one folder with hooks, MCP server and skill, and has the client install it as a plugin."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress

from .. import VERSION
from ..config.home import Home, make_private_folder
from ..errors import HeadwayError
from .clients.client import Client, Plugin

CLIENT_SECONDS = 120.0
_PURPOSE = "Tells slow from stuck, for the agent and for you"


def bundle_of(home: Home, client: str) -> str:
    return os.path.join(home.settings_folder, "plugins", client)


def bundles(home: Home) -> dict[str, str | None]:
    """The clients that are set up, each with the program that its hooks run."""
    found: dict[str, str | None] = {}
    with suppress(OSError):
        found = dict.fromkeys(sorted(os.listdir(bundle_of(home, ""))))
    for client in found:
        with (
            suppress(OSError, ValueError, LookupError),
            open(os.path.join(bundle_of(home, client), "command.json")) as file,
        ):
            found[client] = json.load(file)[0]
    return found


def install(home: Home, client: Client, command: Sequence[str], skill: str, *, with_mcp: bool) -> None:
    """`command` is how the client is to start Headway. If it fails, nothing of it is left."""
    bundle, plugin = bundle_of(home, client.name), client.plugin
    if plugin and not shutil.which(plugin.program):
        raise HeadwayError(f"{client.title} is not installed: there is no {plugin.program} on the PATH")
    if os.path.exists(bundle):
        uninstall(home, client)  # a client keeps a copy, which it would not renew
    files = {"command.json": command} | (_plugin_files(client.name, plugin, command, skill, with_mcp) if plugin else {})
    for name, content in files.items():
        make_private_folder(os.path.dirname(path := os.path.join(bundle, name)), parents=True)
        with open(path, "w", encoding="utf-8") as file:
            file.write(content if isinstance(content, str) else json.dumps(content, indent=2) + "\n")
    try:
        for step in plugin.install if plugin else ():
            _run(home, client, step)
    except HeadwayError as problem:
        uninstall(home, client)
        raise HeadwayError(f"{client.title} is not set up now, as {problem}") from None


def uninstall(home: Home, client: Client) -> list[str]:
    """Returns what went wrong. Each step is tried, since the user may have undone a part."""
    problems = []
    for step in client.plugin.remove if client.plugin else ():
        try:
            _run(home, client, step)
        except HeadwayError as problem:
            problems.append(str(problem))
    shutil.rmtree(bundle_of(home, client.name), ignore_errors=True)
    return problems if problems and has_plugin(home, client) is not False else []


def has_plugin(home: Home, client: Client) -> bool | None:
    """By the client's own list. None if it takes no plugin, or does not say."""
    with suppress(HeadwayError):
        return client.plugin and bool(re.search(r'"headway(@headway)?"', _run(home, client, client.plugin.listing)))
    return None


def _plugin_files(client: str, plugin: Plugin, command: Sequence[str], skill: str, with_mcp: bool) -> dict[str, object]:
    """Codex takes Claude Code's layout, and Gemini CLI needs only its own manifest beside that."""
    hook = [{"hooks": [{"type": "command", "command": shlex.join([*command, "hook", client])}]}]
    servers = {
        "mcpServers": {"headway": {"command": command[0], "args": [*command[1:], "mcp", "--confined"]}}
        if with_mcp
        else {}
    }
    manifest = {"name": "headway", "version": VERSION, "description": _PURPOSE}
    listed = {"name": "headway", "source": "./headway", "description": _PURPOSE}
    return {
        ".claude-plugin/marketplace.json": {"name": "headway", "owner": {"name": "Headway"}, "plugins": [listed]},
        "headway/.claude-plugin/plugin.json": manifest,
        "headway/gemini-extension.json": manifest | servers,
        "headway/.mcp.json": servers,
        "headway/hooks/hooks.json": {"hooks": dict.fromkeys(("SessionStart", "SessionEnd", *plugin.hooks), hook)},
        "headway/skills/headway/SKILL.md": skill,
    }


def _run(home: Home, client: Client, step: str) -> str:
    """What it printed. It runs in Headway's home, where no project's settings can reach it."""
    assert client.plugin
    argv = [client.plugin.program, *(word.format(bundle=bundle_of(home, client.name)) for word in step.split())]
    try:
        make_private_folder(home.path, parents=True)
        done = subprocess.run(
            argv,
            input="",
            capture_output=True,
            text=True,
            errors="replace",
            timeout=CLIENT_SECONDS,
            cwd=home.path,
            env={**os.environ, **client.plugin.variables},
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise HeadwayError(f"`{shlex.join(argv)}` failed: {error}") from None
    if done.returncode:
        said = " ".join((done.stderr.strip() or done.stdout).split())[-300:]
        raise HeadwayError(f"`{shlex.join(argv)}` failed with status {done.returncode}: {said}")
    return done.stdout + done.stderr
