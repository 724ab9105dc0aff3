import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from support.studies import BRACKET, HOSTILE, bracket, hostile, run

import distopt as do


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return run(BRACKET, bracket, 40, tmp_path_factory.mktemp("study")).directory


def test_front_prints_the_table_that_python_gives(command, study):
    printed = json.loads(command("front", study, "--json").stdout)["front"]
    assert printed == do.load(study).front.to_pylist()


def test_pick_prints_what_python_picks(command, study):
    result = do.load(study)
    for arguments, expected in [
        ([], result.pick()),
        (["--where", "mass <= 3", "--where", "ribs > 2"], result.pick(where="mass<=3 and ribs>2")),
        (["--weights", "mass=0, stiffness=1"], result.front.to_pylist()[-1]),
        (["--weights", "mass=1", "--weights", "stiffness=0"], result.front.to_pylist()[0]),
        (["--best", "mass"], result.front.to_pylist()[0]),
    ]:
        assert json.loads(command("pick", study, *arguments, "--json").stdout) == [expected]
    lines = command("pick", study, "--count", 3).stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["id", *map(str, result.shortlist(3)["id"])]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["pick", "--weights", "2,1"], "mass=2,stiffness=0.5"),
        (["pick", "--where", "mass < 0"], "No feasible design meets"),
        (["pick", "--count", "0"], "at least 1"),
        (["report", "--out", "study.sqlite"], "ends in .html"),
        (["report", "--out", "no/such.html"], "does not exist"),
        (["report", "missing"], "no study in missing"),
    ],
)
def test_a_mistake_exits_2_with_one_message(command, study, arguments, message):
    done = command(arguments[0], study, *arguments[1:])
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_status_of_a_finished_study(command, study):
    result = do.load(study)
    assert "finished, 40 of 40 trials done" in command("status", study, "--watch").stdout
    status = json.loads(command("status", study, "--json").stdout)
    assert (status["state"], status["running"], status["counts"]) == ("finished", [], result.counts)
    assert sum(group["count"] for group in status["failures"]) == 40 - result.counts["feasible"]
    assert status["accounting"]["simulation_seconds"] == pytest.approx(40 * 60, rel=0.01)


def test_a_running_study_is_watched_and_reported_without_being_disturbed(command, monkeypatch):
    waiting, go_on, calls = threading.Event(), threading.Event(), []

    def simulate(x):
        calls.append(x)
        if len(calls) == 7:
            waiting.set()
            assert go_on.wait(60)
        return bracket(x)

    options = {"budget": 9, "workers": 0, "directory": "live", "version": "1", "progress": False}
    driver = threading.Thread(target=do.optimize, args=(BRACKET, simulate), kwargs=options)
    driver.start()
    try:
        assert waiting.wait(60)
        status = json.loads(command("status", "live", "--json").stdout)
        assert (status["state"], status["done"]) == ("running", 6)
        assert [trial["id"] for trial in status["running"]] == [6]
        assert command("report", "live").stdout.strip() == "live/report.html"
        assert "6 of 9" in Path("live/report.html").read_text()
        monkeypatch.setattr("time.sleep", lambda seconds: (go_on.set(), driver.join()))
        watched = command("status", "live", "--watch").stdout
    finally:
        go_on.set()
        driver.join()
    assert watched.index("running, 6 of 9") < watched.index("finished, 9 of 9")
    assert len(calls) == 9


def test_an_interrupted_study_says_how_to_go_on(command):
    def interrupt(trial):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(BRACKET, bracket, 30, "cut", callback=interrupt)
    said = command("status", "cut").stdout
    assert "cut: interrupted" in said
    assert "resumes it" in said


def test_a_run_writes_its_report_and_survives_if_it_cannot(command):
    arguments = "run", "bnh", "--workers", 0, "--method", "sobol", "--out", "bnh", "--budget"
    assert "report.html" in command(*arguments, 4).stderr
    Path("bnh/report.html").unlink()
    Path("bnh/report.html").mkdir()
    done = command(*arguments, 6)
    assert done.returncode == 0
    assert "No report was written" in done.stderr
    assert done.stdout.startswith("id")


def test_users_text_cannot_drive_the_terminal(command):
    run(*hostile(), 40, "odd")
    for name in ("status", "front", "pick"):
        done = command(name, "odd")
        assert HOSTILE[0] in done.stdout
        assert "\x1b" not in done.stdout + done.stderr
    assert (
        "\\x1b[31m" in command("pick", "odd", "--where", f"`{HOSTILE[3]}` == {HOSTILE[6]!r}").stdout
    )
    weights = f"{HOSTILE[2]}=1,{HOSTILE[4]}=0,{HOSTILE[5]}=0"
    picked = json.loads(command("pick", "odd", "--weights", weights, "--json").stdout)
    assert picked == do.load("odd").front.to_pylist()[:1]


def test_reading_a_study_loads_nothing_heavy(study):
    code = f"""if True:
        import sys
        from distopt.cli import app
        for arguments in (["--help"], *([c, {str(study)!r}] for c in ("status", "front"))):
            app(arguments, standalone_mode=False)
        sys.exit(sorted({{"ray", "sklearn", "plotly", "scipy", "pyarrow"}} & set(sys.modules)) or 0)
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_tables_have_the_digits_to_tell_designs_apart(command):
    problem = do.Problem({"gap": do.Real(1550, 1550.0004)}, {"f": "min", "g": "max"})
    result = run(problem, lambda x: dict.fromkeys("fg", x["gap"]), 16, "narrow")
    gaps = [float(line.split()[1]) for line in command("front", "narrow").stdout.splitlines()[1:]]
    assert len(set(gaps)) == 16
    picked = command("pick", "narrow").stdout.splitlines()[1].split()[1]
    assert float(picked) == pytest.approx(result.pick()["gap"], abs=1e-5, rel=0)
