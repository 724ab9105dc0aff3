import math

import numpy as np
import pytest

import distopt as do

PROBLEM = do.Problem({"x": do.Real(0, 1)}, {"cost": "min", "gain": "max"}, {"heat": "<= 2"})
GOOD = {"cost": 1.0, "gain": 2.0, "heat": 0.0}


@pytest.mark.parametrize(
    ("answer", "status", "reason"),
    [
        (GOOD, "feasible", None),
        ({**GOOD, "heat": 2}, "feasible", None),
        ({**GOOD, "cost": np.float32(1), "gain": np.array([3])}, "feasible", None),
        ({**GOOD, "heat": 2.5}, "violated", "heat is not <= 2"),
        ({**GOOD, "heat": math.nan}, "infeasible", "heat is nan"),
        ({**GOOD, "gain": math.inf}, "infeasible", "gain is inf"),
        (None, "infeasible", "no result"),
        (do.Infeasible("no mesh"), "infeasible", "no mesh"),
        (ZeroDivisionError("oops"), "failed", "ZeroDivisionError: oops"),
    ],
)
def test_each_answer_has_its_status(answer, status, reason):
    optimizer = do.Optimizer(PROBLEM, "sobol")
    optimizer.tell(optimizer.ask()[0], answer)
    result = optimizer.result()
    (row,) = result.trials.to_pylist()
    assert (row["status"], row["reason"]) == (status, reason)
    assert len(result.front) == (status == "feasible")
    assert optimizer.history.worked.tolist() == [status in ("feasible", "violated")]


def test_a_wrong_tell_is_refused_and_changes_nothing():
    optimizer = do.Optimizer(PROBLEM, "sobol")
    told, waiting = optimizer.ask(2)
    optimizer.tell(told, GOOD)
    stranger = do.Optimizer(PROBLEM, "sobol", seed=1).ask(2)[1]
    for trial, answer, cause in [
        (told, GOOD, "told already"),
        (stranger, GOOD, "not asked of this optimizer"),
        (waiting, {"cost": 1, "gian": 2, "heat": 0}, "lack 'gain'. Did you mean 'gian'"),
        (waiting, {**GOOD, "cost": "low"}, "'cost' must be a number"),
        (waiting, (1, 2, 3), "must be a dict"),
    ]:
        with pytest.raises(do.InputError, match=cause):
            optimizer.tell(trial, answer)
    with pytest.raises(do.InputError, match="no variable 'y'"):
        optimizer.add({"y": 1}, GOOD)
    assert len(optimizer.result().trials) == 1
    optimizer.tell(waiting, GOOD)
    assert optimizer.result().trials["id"].to_pylist() == [0, 1]


def test_added_and_pending_designs_are_never_proposed():
    problem = do.Problem({"n": do.Integer(1, 6)}, {"f": "min"})
    optimizer = do.Optimizer(problem, "sobol", initial=[{"n": 2}, {"n": 4}, {"n": 4}])
    optimizer.add({"n": 2.0}, {"f": 1})
    optimizer.add_pending({"n": 5})
    values = [trial.x["n"] for trial in optimizer.ask(10)]
    assert values[0] == 4
    assert sorted(values) == [1, 3, 4, 6]
    assert (optimizer.ask(), optimizer.stopped) == ([], "exhausted")


def test_a_result_outside_the_bounds_is_kept_but_never_on_the_front():
    optimizer = do.Optimizer(PROBLEM, "sobol")
    optimizer.add({"x": 7}, {**GOOD, "cost": -100})
    optimizer.add({"x": 0.5}, GOOD)
    result = optimizer.result()
    assert result.trials["status"].to_pylist() == ["excluded", "feasible"]
    assert result.front["x"].to_pylist() == [0.5]


def test_one_inferred_reference_in_the_users_units_scores_the_whole_history():
    optimizer = do.Optimizer(PROBLEM, "sobol")
    for x, cost, gain in [(0.1, 3, 30), (0.2, 1, 10), (0.3, 2, 5)]:
        optimizer.add({"x": x}, {"cost": cost, "gain": gain, "heat": 0, "note": "fine"})
    result = optimizer.result()
    assert result.reference == pytest.approx({"cost": 3.2, "gain": 8})
    assert result.hypervolume_history == pytest.approx([4.4, 8.4, 8.4])
    assert result.hypervolume == pytest.approx(8.4)
    assert result.front["note"].to_pylist() == ["fine", "fine"]
    assert "inferred reference cost = 3.2, gain = 8" in result.summary()
