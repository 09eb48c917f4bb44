from headway.core.model import ArmRequest


def test_a_class_with_its_reasoning(headway, engine, clock):
    for silence in (20, 250, 40):
        job = engine.arm(ArmRequest(command=["make", "--json"])).job
        clock.advance(silence)
        engine.exited(job.id, 0)
    assert headway.ok("suggest", "--", "make", "--json").splitlines() == [
        "--class heavy",
        "3 earlier runs were silent for up to 4 minutes and 10 seconds. "
        "A threshold of 10 minutes (heavy) is the tightest class that allows 1.5 times as long.",
    ]


def test_an_unknown_command_is_not_run_and_gets_the_default(headway, tmp_path):
    answer = headway.json("suggest", "--", "touch", "hit")
    assert (answer["class"], answer["runs"], answer["enough_history"]) == ("ordinary", 0, False)
    assert not (tmp_path / "hit").exists()


def test_a_command_is_needed(headway):
    done = headway("suggest", "--")
    assert done.returncode == 2 and "needs a command" in done.stderr
