"""Conditional variables on their way through a study."""

from pathlib import Path

import pytest

import distopt as do
from distopt.tables import read_designs, read_results, write_results

SHAPE = do.Choice(["plain", "tapered", "ribbed"])
VARIABLES = {
    "shape": SHAPE,
    "tip": do.Real(4, 20, when="shape == 'tapered'"),
    "ribs": do.Choice([1, 2, 4], default=1, when="shape == 'ribbed'"),
}
PROBLEM = do.Problem(VARIABLES, {"f": "min"})


def simulate(x):
    own = {"plain": 9, "tapered": x.get("tip"), "ribbed": 12 - x["ribs"]}
    return {"f": own[x["shape"]]}


def run(variables, directory, budget):
    problem = do.Problem(variables, {"f": "min"})
    return do.optimize(
        problem, simulate, budget=budget, workers=0, directory=directory, method="sobol"
    )


def test_rows_that_differ_only_in_inactive_cells_are_one_design(tmp_path):
    table = tmp_path / "old.csv"
    table.write_text("tip,shape,ribs,f\n5,plain,2,9\n,plain,,3\n,tapered,,7\n6,tapered,n/a,6\n")
    found = read_results(table, PROBLEM)
    assert [x for x, _ in found.results] == [{"shape": "tapered", "tip": 6, "ribs": 1}]
    notes = " ".join(found.notes)
    assert "different outputs" in notes and "blank variable" in notes and "taken to" not in notes


def test_a_table_needs_no_column_for_a_variable_that_it_never_uses(tmp_path):
    table = tmp_path / "old.csv"
    table.write_text("shape,f\nplain,9\ntapered,7\n")
    assert [x for x, _ in read_results(table, PROBLEM).results] == [{"shape": "plain", "ribs": 1}]
    with pytest.raises(do.InputError, match="no column for 'tip'"):
        read_designs(table, PROBLEM)
    table.write_text("tip,shape\n,plain\n5,tapered\n")
    assert [x["shape"] for x in read_designs(table, PROBLEM)[0]] == ["plain", "tapered"]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_an_export_comes_back_whole(tmp_path, suffix):
    result = run(VARIABLES, tmp_path / "study", 12)
    write_results(result.trials, path := tmp_path / f"all.{suffix}", PROBLEM)
    found = read_results(path, PROBLEM)
    assert [x for x, _ in found.results] == [record.trial.x for record in result.records]
    assert not found.notes


def test_picks_and_predictions_treat_an_inactive_variable_as_null(tmp_path):
    result = run(VARIABLES, tmp_path, 14)
    assert result.pick(where="ribs != 4")["ribs"] == 2
    assert result.pick(where="not tip < 12")["tip"] >= 12
    designs = [{"shape": "plain"}, {"shape": "plain", "tip": 99}, {"shape": "tapered", "tip": 21}]
    rows = result.predict(designs).to_pylist()
    assert rows[0] == rows[1] | {"f": pytest.approx(rows[1]["f"]), "f_std": rows[0]["f_std"]}
    assert (rows[0]["tip"], rows[0]["ribs"]) == (None, None)
    assert [row["f"] for row in rows] == pytest.approx([9, 9, 21], abs=0.5)
    assert [row["extrapolated"] for row in rows] == [False, False, True]
    assert result.predict(result.trials)["tip"] == result.trials["tip"]


def test_a_condition_can_be_added_and_taken_away_again(tmp_path):
    flat = VARIABLES | {"tip": do.Real(4, 20)}
    before = run(flat, tmp_path, 9).trials
    after = run(VARIABLES, tmp_path, 9).trials
    tapered = [shape == "tapered" for shape in before["shape"].to_pylist()]
    assert [tip is not None for tip in after["tip"].to_pylist()] == tapered
    assert run(flat, tmp_path, 9).trials["tip"] == before["tip"]
    assert "plain" not in run(VARIABLES, tmp_path, 20).trials["shape"].to_pylist()[9:]


def test_a_wider_condition_needs_the_value_that_old_runs_had(tmp_path):
    run(VARIABLES, tmp_path, 9)
    wider = {"when": "shape != 'plain'"}
    with pytest.raises(do.InputError, match=r"'tip' is active in more designs.*default = 4"):
        run(VARIABLES | {"tip": do.Real(4, 20, **wider)}, tmp_path, 9)
    rows = run(VARIABLES | {"tip": do.Real(4, 20, default=20, **wider)}, tmp_path, 9).trials
    assert {row["tip"] for row in rows.to_pylist() if row["shape"] == "ribbed"} == {20}


def test_a_new_branch_needs_no_default_and_a_fixed_parent_hides_nothing(tmp_path):
    run({"shape": do.Choice(["plain", "ribbed"]), "ribs": VARIABLES["ribs"]}, tmp_path, 4)
    before = run(VARIABLES, tmp_path, 8).trials
    assert before["shape"].to_pylist()[4:] == ["tapered"] * 4
    fixed = do.Problem(VARIABLES | {"shape": do.Fixed("tapered")}, {"f": "min"})
    after = do.optimize(fixed, simulate, budget=14, workers=0, directory=tmp_path).trials
    assert after["ribs"][:8] == before["ribs"]
    assert min(after["tip"].to_pylist()[8:]) < 4.5


def test_a_sheet_leaves_inactive_cells_blank_and_takes_another_branch(tmp_path):
    laboratory = do.Laboratory(PROBLEM, directory=tmp_path / "study", budget=6, method="sobol")
    rows = laboratory.ask(6)
    plain, ribbed = (next(r for r in rows if r["shape"] == s) for s in ("plain", "ribbed"))
    assert (plain["tip"], plain["ribs"]) == (None, None)
    with pytest.raises(do.InputError, match="lacks the variable 'tip'"):
        laboratory.tell([ribbed | {"shape": "tapered", "f": 5}])
    laboratory.tell([plain | {"tip": 99, "f": 9}, ribbed | {"shape": "tapered", "tip": 5, "f": 5}])
    stored = sorted(laboratory.result().records, key=lambda record: record.trial.x["shape"])
    assert [record.trial.x for record in stored] == [
        {"shape": "plain", "ribs": 1},
        {"shape": "tapered", "tip": 5, "ribs": 1},
    ]


STUDY = """
[variables]
shape = { choices = ["plain", "tapered"] }
e = { min = 4, max = 5, step = 1, when = "shape == 'tapered'" }
grade = { choices = ["S", "M", "L"], ordered = true, default = "M", when = "e == 5" }
glue = { value = "epoxy", when = "grade == 'L'" }
[objectives]
f = "min"
[simulator]
command = ["sh", "solve.sh", "{% if glue is defined %}--glue{% endif %}", "{{ grade }}"]
templates = ["solve.sh"]
results = "stdout"
[run]
budget = 9
workers = 0
"""


def test_a_program_gets_only_what_is_active_or_has_a_default(command):
    Path("study.toml").write_text(STUDY)
    Path("solve.sh").write_text("echo f = {{ e:.1f }}")
    assert "'e' is inactive in some designs" in command("run", "study.toml").stderr
    Path("solve.sh").write_text("echo f = {% if e is defined %}{{ e:.1f }}{% else %}0{% endif %}$#")
    assert "f = 0$#" in command("check", "study.toml", "--set", "shape=plain").stdout
    assert command("run", "study.toml").returncode == 0
    rows = do.load("runs/study").trials.select(["e", "grade", "glue", "f"]).to_pylist()
    assert sorted((tuple(row.values()) for row in rows), key=str) == [
        (4, None, None, 4.01),
        (5, "L", "epoxy", 5.02),
        (5, "M", None, 5.01),
        (5, "S", None, 5.01),
        (None, None, None, 1),
    ]
