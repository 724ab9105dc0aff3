import csv
import json
import tempfile
from pathlib import Path

import pytest

import distopt as do

QUICK = ("--workers", 0, "--method", "sobol", "--quiet")


@pytest.fixture
def study(command, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert command("init", "my beam").returncode == 0
    return Path("my beam/study.toml")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_init_overwrites_nothing(command, study):
    study.write_text("mine")
    assert command("init", study.parent).returncode == 2
    assert study.read_text() == "mine"
    assert "Did you mean 'reactor'" in command("init", "other", "--example", "reacter").stderr


def test_check_shows_one_run_and_starts_no_study(command, study):
    settings = ("wall=3", "alloy=7075", "height=70", "width=50")
    done = command("check", study, *(f"--set={setting}" for setting in settings))
    assert done.returncode == 0
    for shown in (
        "simulations/00000",
        "WALL       3.000",
        "area 684.0",
        "mass = 1.922",
        "feasible",
    ):
        assert shown in done.stdout
    seen = json.loads(command("check", study, "--set", "wall=0.5", "--json").stdout)
    assert (seen["status"], seen["reason"]) == ("infeasible", "WALL BUCKLES")
    assert (Path(seen["directory"]) / "deck.inp").read_text().strip() == seen["decks"]["deck.inp"]
    edit(study.parent / "deck.inp", "{{ alloy }}", "2024")
    assert "only in the parameters file:\n  alloy" in command("check", study).stdout
    assert not (study.parent / "runs").exists()


@pytest.mark.parametrize(
    ("file", "old", "new", "code", "message"),
    [
        ("deck.inp", "{{ alloy", "{{ aloy", 2, "deck.inp, line 7: the placeholder 'aloy'"),
        ("study.toml", '"python3"', '"pyhton3"', 1, "'pyhton3' was not found"),
        ("study.toml", "# initial", "initial", 2, "Cannot read"),
        ("solve.py", '"mass"', '"weight"', 1, "The outputs lack 'mass'"),
    ],
)
def test_check_names_what_is_wrong(command, study, file, old, new, code, message):
    edit(study.parent / file, old, new)
    done = command("check", study)
    assert done.returncode == code and message in done.stderr


def test_check_tries_values_of_full_length_and_shows_them_as_the_solver_read_them(command, study):
    edit(study.parent / "deck.inp", "{{ height | field(12) }}", "{{ height }}")
    edit(study.parent / "deck.inp", "{{ width | field(12) }}", "{{ width:.1f }}")
    seen = json.loads(command("check", study, "--set", "width=50.04", "--json").stdout)
    deck = dict(line.split() for line in seen["decks"]["deck.inp"].splitlines()[1:])
    assert len(deck["HEIGHT"]) >= 15 and float(deck["HEIGHT"]) == seen["design"]["height"]
    assert float(deck["WIDTH"]) == seen["design"]["width"] == 50


def test_check_shows_every_match_of_a_pattern(command, study):
    cases = 'print("case 1: peak = 73.7")\nprint("case 2: peak = 16.9")\nresults = {'
    edit(study.parent / "solve.py", "results = {", cases)
    edit(study, "# cpus = 4", 'results = "results.json"\npatterns = { stress = "peak =" }\n#')
    shown = command("check", study).stdout.partition("Lines that mention stress:")[2]
    assert shown.index("peak = 73.7") < shown.index("peak = 16.9") < shown.index("Outputs read")


@pytest.mark.parametrize("setting", ["wall=9", "wall=thick", "wal=1", "alloy=steel", "wall"])
def test_check_refuses_a_design_outside_the_problem(command, study, setting):
    assert command("check", study, "--set", setting).returncode == 2


def test_a_broken_solver_costs_nothing_once_it_is_repaired(command, study):
    edit(study.parent / "solve.py", "import json", "import jsno")
    broken = command("run", study, "--budget", 3, *QUICK)
    assert broken.returncode == 1 and "No module named 'jsno'" in broken.stderr
    edit(study.parent / "solve.py", "import jsno", "import json")
    assert command("run", study, "--budget", 3, *QUICK).returncode == 0
    result = do.load(study.parent / "runs/study")
    assert (len(result.trials), result.counts["failed"]) == (3, 0)


def test_an_export_starts_another_study_once_and_for_free(command, study):
    assert command("run", study, "--budget", 6, "--out", "first", *QUICK).returncode == 0
    earlier = study.parent / "earlier.csv"
    assert command("export", "first", earlier).returncode == 0
    assert command("export", "first", earlier, "--front").returncode == 2
    edit(study, "# initial", "initial")
    for budget in (1, 2):
        assert command("run", study, "--budget", budget, "--out", "second", *QUICK).returncode == 0
    first, second = do.load("first").trials, do.load("second").trials
    assert second["trial_source"].to_pylist() == ["imported"] * 6 + ["run"] * 2
    kept = [name for name in first.column_names if not name.startswith("trial_")]
    assert second.select(kept)[:6] == first.select(kept)
    assert len(list(Path("second/simulations").iterdir())) == 2


def test_status_and_exports_lead_from_a_failure_to_its_log(command, study):
    edit(study.parent / "solve.py", "import json", "import json, os")
    with (study.parent / "solve.py").open("a") as solver:
        solver.write('\nassert os.environ["DISTOPT_TRIAL_ID"] != "2", "singular matrix"\n')
    edit(study, "[run]", "[run]\nretries = 1")
    assert command("run", study, "--budget", 4, "--out", "out", *QUICK).returncode == 0
    groups = json.loads(command("status", "out", "--json").stdout)["failures"]
    (failed,) = (group for group in groups if group["status"] == "failed")
    assert (failed["example"], failed["directory"]) == (2, "out/simulations/00002.1")
    assert any("singular matrix" in Path(log).read_text() for log in failed["logs"])
    assert failed["logs"][0] in command("status", "out").stdout

    assert command("export", "out", "all.csv").returncode == 0
    with Path("all.csv").open() as table:
        exported = [row["trial_directory"] for row in csv.DictReader(table)]
    assert exported == [f"simulations/0000{name}" for name in ("0", "1", "2.1", "3")]
