"""Release 0.1.0, installed from this clone's history, as the peer of some targets."""

import atexit
import functools
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

COMMIT = "f97251e"


@functools.cache
def programs():
    """The folder with its `headway` and `python`. Call it outside `scratch_home`, since pip needs the real one."""
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    archive = subprocess.check_output(["git", "archive", COMMIT], cwd=Path(__file__).parents[2])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    subprocess.run([folder / "venv/bin/pip", "install", "-q", folder], check=True, stderr=subprocess.DEVNULL)
    return folder / "venv/bin"
