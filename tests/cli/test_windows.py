import subprocess

import pytest

from support import python


@pytest.mark.parametrize("word,code", [("list", 1), ("--check", 3)])
def test_windows_gets_one_line_before_any_import_fails(word, code):
    windows = "import os, sys; sys.platform = 'win32'; sys.modules['fcntl'] = None; del os.O_CLOEXEC"
    done = subprocess.run([*python(f"{windows}; import headway.cli.main"), word], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (code, "headway: Windows is not supported; run Headway inside WSL\n")
