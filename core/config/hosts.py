"""Which folder of the default home is this host's.

Several hosts may share that home over a network, but they cannot share a store: SQLite's WAL needs shared memory, and
no host sees another's processes. So the first host keeps the home itself, and each further one gets `hosts/NAME-ID`.
`hosts.txt` has a line "BOOT MACHINE NAME FOLDER" for each boot and name under which a host has been here.
"""

from __future__ import annotations

import fcntl
import os

from ..base.digest import digest
from ..base.files import is_locked
from ..base.private_files import make_private_folder, open_private
from ..system import identity
from ..system.own_process import mount_types

FIRST = "."
_NETWORK_TYPES = ("nfs", "cifs", "smb", "lustre", "gpfs", "beegfs", "ceph", "afs", "panfs", "wekafs", "gfs2", "ocfs2")
_NETWORK_TYPES += ("fuse.glusterfs", "fuse.ceph", "fuse.sshfs", "fuse.juicefs", "9p", "virtiofs")


def own_folder(shared: str) -> str:
    """One small read, except the first time in each boot."""
    host, path = _this_host(), os.path.join(shared, "hosts.txt")
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            text = file.read()
    except OSError:
        text = ""
    folder, complete, _ = text.partition(" ".join(host) + " ")[2].partition("\n")
    if not complete:
        try:
            folder = _register(shared, path, host)
        except OSError:
            folder = _choose(shared, text, host)  # the home cannot be written, which opening the store will say
    return os.path.normpath(os.path.join(shared, folder))


def _this_host() -> tuple[str, str, str]:
    try:
        machine = identity.read_small("/etc/machine-id").strip()
    except OSError:
        machine = b""
    name = "".join(char if char.isascii() and (char.isalnum() or char in "-.") else "_" for char in os.uname().nodename)
    # The machine id is confidential, so only a hash of it is kept.
    return digest(identity.boot_id().encode())[:16], digest(b"headway" + machine)[:12], name or "_"


def _register(shared: str, path: str, host: tuple[str, str, str]) -> str:
    make_private_folder(shared, parents=True)
    with open(path, "a+", encoding="utf-8", errors="replace", opener=open_private) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        text = file.read()
        folder = _choose(shared, text, host)
        if (line := " ".join((*host, folder)) + "\n") not in text:
            file.write(line if text.endswith("\n") or not text else "\n" + line)
    return folder


def _choose(shared: str, text: str, host: tuple[str, str, str]) -> str:
    boot, machine, name = host
    known = [fields for line in reversed(text.split("\n")[:-1]) if len(fields := line.split()) == 4]
    # A container or a new name within one boot; then a reboot.
    sure = [row for row in known if row[0] == boot] or [row for row in known if row[1:3] == [machine, name]]
    if sure:
        return sure[0][3]
    # A renamed machine keeps its id, but so do a cluster's nodes that run one image. Others get a new id at each boot.
    likely = [row for row in known if row[2] == name or (row[1] == machine and not _is_on_network(shared))]
    for folder in dict.fromkeys(row[3] for row in likely):
        if not _is_watched(os.path.join(shared, folder)):  # no watcher outlives a reboot
            return folder
    if all(row[3] != FIRST for row in known) and not (_is_watched(shared) and _has_only_others_jobs(shared)):
        return FIRST
    return f"hosts/{name}-{machine}"


def _is_watched(folder: str) -> bool:
    try:
        locks = [name for name in os.listdir(folder) if name.startswith("watcher-") and name.endswith(".lock")]
    except OSError:
        return False
    return any(is_locked(os.path.join(folder, name)) for name in locks)


def _has_only_others_jobs(folder: str) -> bool:
    """Whether a store from before `hosts.txt` has live jobs, and none of them is of this boot."""
    import sqlite3
    from contextlib import closing
    from urllib.parse import quote

    address = f"file:{quote(os.fsencode(os.path.join(folder, 'headway.db')))}?mode=ro"
    try:
        with closing(sqlite3.connect(address, uri=True)) as store:
            sql = "SELECT max(instr(data, ?)) FROM jobs WHERE ended_at IS NULL"
            return store.execute(sql, (identity.boot_id(),)).fetchone() == (0,)
    except sqlite3.Error:
        return False


def _is_on_network(folder: str) -> bool:
    types, folder = mount_types(), os.path.realpath(folder)
    while folder not in types and folder != "/":
        folder = os.path.dirname(folder)
    return types.get(folder, "").startswith(_NETWORK_TYPES)
