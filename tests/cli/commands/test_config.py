import os
import tomllib
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    "command,shown",
    [
        ("curl -d x https://example.test/zq7", "curl ***"),
        ("TOKEN=zq7 ./tell", "***"),
        (["/opt/tell", "zq7"], ["/opt/tell", "***"]),
        ("~/bin/tell", "~/bin/tell"),
        ("", ""),
    ],
)
def test_only_a_notifiers_scheme_or_program_is_shown(headway, home, command, shown):
    os.makedirs(home.path)
    Path(home.config).write_text(f"[notify]\nurls = ['ntfy://zq7', 'zq7']\ncommand = {command!r}\n")
    for tables in (headway.json("config"), tomllib.loads(headway.ok("config"))):
        assert (tables["notify"]["urls"], tables["notify"]["command"]) == (["ntfy://***", "***"], shown)
