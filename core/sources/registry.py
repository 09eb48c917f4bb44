"""Which sources a job has. A new source is added here."""

from __future__ import annotations

import os
from typing import NamedTuple

from ..config.home import Home
from ..model import Job
from ..processes.tree import Tree
from ..store.spool import REPORTS
from ..system.interface import System
from .base import Source
from .files.ignored import Ignored
from .files.items import Items
from .files.open_files import OpenFiles
from .files.paths import Paths
from .process.cpu import Cpu
from .process.gpu import Gpu
from .process.network import Network
from .process.other_io import OtherIo
from .process.tree_source import TreeSource
from .reports import Reports
from .text.text_sources import text_sources


def ignored_paths(job: Job, home: Home) -> Ignored:
    """Headway's own files, and those that are judged as text."""
    own = os.path.join(os.path.realpath(home.path), "")
    return Ignored(
        tuple(own + name for name in ("headway.db", "spool/", "watcher")),
        (*job.logs, *job.outputs, *(job.sandbox["texts"] if job.sandbox else ())),
    )


def named_sources(job: Job, home: Home, system: System, tree: Tree | None) -> list[Source]:
    """Those that need no process. `tree`, if there is one, must be sampled before them."""
    if job.sandbox:
        return text_sources(job, home, tree)
    ignored = ignored_paths(job, home)
    # An item that grows is progress too, except under a hard limit.
    roots = [*job.watch, *(job.expect if job.job_class != "image" and len(job.expect) <= 100 else ())]
    items = Items(system) if job.expect else None
    return [
        *text_sources(job, home, tree),
        *(Paths(root, ignored, job.armed_at) for root in dict.fromkeys(roots)),
        *([items] if items else []),
        # Last, as it may end the job.
        *([Reports(home.spool(job.spool_name, REPORTS), items)] if job.api else []),
    ]


class ProcessSources(NamedTuple):
    """The first refreshes the tree for the others."""

    refresher: TreeSource
    open_files: OpenFiles
    network: Network
    other_io: OtherIo
    cpu: Cpu
    gpu: Gpu


def process_sources(tree: Tree, ignored: Ignored, waiter: Network | None = None) -> ProcessSources:
    """For a process that a job waits for, the connections to that `waiter` are left out."""
    network = Network(tree, waiter.holds) if waiter else Network(tree)
    return ProcessSources(
        TreeSource(tree), OpenFiles(tree, ignored), network, OtherIo(tree, ignored), Cpu(tree), Gpu(tree)
    )
