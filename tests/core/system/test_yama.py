import pytest

from headway.core.system import yama


@pytest.mark.parametrize(("scope", "run_helps", "root_helps"), [(1, True, True), (2, False, True), (3, False, False)])
def test_it_advises_only_what_helps_at_that_scope(monkeypatch, scope, run_helps, root_helps):
    monkeypatch.setattr(yama, "scope", lambda: scope)
    assert ("headway run" in yama.why_hidden(), "ask as root" in yama.why_hidden()) == (run_helps, root_helps)
