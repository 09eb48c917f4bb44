"""Rule 9: image batches."""

import pytest

from support import python, wait_until

NAMES = [f"{number}.png" for number in range(1, 9)]
EXPECT = [f"--expect={name}" for name in NAMES]
WORKER = """
    import os, sys, time
    for path in sys.argv[2:]:
        with open(path, "w") as image:
            image.write(f"half by {os.getpid()}")
            image.flush()
            if os.path.basename(path) == sys.argv[1]:
                while True:
                    print(time.time_ns() % 999, "steps", flush=True)
                    time.sleep(0.1)
            image.write(", whole")
"""


def missing(headway, tag):
    return [path.rpartition("/")[2] for path in headway.json("show", tag)["missing"]]


def test_only_the_missing_images_are_made_again(headway, tmp_path):
    def state():
        return [((tmp_path / name).stat().st_mtime_ns, (tmp_path / name).read_text()) for name in NAMES[:4]]

    flags = ["--tag=batch", "--class=image", "--timeout-seconds=1", "--quiet", *EXPECT]
    relay = headway.start("run", *flags, "--", *python(WORKER), "5.png", *NAMES, stdout=-3)
    wait_until(lambda: headway("wait", "batch").returncode == 2 and missing(headway, "batch") == NAMES[4:])
    assert [one["kind"] for one in headway.json("incidents")] == ["hard_limit"]
    finished = state()
    for words in (["heartbeat", "--note=soon"], ["reclassify", "--class=heavy", "--why=a", "--observed=b"], ["retry"]):
        refused = headway(words[0], "batch", *words[1:])
        assert refused.returncode == 1 and "rule 9" in refused.stderr
    headway.ok("stop", "batch", "--reason=failed")
    relay.wait(20)
    assert headway.json("show", "batch")["outcome"] == "failed" and missing(headway, "batch") == NAMES[4:]
    headway.ok("retry", "batch", "--", *python(WORKER), "none", "{missing}")
    again = headway.json("list", "--all")[0]
    assert (again["generation"], again["outcome"], again["class"]) == (2, "completed", "image") and again[
        "tag"
    ] != "batch"
    assert state() == finished and all((tmp_path / name).read_text().endswith("whole") for name in NAMES)
    assert all("nothing to retry" in headway("retry", tag).stderr for tag in ("batch", again["tag"]))


@pytest.mark.parametrize(
    ("script", "left"),
    [
        ("echo x >1.png; echo x >2.png", []),
        ("echo x >1.png", ["2.png"]),
        ("echo x >1.png; : >2.png", ["2.png"]),
        ("echo x >1.png; touch 2.png", ["2.png"]),
        ("echo x >1.png; sleep 0.3; kill -9 $$", ["1.png", "2.png"]),
        ("echo x >1.png; exit 1", ["1.png", "2.png"]),
        ("echo x >1.png; sleep 0.05; exec 3>2.png; echo half >&3; kill -9 $$", ["2.png"]),
        ("echo x >1.png; sleep 0.05; echo half >2.png; sleep 0.3; exit 1", ["2.png"]),
    ],
)
@pytest.mark.slow
def test_what_is_finished_when_the_worker_ends(headway, tmp_path, script, left):
    (tmp_path / "2.png").write_text("from an earlier day")
    headway("run", "--tag=batch", "--class=image", *EXPECT[:2], "--", "sh", "-c", script)
    assert missing(headway, "batch") == left
    assert headway.json("show", "batch")["outcome"] == ("failed" if left else "completed")


def test_a_late_item_takes_back_the_failure_and_retry_prints_a_tag(headway, tmp_path):
    headway.ok("arm", "--tag=batch", "--class=image", "--timeout-seconds=2", *EXPECT[:2])
    assert headway("wait", "batch").returncode == 2
    (tmp_path / "1.png").write_text("late")
    wait_until(lambda: headway.json("show", "batch")["state"] == "armed")
    assert headway("disarm", "batch", "--reason=failed").returncode == 1
    headway.ok("disarm", "batch", "--reason=cancelled: the service is down")
    assert missing(headway, headway.ok("retry", "batch")) == ["2.png"]


def test_a_batch_without_a_process_is_retried_once_its_limit_has_passed(headway):
    headway.ok("arm", "--tag=batch", "--class=image", "--timeout-seconds=1.5", EXPECT[0])
    assert "may live" in headway("retry", "batch").stderr
    assert headway("wait", "batch").returncode == 2
    assert "retry the missing items" in headway.ok("show", "batch")
    again = headway.ok("retry", "batch")
    assert headway.json("show", "batch")["outcome"] == "failed" and again in headway("retry", "batch").stderr
