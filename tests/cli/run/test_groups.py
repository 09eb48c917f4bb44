"""The relay asks the witness and the stand-in in turn, and a signal may come between any two questions."""

import os
import signal
from types import SimpleNamespace

import pytest

from headway.cli.run import groups
from headway.cli.run.foreground import Foreground
from headway.cli.run.link import new_link


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGRTMIN])
@pytest.mark.parametrize("question", range(6))
def test_a_signal_for_the_group_is_never_taken_for_one_for_the_pid(monkeypatch, number, question):
    (witness, witness_end), (stand_in, stand_in_end) = new_link(), new_link()
    asked, sent = [], []

    def ask(*_):
        if len(asked) == question:
            for end in (witness_end, stand_in_end):
                os.write(end.reports, bytes([number]))
        asked.append(True)
        return "True"

    witness.ask = stand_in.ask = ask
    monkeypatch.setattr(groups, "_send", lambda _, number: sent.append(number))
    monkeypatch.setattr(groups.Groups, "_reap", lambda _: None)
    outer = groups.Side(0, SimpleNamespace(link=witness), stand_in)
    relay = groups.Groups(0, stand_in, outer, None, Foreground())
    for to_pid in (signal.SIGUSR1, signal.SIGUSR2):
        os.write(stand_in_end.reports, bytes([to_pid]))
        for _ in range(3):
            relay.step(0)
    for end in (witness, witness_end, stand_in, stand_in_end):
        end.close()
    assert len(asked) > question and sent == [signal.SIGUSR1, signal.SIGUSR2]
