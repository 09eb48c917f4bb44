"""The chains of suspended coroutines in a CPython process, found by scanning its heap for pointers to their type.

py-spy sees only threads, and asyncio's waiting tasks are on none. Of each coroutine this reads its code, its place in
it and what it awaits; no variable is looked up. The process runs on meanwhile, so whatever does not fit is passed over.
"""

from __future__ import annotations

import os
import re
import struct
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from .procfs import read_all
from .values import Frame

MOST_COROUTINES, MOST_DEPTH = 20_000, 64
_PAGE, _PAGES_AT_ONCE = os.sysconf("SC_PAGE_SIZE"), 512
_MAPPING = re.compile(rb"^([\da-f]+)-([\da-f]+) rw-p \S+ \S+ \d+ *(.*)$", re.MULTILINE)
_INTERPRETER = re.compile(rb"/(?:lib)?python3\.(\d+)(?:\.so[\d.]*)?(?: \(deleted\))?$", re.MULTILINE)
_UNREADABLE = (OSError, OverflowError, ValueError, LookupError, struct.error)
_LONGEST_NUMBER = 6  # bytes in a line table, of six bits each
_AWAITING = -1  # a coroutine's frame state

Chain = tuple[Frame, ...]  # innermost first


class _Layout(NamedTuple):
    """Offsets, from CPython's `genobject.h`, `pycore_frame.h`, `code.h` and `unicodeobject.h`."""

    state: int = 67
    frame: int = 72
    code: int = 0  # in the frame
    first_line: int = 68
    ascii_text: int = 40
    has_stack_pointer: bool = False  # and not an index


_LAYOUTS = {11: _Layout(75, 80, 32, 72, 48), 12: _Layout(), 13: _Layout(), 14: _Layout(has_stack_pointer=True)}
_TYPE, _TYPE_NAME, _TYPE_SIZE = 8, 24, 32
_INSTRUCTION, _STACK_TOP, _SLOTS = 56, 64, 72  # in a frame
_FILE, _QUALIFIED_NAME, _LINE_TABLE = 112, 128, 136  # in a code object


def minor_version(pid: int) -> int | None:
    """Of a CPython 3 with the usual object header, so not a free-threaded one."""
    found = _INTERPRETER.search(read_all(f"/proc/{pid}/maps"))
    return int(found[1]) if found else None


def awaiting(pid: int, memory: int, until: float) -> dict[int, Chain]:
    """Each waiting task's frames, by the address of its outermost coroutine.

    `memory` is the process's open /proc/PID/mem. The scan ends at `until` on the monotonic clock.
    """
    with suppress(*_UNREADABLE):
        if struct.calcsize("P") == 8 and (layout := _LAYOUTS.get(minor_version(pid) or 0)):
            return _Heap(pid, memory, layout, until).chains()
    return {}


def line_at(table: bytes, first_line: int, unit: int) -> int:
    """The line of the instruction at `unit`; see CPython's `InternalDocs/code_objects.md`."""
    line = first_line
    for entry in re.findall(rb"[\x80-\xff][\x00-\x7f]*", table):
        form = entry[0] >> 3 & 15
        if form in (13, 14):
            digits = re.findall(rb"[\x40-\x7f]*[\x00-\x3f]", entry[1 : 1 + _LONGEST_NUMBER])[0]
            value = sum((digit & 63) << 6 * place for place, digit in enumerate(digits))
            line += -(value >> 1) if value & 1 else value >> 1
        elif 10 <= form <= 12:
            line += form - 10
        if (unit := unit - (entry[0] & 7) - 1) < 0:
            break
    return line


class _Heap:
    def __init__(self, pid: int, memory: int, layout: _Layout, until: float) -> None:
        self._pid, self._memory, self._layout, self._until = pid, memory, layout, until
        maps = _MAPPING.findall(read_all(f"/proc/{pid}/maps"))
        self._maps = [(int(start, 16), int(end, 16), name) for start, end, name in maps]
        self._places: dict[tuple[int, int], Frame] = {}
        self._types = self._built_in_types()

    def chains(self) -> dict[int, Chain]:
        found: dict[int, tuple[Frame, int]] = {}
        for address in islice(self._instances(self._types[b"coroutine"]), MOST_COROUTINES):
            with suppress(*_UNREADABLE):
                while address not in found:
                    found[address] = self._coroutine(address)
                    address = found[address][1]
        chains = {}
        for outermost in sorted(found.keys() - {awaited for _, awaited in found.values()}):
            frames, address = {}, outermost
            while address in found and address not in frames:
                frames[address], address = found[address]
            chains[outermost] = tuple(reversed(frames.values()))[:MOST_DEPTH]
        if len(found) < MOST_COROUTINES and time.monotonic() < self._until:
            return chains
        # The scan may have met the inner part of a task, and not reached the rest.
        parts = {chain[:length] for chain in set(chains.values()) for length in range(1, len(chain))}
        return {address: chain for address, chain in chains.items() if chain not in parts}

    def _built_in_types(self) -> dict[bytes, int]:
        """They lie in the interpreter's data, and are of the one type that is its own."""
        types = {}
        for start, end, file in self._maps:
            if _INTERPRETER.search(file):
                words = memoryview(self._read(start, end - start)).cast("Q")
                metatypes = {word for at, word in enumerate(words) if word == start + 8 * at - _TYPE}
                for address in (start + 8 * at - _TYPE for at, word in enumerate(words) if word in metatypes):
                    with suppress(*_UNREADABLE):
                        types[self._read(self._word(address + _TYPE_NAME), 32).partition(b"\0")[0]] = address
        return types

    def _is(self, address: int, *names: bytes) -> bool:
        return self._word(address + _TYPE) in map(self._types.get, names)

    def _instances(self, kind: int) -> Iterator[int]:
        needle = re.compile(re.escape(struct.pack("Q", kind)))
        for start, size in self._resident():
            with suppress(OSError):
                yield from (start + one.start() - _TYPE for one in needle.finditer(self._read(start, size)))

    def _resident(self) -> Iterator[tuple[int, int]]:
        """Runs of heap pages that are in memory: reading any other would make the kernel bring it in.

        Small mappings come first. Python's arenas are among them, while a huge one is most likely an array.
        """
        heaps = [(start, end) for start, end, name in self._maps if not name or name.startswith((b"[heap", b"[anon"))]
        pagemap = os.open(f"/proc/{self._pid}/pagemap", os.O_RDONLY)
        try:
            for start, end in sorted(heaps, key=lambda heap: heap[1] - heap[0]):
                for page in range(start // _PAGE, end // _PAGE, _PAGES_AT_ONCE):
                    if time.monotonic() > self._until:
                        return
                    entries = os.pread(pagemap, 8 * min(_PAGES_AT_ONCE, end // _PAGE - page), 8 * page)
                    for run in re.finditer(rb"[\x80-\xff]+", entries[7::8]):
                        yield (page + run.start()) * _PAGE, len(run[0]) * _PAGE
        finally:
            os.close(pagemap)

    def _coroutine(self, address: int) -> tuple[Frame, int]:
        """Its place, and the address of what it awaits, which is on top of its value stack."""
        layout, frame = self._layout, address + self._layout.frame
        if not self._is(address, b"coroutine", b"async_generator"):
            raise ValueError("a future, or the like")
        if not self._number("I", address) or self._number("b", address + layout.state) != _AWAITING:
            raise ValueError("freed, or not waiting")
        if layout.has_stack_pointer:
            top = self._word(frame + _STACK_TOP)
        else:
            top = frame + _SLOTS + 8 * self._number("i", frame + _STACK_TOP)
        at = (self._word(frame + layout.code), self._word(frame + _INSTRUCTION))
        if at not in self._places:
            self._places[at] = self._place(*at)
        awaited = self._word(top - 8) & ~1  # from 3.14 on, the lowest bit is a flag
        return self._places[at], self._word(awaited + 16) if self._is(awaited, b"async_generator_asend") else awaited

    def _place(self, code: int, instruction: int) -> Frame:
        code &= ~1
        kind, table = self._word(code + _TYPE), self._word(code + _LINE_TABLE)
        unit = (instruction - code - self._word(kind + _TYPE_SIZE)) // 2
        if not self._is(code, b"code") or not 0 <= unit < self._word(code + 16):
            raise ValueError("not a place in code")
        lines = self._read(table + 32, min(self._word(table + 16), 1 << 20))
        line = line_at(lines, self._number("i", code + self._layout.first_line), unit)
        return self._text(self._word(code + _QUALIFIED_NAME)), self._text(self._word(code + _FILE)), line

    def _text(self, address: int) -> str:
        length, flags = min(self._word(address + 16), 4096), self._number("I", address + 32)
        width, start = flags >> 2 & 7, self._layout.ascii_text
        if not self._is(address, b"str") or not flags & 32:
            return "?"  # its characters do not follow its header, and what does is not to be shown
        if not flags & 64:  # not ASCII: the header is longer
            start += start - 24
        data = self._read(address + start, length * width)
        return data.decode({1: "latin-1", 2: "utf-16-le"}.get(width, "utf-32-le"), "replace")

    def _word(self, address: int) -> int:
        return self._number("Q", address)

    def _number(self, form: str, address: int) -> int:
        return struct.unpack(form, self._read(address, struct.calcsize(form)))[0]

    def _read(self, address: int, size: int) -> bytes:
        return os.pread(self._memory, size, address)
