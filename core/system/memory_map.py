"""Mapping a small file into memory without keeping a descriptor of it."""

from __future__ import annotations

import fcntl
import mmap
import os
import struct
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from ..base.private_files import open_private

_MAP_FIXED = 0x10  # on Linux, macOS and the BSDs
_GET_FLAGS, _SET_FLAGS, _NO_COPY_ON_WRITE = 0x80086601, 0x40086602, 0x00800000  # linux/fs.h


def create(path: str, content: bytes, opener: Callable[[str, int], int]) -> memoryview:
    """A write to a mapped page that has no room on disk is a SIGBUS, so the room is taken here, or OSError raised."""
    fd = opener(path, os.O_RDWR | os.O_EXCL)
    try:
        _overwrite_in_place(fd)
        while rest := content[os.lseek(fd, 0, os.SEEK_CUR) :]:
            os.write(fd, rest)
        return _map(fd, len(content))
    except OSError:
        os.unlink(path)
        raise
    finally:
        os.close(fd)


def reopen(path: str, size: int) -> memoryview:
    fd = open_private(path, os.O_RDWR)
    try:
        if os.fstat(fd).st_size != size:
            raise OSError(f"{path} is damaged")
        return _map(fd, size)
    finally:
        os.close(fd)


def anonymous(content: bytes) -> memoryview:
    """Memory that only forked children share."""
    memory = memoryview(mmap.mmap(-1, len(content)))
    memory[:] = content
    return memory


def _overwrite_in_place(fd: int) -> None:
    """Btrfs otherwise needs new room for each change."""
    if sys.platform == "linux":
        with suppress(OSError):
            (flags,) = struct.unpack_from("I", fcntl.ioctl(fd, _GET_FLAGS, bytes(8)))
            fcntl.ioctl(fd, _SET_FLAGS, struct.pack("II", flags | _NO_COPY_ON_WRITE, 0))


def _map(fd: int, size: int) -> memoryview:
    if sys.version_info >= (3, 13):
        return memoryview(mmap.mmap(fd, size, trackfd=False))
    try:
        import ctypes
    except ImportError:
        return memoryview(mmap.mmap(fd, size))  # this one keeps a copy of the descriptor
    # The file takes the place of anonymous pages, which their `mmap` object unmaps in the end. A finalizer written in
    # Python could swallow a signal handler's exception.
    pages = mmap.mmap(-1, size)
    address = ctypes.addressof(ctypes.c_char.from_buffer(pages))
    if _c_mmap()(address, size, mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED | _MAP_FIXED, fd, 0) != address:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
    return memoryview(pages)


@cache
def _c_mmap() -> Any:
    from ctypes import CDLL, c_int, c_long, c_size_t, c_void_p

    function = CDLL(None, use_errno=True).mmap
    function.restype, function.argtypes = c_void_p, (c_void_p, c_size_t, c_int, c_int, c_int, c_long)
    return function
