import json
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import humanize
import psutil
import pytest

import headway.cli
import headway.core
from headway.core.wiring import open_engine

CLI, CORE = (Path(package.__file__).parent for package in (headway.cli, headway.core))


@pytest.fixture
def store(home):
    """The store, for a test whose jobs are on the real clock."""
    engine = open_engine(home, "test", starts_watcher=False)
    yield engine.store
    engine.close()


@pytest.fixture
def inbox(tmp_path):
    """`inbox(folder)` has notices go to a file, and returns a function that gives their tags."""

    def set_up(folder):
        path = tmp_path / f"inbox-{len(list(tmp_path.glob('inbox-*')))}"
        path.touch()
        Path(folder).mkdir(parents=True, exist_ok=True)
        Path(folder, "config.toml").write_text(f'[notify]\ndesktop = false\ncommand = "cat >> {path}"\n')
        return lambda: [json.loads(line)["tag"] for line in path.read_text().split("\n")[:-1]]

    return set_up


@pytest.fixture
def unshared():
    """`unshared(flags, script)` is the command line that runs a shell script in new namespaces."""
    base = ["unshare"] if os.geteuid() == 0 else ["unshare", "--user", "--map-root-user"]
    if not shutil.which("unshare") or subprocess.run([*base, "-mnu", "true"], capture_output=True).returncode:
        pytest.skip("this machine allows no namespaces")
    return lambda flags, script: [*base, flags, "sh", "-c", script]


class Install:
    """A virtual environment with a copy of Headway, which a test may break."""

    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.python = str(folder / "bin" / "python")
        self.site = folder / "lib" / f"python{sys.version_info.major}.{sys.version_info.minor}" / "site-packages"
        self.add_headway(self.site)
        self.add_libraries(self.site)

    @staticmethod
    def add_headway(folder):
        for package in (CLI, CORE):
            shutil.copytree(package, folder / "headway" / package.name)

    @staticmethod
    def add_libraries(folder):
        for module in (psutil, humanize):
            source = Path(module.__file__).parent
            for part in source.parent.glob(f"{source.name}*"):
                (folder / part.name).symlink_to(part)

    def __call__(self, *words):
        argv = [self.python, "-P", "-m", "headway.cli", *words]
        return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60)


@pytest.fixture
def install(tmp_path):
    return Install(tmp_path / "venv")
