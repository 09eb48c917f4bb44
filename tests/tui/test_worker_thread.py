import asyncio

import pytest

from headway.core.wiring import open_engine
from headway.tui.data.worker_thread import WorkerThread


def test_work_that_comes_after_the_close_is_cancelled(home):
    thread = WorkerThread(lambda: open_engine(home, "console", starts_watcher=False))
    assert asyncio.run(thread.run(lambda engine: engine.needs_watcher())) is False
    thread.close()
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(thread.run(lambda engine: engine.needs_watcher()))
