"""Runs that lack an output, by each way that they reach a study."""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import distopt as do
from distopt.core.trials import Outcome, Verdict
from distopt.models.surrogate import Surrogate

SQUARE = dict.fromkeys("ab", do.Real(0, 1))
PROBLEM = do.Problem(SQUARE, {"f": "min", "g": "min"}, missing=[-999])
ONLY_F = PROBLEM.replace(objectives={"f": "min"})
DESIGNS = [dict(zip("ab", x, strict=True)) for x in np.random.default_rng(0).random((40, 2))]
QUIET = {"workers": 0, "progress": False}


def simulate(x):
    return {"f": float(np.sin(4 * x["a"]) + x["b"]), "g": float((x["a"] - 0.2) ** 2 - x["b"])}


def models(history):
    return Surrogate.fit(history, np.random.default_rng(0))


def study(change):
    """Twenty whole runs, and twenty whose answers are changed."""
    optimizer = do.Optimizer(PROBLEM)
    for i, x in enumerate(DESIGNS):
        optimizer.tell(optimizer.add_pending(x), change(i, simulate(x)) if i >= 20 else simulate(x))
    return optimizer


def sizes(history):
    return [len(rows) for rows in models(history).model_rows]


@pytest.mark.parametrize("gap", [{}, {"g": None}, {"g": np.nan}, {"g": -999}])
def test_the_other_output_is_learnt_and_the_run_is_never_on_the_front(gap):
    history = study(lambda i, y: {"f": y["f"], **gap}).history
    assert sizes(history) == [40, 20]
    assert history.front.max() < 20 and history.failed[20:].all()
    true = [simulate(x)["f"] for x in DESIGNS]
    np.testing.assert_allclose(models(history).predict(history.x).mean[:, 0], true, atol=1e-3)


@pytest.mark.parametrize(
    "change",
    [
        lambda i, y: y | {"g": np.inf},
        lambda i, y: {"f": 0.0, "g": np.nan},
        lambda i, y: {"f": y["f"] + (i % 2), "g": np.nan},
        lambda i, y: Outcome(Verdict.FAILED, y, "not converged"),
    ],
)
def test_runs_that_diverged_teach_no_output(change):
    assert sizes(study(change).history) == [20, 20]


def test_one_odd_value_does_not_cost_the_others():
    history = study(lambda i, y: {"f": -1e30 if i == 25 else y["f"], "g": None}).history
    assert np.setdiff1d(range(40), models(history).model_rows[0]).tolist() == [25]


def test_an_absent_output_is_refused_wherever_it_may_be_misspelt():
    optimizer = do.Optimizer(PROBLEM)
    first, second = optimizer.ask(2)
    with pytest.raises(do.InputError, match=r"lack 'g'.*give it as None"):
        optimizer.tell(first, {"f": 1})
    with pytest.raises(do.InputError, match="Did you mean 'G'"):
        optimizer.add(DESIGNS[0], {"f": 1, "G": 2})
    optimizer.tell(first, {"f": 1, "g": 2})
    with pytest.raises(do.InputError, match="Did you mean 'G'"):
        optimizer.tell(second, {"f": 1, "G": 2})
    assert list(optimizer.pending) == [second.id]


def test_unrecorded_outputs_are_no_failures_and_placeholders_beside_them_teach_nothing():
    optimizer = do.Optimizer(PROBLEM)
    for i, x in enumerate(DESIGNS):
        optimizer.add(x, simulate(x) if i < 4 else {"f": simulate(x)["f"] if i % 8 else -9e5})
    surrogate = models(optimizer.history)
    assert surrogate.failure is None
    assert np.setdiff1d(range(40), surrogate.model_rows[0]).tolist() == [8, 16, 24, 32]
    assert optimizer.result().counts["excluded"] == 36


@pytest.mark.parametrize("method", ["bayes", "adaptive", "guided-ga", "nsga2", "sobol"])
def test_every_method_goes_on_from_a_table_with_blanks(method):
    rows = [x | simulate(x) | ({"g": None} if i % 2 else {}) for i, x in enumerate(DESIGNS[:16])]
    result = do.optimize(
        PROBLEM,
        lambda x: simulate(x) | ({"g": None} if x["a"] > 0.8 else {}),
        method=method,
        initial=pa.Table.from_pylist(rows),
        budget=4,
        **QUIET,
    )
    assert result.counts["excluded"] == 8 and len(result.trials) == 20
    assert np.isfinite(result.front["g"].to_numpy()).all()


def test_a_study_that_gains_an_objective_keeps_what_it_knew_of_the_other(tmp_path):
    old = {"directory": tmp_path, "method": "sobol", "budget": 30, **QUIET}
    do.optimize(ONLY_F, lambda x: {"f": simulate(x)["f"]}, **old)
    optimizer = do.Optimizer(PROBLEM)
    optimizer.restore(do.load(tmp_path).records, [])
    for _ in range(3):
        (trial,) = optimizer.ask()
        optimizer.tell(trial, simulate(trial.x))
    assert sizes(optimizer.history) == [33, 3]
    assert optimizer.history.front.min() >= 30


def test_a_design_whose_result_is_incomplete_can_be_run_again():
    problem = do.Problem({"n": do.Integer(1, 4)}, {"f": "min", "g": "min"})
    optimizer = do.Optimizer(problem)
    optimizer.add({"n": 1}, {"f": 1})
    optimizer.add({"n": 2}, {"f": 2, "g": 0})
    assert sorted(trial.x["n"] for trial in optimizer.ask(9)) == [1, 3, 4]


def test_a_program_whose_patterns_find_one_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "print('f =', {{ a }} + {{ b }})\nif {{ a }} < 0.6:\n    print('g =', {{ b }})\n"
    Path("solve.py").write_text(code)
    program = do.Program(
        [sys.executable, "-S", "solve.py"], templates=["solve.py"], patterns={"f": "^f", "g": "^g"}
    )
    result = do.optimize(PROBLEM, program, method="sobol", budget=12, directory="study", **QUIET)
    failed = [row for row in result.trials.to_pylist() if row["status"] == "failed"]
    assert failed and all("lack 'g'" in row["reason"] for row in failed)
    assert sizes(do.load("study").history) == [12, 12 - len(failed)]


def test_a_half_filled_sheet_is_stored_once_it_says_done(tmp_path):
    lab = do.Laboratory(PROBLEM, directory=tmp_path, budget=9, progress=False)
    (row,) = lab.ask(1)
    assert lab.tell([row | {"f": 1.5}]).waiting == [0]
    assert lab.tell([row | {"f": 1.5, "status": "done"}]).stored == [0]
    assert lab.result().counts["excluded"] == 1 and len(lab.ask(1)) == 1
    assert lab.tell([row | {"f": 1.5, "g": 2}]).corrected == [0]
    assert len(lab.result().front) == 1
