"""Only core/system knows how the kernel spells things."""

import fcntl
import os
import re
from pathlib import Path

import pytest

from headway.core.system.identity import LINUX
from headway.core.system.linux import lock_holder

ROOT = Path(__file__).parents[3]
SPELLINGS = re.compile(r"""/proc\b|/dev/pts|eventpoll|anon_inode|["'](?:pipe|socket):""")
EXEMPT = "core/system/"


def test_no_kernel_path_or_descriptor_string_is_outside_the_system_package():
    paths = [path.relative_to(ROOT) for package in ("core", "cli", "tui") for path in (ROOT / package).rglob("*.py")]
    spelling = [str(path) for path in paths if SPELLINGS.search((ROOT / path).read_text())]
    assert "core/system/linux.py" in spelling
    assert [path for path in spelling if not path.startswith(EXEMPT)] == []


@pytest.mark.skipif(not LINUX, reason="needs the kernel's table of locks")
def test_the_holder_of_a_lock_is_found(tmp_path):
    path = str(tmp_path / "lock")
    assert lock_holder(path) is None
    with open(path, "w") as file:
        assert lock_holder(path) == 0
        fcntl.flock(file, fcntl.LOCK_EX)
        assert lock_holder(path) == os.getpid()
