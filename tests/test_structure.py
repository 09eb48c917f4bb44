"""The direction of imports, and what start-up may load."""

import ast
import subprocess
import sys
import tomllib
from importlib.util import resolve_name
from pathlib import Path

import pytest

from support import HEADWAY

ROOT = Path(__file__).parents[1]
PACKAGES = ("core", "cli", "tui", "themes")
HEAVY = {
    "textual",
    "rich",
    "psutil",
    "watchfiles",
    "humanize",
    "regex",
    "dataclasses",
    "pathlib",
    "subprocess",
    "hashlib",
}


def imports(folder):
    """(file, module) for every import below a folder."""
    for path in (ROOT / folder).rglob("*.py"):
        package = ".".join(("headway", *path.relative_to(ROOT).parts[:-1]))
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((path.name, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from ((path.name, f"{module}.{alias.name}") for alias in node.names)


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [
        ("core", ("headway.cli", "headway.tui", "headway.themes", "textual")),
        ("tui", ("headway.cli", "sqlite3")),
        ("cli", ("sqlite3", "textual")),
        (
            "core/store",
            ("headway.core.engine.engine", "headway.core.policy", "headway.core.sources", "headway.core.watcher"),
        ),
        (
            "core/system",
            ("headway.core.engine.engine", "headway.core.model", "headway.core.sources", "headway.core.store"),
        ),
    ],
)
def test_imports_point_one_way(folder, forbidden):
    found = list(imports(folder))
    assert found and [pair for pair in found if pair[1].startswith(forbidden)] == []


def test_the_policy_has_no_io_and_no_clock():
    pure = ("policy.", "model.", "errors.", "record.", "pace", "text.", "clock.Moment")
    allowed = ("__future__", "collections.abc", "typing", "signal", *(f"headway.core.{name}" for name in pure))
    assert [pair for pair in imports("core/policy") if not pair[1].startswith(allowed)] == []


@pytest.mark.parametrize("words", ["heartbeat job --note=1", "arm", "report job --count=1", "--check", "run -- true"])
def test_start_up_stays_light(headway, words):
    def loaded(*argv):
        report = subprocess.run([sys.executable, "-X", "importtime", *argv], capture_output=True, text=True, check=True)
        return {line.rpartition("|")[2].strip() for line in report.stderr.splitlines()}

    headway.ok("arm", "--tag=job")
    ours = loaded(HEADWAY, *words.split()) - loaded("-c", "pass")
    assert "sqlite3" in ours and ours & HEAVY == set() and "headway.core.novelty.judge" not in ours


def test_every_package_is_shipped():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = [path.parent.relative_to(ROOT).parts for name in PACKAGES for path in (ROOT / name).rglob("__init__.py")]
    assert sorted(listed) == sorted(".".join(("headway", *parts)) for parts in found)
