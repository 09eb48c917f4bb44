"""Creating files and folders that only their owner may read.

What root creates in a user's folder, as under `sudo -E`, is given to that user, who could not use it otherwise.
"""

from __future__ import annotations

import os
from contextlib import suppress


def open_private(path: str, flags: int) -> int:
    """Open a file, with mode 0600 if it is new. Fits `open(..., opener=)`."""
    flags |= os.O_CLOEXEC
    folder, name = os.path.split(path)
    if not flags & os.O_CREAT or (parent := _open_if_anothers(folder)) is None:
        return os.open(path, flags, 0o600)
    try:
        # Only a file that is made here and now is given away: a link that the user left could lead to any of root's.
        return _give(os.open(name, flags | os.O_EXCL, 0o600, dir_fd=parent), parent)
    except FileExistsError:
        return os.open(name, flags | os.O_NOFOLLOW, 0o600, dir_fd=parent)
    finally:
        os.close(parent)


def make_private_folder(path: str, *, parents: bool = False) -> None:
    """Make a folder with mode 0700 unless it exists. Without `parents`, a home that was deleted stays deleted."""
    if os.path.isdir(path):
        return
    folder, name = os.path.split(os.path.abspath(path))
    if parents:
        make_private_folder(folder, parents=True)
    parent = _open_if_anothers(folder)
    try:
        os.mkdir(path if parent is None else name, 0o700, dir_fd=parent)
        if parent is not None:
            made = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW | os.O_CLOEXEC, dir_fd=parent)
            os.close(_give(made, parent))
    except FileExistsError:
        if not os.path.isdir(path):
            raise
    finally:
        if parent is not None:
            os.close(parent)


def _open_if_anothers(folder: str) -> int | None:
    """The folder's descriptor, if this process is root and the folder is not root's."""
    if os.geteuid() or not os.stat(folder or ".").st_uid:
        return None
    return os.open(folder or ".", os.O_RDONLY | os.O_DIRECTORY | os.O_CLOEXEC)


def _give(fd: int, parent: int) -> int:
    owner = os.fstat(parent)
    with suppress(OSError):  # this root is not the file system's, as on NFS or in a user namespace
        os.fchown(fd, owner.st_uid, owner.st_gid)
    return fd
