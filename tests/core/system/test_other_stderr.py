import os

import pytest

from headway.core.system import other_stderr, yama
from headway.core.system.identity import LINUX


@pytest.mark.skipif(not LINUX, reason="only Linux has Yama")
def test_no_descriptor_is_asked_for_where_yama_would_log_its_refusal(spawn, tmp_path, monkeypatch):
    with open(tmp_path / "log", "w") as log:
        program, file = spawn(["sleep", "99"], stderr=log), os.fstat(log.fileno())
    monkeypatch.setattr(yama, "keeps_out", lambda: True)
    monkeypatch.setattr(other_stderr, "open_pidfd", lambda _: pytest.fail("it asked"))
    other_stderr.write_line(program.pid, (file.st_dev, file.st_ino), "a notice")
    assert (tmp_path / "log").read_text() == "a notice\n"
