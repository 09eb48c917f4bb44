"""The direction of imports, and what start-up may load."""

import ast
import re
import subprocess
import sys
import tomllib
from collections import Counter
from graphlib import TopologicalSorter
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
    "gettext",
}


# Lowest first. A module may import its own layer and those before it.
LAYERS = """
    core.errors core.base core.system core.clock core.model core.text core.policy core.config core.store core.launcher
    core.processes core.engine core.judge core.sources core.diagnosis core.sampling core.sandbox core.wiring core.notify
    core.adoption core.agents
    core.queries core.views core.watcher core.embedding core.api themes tui cli
""".split()  # noqa: SIM905
MODULES = {
    ".".join(("headway", *path.relative_to(ROOT).with_suffix("").parts)).removesuffix(".__init__"): path
    for name in PACKAGES
    for path in (ROOT / name).rglob("*.py")
}


def nodes(module):
    return ast.walk(ast.parse(MODULES[module].read_text()))


def imports(module):
    """All that it imports, in functions and for types too: a module of Headway's, or the name as it is written."""
    package = module if MODULES[module].name == "__init__.py" else module.rpartition(".")[0]
    for node in nodes(module):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            yield from (full if (full := f"{source}.{alias.name}") in MODULES else source for alias in node.names)


def below(*layers):
    return [module for module in MODULES if module.startswith(tuple(f"headway.{layer}." for layer in layers))]


@pytest.fixture(scope="module")
def graph():
    return {module: set(imports(module)) for module in MODULES}


def test_imports_follow_the_order_of_layers(graph):
    def rank(module):
        layers = (index for index, layer in enumerate(LAYERS) if f"{module}.".startswith(f"headway.{layer}."))
        return -1 if module == "headway.core" else next(layers)

    edges = [(module, other) for module, others in graph.items() for other in others if other in MODULES]
    assert edges and [edge for edge in edges if rank(edge[0]) < rank(edge[1])] == []


def test_no_modules_import_each_other_in_a_circle(graph):
    TopologicalSorter(graph).prepare()


def test_the_policy_has_no_io_and_no_clock(graph):
    own = ("policy", "model", "errors", "base.record", "text.", "clock")
    allowed = (
        "__future__",
        "collections.abc",
        "typing",
        "signal",
        "math",
        "operator",
        *(f"headway.core.{name}" for name in own),
    )
    policy = below("core.policy")
    assert [(module, other) for module in policy for other in graph[module] if not other.startswith(allowed)] == []
    of_clock = [node for module in policy for node in nodes(module) if getattr(node, "module", None) == "clock"]
    assert {alias.name for node in of_clock for alias in node.names} == {"Moment"}


def test_interfaces_never_touch_the_store(graph):
    """The relay writes its job's spool, and the API its report file, which are files beside the store."""

    def touches(node):
        is_a_path = isinstance(node, ast.Attribute) and ast.unparse(node.value).endswith("home")
        return isinstance(node, ast.Attribute) and node.attr in ("store", "ledger") and not is_a_path

    for module in [*below("cli", "tui", "core.embedding"), "headway.core.api"]:
        of_store = {other for other in graph[module] if other.startswith(("headway.core.store", "sqlite3", "_sqlite3"))}
        assert not any(map(touches, nodes(module))), module
        assert of_store <= {"headway.core.store.spool"} or module.startswith("headway.core."), module


def test_only_the_engine_writes_jobs_evidence_incidents_and_the_audit_log():
    writing = re.compile(
        r"\.(jobs|incidents|looks)\.(save|delete)|\.evidence\.add|\.audit\.append|\.ledger\.|\._apply\(job"
    )
    others = MODULES.keys() - below("core.engine")
    assert [module for module in others if writing.search(MODULES[module].read_text())] == []


def test_no_two_public_classes_share_a_name():
    classes = (node.name for module in MODULES for node in nodes(module) if isinstance(node, ast.ClassDef))
    assert [name for name, count in Counter(classes).items() if count > 1 and not name.startswith("_")] == []


@pytest.mark.parametrize("words", ["heartbeat job --note=1", "arm", "report job --count=1", "--check", "run -- true"])
def test_start_up_stays_light(headway, words):
    def loaded(*argv):
        report = subprocess.run([sys.executable, "-X", "importtime", *argv], capture_output=True, text=True, check=True)
        return {line.rpartition("|")[2].strip() for line in report.stderr.splitlines()}

    headway.ok("arm", "--tag=job")
    ours = loaded(HEADWAY, *words.split()) - loaded("-c", "pass")
    assert "_sqlite3" in ours and ours & HEAVY == set() and "headway.core.judge.lines" not in ours


def test_every_package_is_shipped():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = [path.parent.relative_to(ROOT).parts for name in PACKAGES for path in (ROOT / name).rglob("__init__.py")]
    assert sorted(listed) == sorted(".".join(("headway", *parts)) for parts in [(), *found])
