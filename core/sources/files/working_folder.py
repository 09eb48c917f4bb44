"""Files that a job opens only for a moment, looked for in its working folder.

Others may write there too, so a change counts only while the job makes writes that nothing else explains, only if no
other process has the file open, and only as weak. Its content is never quoted.
"""

from __future__ import annotations

import os

from ...model import Observation
from ...processes.tree import Tree
from ..base import Sampling
from .changes import FileChanges, best_of
from .ignored import Ignored
from .walk import find_changes

MOST_ENTRIES = 2000


class WorkingFolder:
    def __init__(self, source: str, tree: Tree, ignored: Ignored) -> None:
        self._tree, self._ignored = tree, ignored
        self._changes = FileChanges(source)

    def look(self, sampling: Sampling, since: float) -> list[Observation]:
        system = self._tree.system
        ignored = self._ignored.and_below(os.path.join(os.path.realpath(root), "") for root in sampling.job.watch)
        folders = {os.path.realpath(system.path_of(member.pid, None)) for member in self._tree.moved[:8]}
        found = []
        for folder in folders:
            if folder == "/" or folder + "/" in ignored:
                continue
            result = find_changes(folder, since, ignored, MOST_ENTRIES)
            for path, facts in result.changed:
                created = os.path.dirname(path) in result.changed_folders
                seen = self._changes.judge(path, path, facts, sampling.now.wall, created=created)
                if seen and self._may_be_ours(path):
                    found.append(_as_doubt(seen, path))
        return best_of(found)

    def _may_be_ours(self, path: str) -> bool:
        writer = self._tree.system.writer_of(path)
        return writer is None or writer in self._tree.members


def _as_doubt(seen: Observation, path: str) -> Observation:
    seen = seen.replace(text=f"{os.path.basename(path)} changed while the job wrote", amount=None)
    doubt = "it is in the working folder, where others may write too"
    return seen if seen.verdict == "noise" else seen.replace(verdict="weak", reason=doubt)
