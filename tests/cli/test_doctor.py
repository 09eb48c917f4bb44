import os


def test_each_lack_has_its_remedy(headway, home):
    os.makedirs(home.path, exist_ok=True)
    with open(home.config, "w") as config:
        config.write("[notify]\nreminder_seconds = 'soon'\n")
    report = headway.json("doctor")
    checks = {check["name"]: check for check in report["checks"]}
    assert report["can_watch"] and checks["watcher"]["status"] == "ok" and checks["settings"]["status"] == "limited"
    assert "shell-init" in checks.pop("shells")["remedy"]
    assert all(bool(check["remedy"]) == (check["status"] == "limited") for check in checks.values())


def test_it_fails_where_nothing_can_be_watched(headway):
    done = headway("--home", "/dev/null/home", "doctor")
    assert done.returncode == 1 and done.stdout.startswith("failed   home") and "HEADWAY_HOME" in done.stdout
