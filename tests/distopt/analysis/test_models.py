"""What a result tells by its models: predictions, noisy fronts, influence, quality and outlook."""

import numpy as np
import pyarrow as pa
import pytest

import distopt as do
from distopt.analysis.influence import feasibility_map, influence
from distopt.analysis.quality import cross_validate
from distopt.core.trials import Outcome, Verdict

CUBE = dict.fromkeys("abc", do.Real(0, 1))


def sampled(problem, simulate, count):
    optimizer = do.Optimizer(problem, "sobol")
    for trial in optimizer.ask(count):
        optimizer.tell(trial, simulate(trial.x))
    return optimizer.result()


def linear(x):
    outputs = {"f": 3 * x["a"] - 4 * x["b"] + 10, "g": 100 * x["b"], "load": 5 + x["a"]}
    return None if x["c"] > 0.7 else outputs


@pytest.fixture(scope="module")
def result():
    limits = {"load": ">= 5.2, <= 9"}
    return sampled(do.Problem(CUBE, {"f": "min", "g": "max"}, limits, ["b <= 0.99"]), linear, 96)


def test_predictions_are_in_the_users_units_and_know_each_way_to_be_infeasible(result):
    designs = [[0.6, 0.3, 0.2], [0.6, 0.3, 0.95], [0.05, 0.3, 0.2], [0.6, 1.0, 0.2]]
    designs = [dict(zip("abc", row, strict=True)) for row in designs]
    good, crashing, violating, illegal = result.predict(designs).to_pylist()
    for name, value in linear(designs[0]).items():
        assert good[name] == pytest.approx(value, rel=0.002)
        assert 0 < good[f"{name}_std"] < 0.01 * value
    assert good["p_feasible"] > 0.9
    assert crashing["p_feasible"] < 0.1
    assert violating["p_feasible"] < 0.01
    assert illegal["p_feasible"] == 0
    table = pa.Table.from_pylist([designs[0] | {"comment": "x"}])
    assert result.predict(table) == result.predict(designs[0])


@pytest.mark.parametrize(
    ("designs", "message"),
    [
        ({"a": 0, "b": 0}, "lacks the variable 'c'"),
        ({"a": 0, "b": 0, "c": 2}, "c = 2.0 is outside its bounds"),
        (pa.table({"a": [0]}), "lacks a column"),
        ("a.csv", "Give a design"),
    ],
)
def test_designs_that_cannot_be_predicted_are_refused(result, designs, message):
    with pytest.raises(do.InputError, match=message):
        result.predict(designs)


def test_influence_matches_the_sobol_indices_of_a_linear_function(result):
    found = influence(result.models.quick)
    expected = [[9 / 25, 16 / 25, 0], [0, 1, 0], [1, 0, 0]]
    np.testing.assert_allclose(found.shares[:3], expected, atol=0.05)
    assert found.directions[0, :2].tolist() == [1, -1]
    assert found.shares[3].argmin() == 1


def test_the_map_of_feasibility_finds_both_edges(result):
    (a, c), chance = feasibility_map(result.models.quick, [0, 2])
    assert chance[np.ix_(a > 0.3, c < 0.55)].min() > 0.8
    assert chance[a < 0.15].max() < 0.1
    assert chance[:, c > 0.85].max() < 0.2


def test_cross_validation_tells_a_function_from_pure_chance():
    rng = np.random.default_rng(0)
    problem = do.Problem(CUBE, {"smooth": "max", "chance": "min", "constant": "min"})
    result = sampled(
        problem, lambda x: {"smooth": x["a"] ** 2, "chance": rng.normal(), "constant": 1}, 60
    )
    quality = cross_validate(result.models.quick)
    smooth, chance, constant = quality.explained
    assert (smooth > 0.99, chance < 0.25, np.isnan(constant)) == (True, True, True)
    assert quality.covered[1] > 0.8
    assert sorted(quality.ids) == list(range(60))


@pytest.mark.parametrize("count", [120, 1000])
def test_a_noisy_front_shows_estimates_and_not_luck(count):
    def true(a, b):
        return np.array([a + b, 1 - a + b]).T

    def simulate(x):
        f, g = true(x["a"], x["b"]) + rng.normal(0, 0.1, 2)
        return {"f": f, "g": -g}

    rng = np.random.default_rng(1)
    variables = {"a": do.Real(0, 1, step=0.125), "b": do.Real(0, 1, step=0.25)}
    result = sampled(do.Problem(variables, {"f": "min", "g": "max"}, noisy=True), simulate, count)
    front = {name: result.front[name].to_numpy() for name in result.front.column_names}
    error = np.column_stack([front["f"], -front["g"]]) - true(front["a"], front["b"])
    history = result.history
    luck = history.y[history.front] - true(
        *history.problem.space.from_unit(history.x[history.front]).T
    )
    assert np.linalg.norm(error, axis=1).mean() < 0.5 * np.linalg.norm(luck, axis=1).mean()
    assert (np.abs(error) < 3.5 * np.column_stack([front["f_std"], front["g_std"]])).all()
    assert sorted(front["a"]) == list(np.linspace(0, 1, 9))
    assert not front["b"].any()
    assert result.feasible["trial_runs"].to_numpy().sum() == count
    assert result.pick() in result.front.to_pylist()
    assert result.hypervolume_history[-1] == pytest.approx(result.hypervolume)


def test_a_design_that_met_a_noisy_constraint_once_by_luck_is_not_feasible():
    problem = do.Problem({"a": do.Integer(0, 3)}, {"f": "min"}, {"c": "<= 0"}, noisy=True)
    optimizer = do.Optimizer(problem, "sobol")
    for a in range(4):
        for noise in (-0.7, -0.2, 0, 0.1, 0.3, 0.5):
            optimizer.add({"a": a}, {"f": a, "c": 1.5 - a + noise})
    result = optimizer.result()
    assert result.trials.filter(result.history.feasible)["a"][0].as_py() == 1
    assert result.feasible["a"].to_pylist() == [2, 3]


def test_the_outlook_tells_a_complete_front_from_one_that_has_only_stalled():
    problem = do.Problem({"a": do.Real(0, 1), "b": do.Real(0, 1)}, {"f": "min", "g": "min"})

    def outlook(b):
        optimizer = do.Optimizer(problem, "sobol")
        front = [(a, b) for a in np.linspace(0, 1, 150)]
        for x in [*front, *np.random.default_rng(0).uniform([0, 0.5], 1, (90, 2))]:
            optimizer.add({"a": x[0], "b": x[1]}, {"f": x[0] + x[1], "g": 1 - x[0] + x[1]})
        return optimizer.result().outlook

    complete, stalled = outlook(0.0), outlook(0.3)
    assert complete.recent == stalled.recent == 0
    assert (complete.verdict, stalled.verdict) == ("unlikely", "likely")


def test_the_verdict_follows_the_one_gain_that_the_outlook_states():
    problem, rng = do.Problem(CUBE, {"f": "min", "g": "min"}), np.random.default_rng(0)
    rough = sampled(problem, lambda x: {"f": rng.random(), "g": rng.random()}, 18).outlook
    assert rough.verdict == "likely"
    assert rough.low < 0.02 <= rough.gain < rough.high
    assert f"add {rough.gain:.1%} to the hypervolume" in rough.evidence


def test_the_outlook_does_not_guess():
    problem = do.Problem(CUBE, {"f": "min"})
    assert sampled(problem, linear, 5).outlook.verdict == "unknown"
    assert sampled(problem, lambda x: None, 40).outlook.verdict == "unknown"
    finite = do.Problem({"a": do.Integer(1, 3)}, {"f": "min"})
    assert sampled(finite, lambda x: {"f": x["a"]}, 5).outlook.verdict == "no"


def test_each_broken_constraint_is_a_reason_of_its_own():
    problem = do.Problem({"a": do.Integer(1, 4)}, {"f": "min"}, {"p": "<= 1", "q": "<= 3"})
    result = sampled(problem, lambda x: dict.fromkeys("fpq", x["a"]), 4)
    found = [(group.reason, group.count) for group in result.failures]
    assert found == [("p is not <= 1", 3), ("q is not <= 3", 1)]


def test_reasons_that_differ_only_in_numbers_are_one_but_exit_codes_are_not():
    reasons = ["step 1 of x2", "exit code 3: at 1.5e-3", "step 22 of x2", "exit code 4: at 7"]
    answers = (Outcome(Verdict.FAILED, reason=reason) for reason in reasons)
    result = sampled(do.Problem(CUBE, {"f": "min"}), lambda x: next(answers), 4)
    assert [(group.reason, group.count, group.example) for group in result.failures] == [
        ("step # of x2", 2, 0),
        (reasons[1], 1, 1),
        (reasons[3], 1, 3),
    ]
