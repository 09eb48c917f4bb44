"""Where the clients keep their files.

The watcher has the environment of whichever command started it. So each command that does have the user's or the
client's own (`agents`, `hook`) notes the folders that it names, and the watcher looks in all of them.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..store import Store

Folder = tuple[str, str, str]  # the client, its home, and the folder of its side files

FOLDERS = ("agents", "folders")
MOST_FOLDERS = 30
# client: (the variable that moves its home, what follows that, the default)
_HOMES = {
    "codex": ("CODEX_HOME", "", "~/.codex"),
    "claude-code": ("CLAUDE_CONFIG_DIR", "", "~/.claude"),
    "gemini": ("GEMINI_CLI_HOME", ".gemini", "~/.gemini"),
}
CLIENTS = tuple(_HOMES)


def own_folders() -> list[Folder]:
    """As this process's environment has them."""
    found = []
    for client, (variable, below, default) in _HOMES.items():
        home = _absolute(os.path.join(chosen, below) if (chosen := os.environ.get(variable)) else default)
        databases = os.environ.get("CODEX_SQLITE_HOME") if client == "codex" else None
        found.append((client, home, _absolute(databases) if databases else home))
    return found


def known_folders(store: Store) -> list[Folder]:
    return [(client, home, side) for client, home, side in store.state.get(*FOLDERS) or ()]


def remember_folders(store: Store, folders: list[Folder]) -> None:
    if set(folders) <= set(known_folders(store)):
        return
    with store.database:
        replaced = {folder[:2] for folder in folders}
        others = [folder for folder in known_folders(store) if folder[:2] not in replaced]
        store.state.put(*FOLDERS, [*others, *folders][-MOST_FOLDERS:])


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))
