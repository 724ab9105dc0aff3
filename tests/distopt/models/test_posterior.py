"""Formulas computed from the models of raw outputs, against closed forms and whole studies."""

import numpy as np
import pytest
from scipy import stats

import distopt as do
from distopt.analysis.influence import influence
from distopt.analysis.quality import cross_validate
from distopt.models.surrogate import Surrogate

CUBE = dict.fromkeys("abc", do.Real(0, 1))
NEW = np.random.default_rng(1).random((60, 3))
pytestmark = pytest.mark.filterwarnings("error")


def simulate(x):
    return {"f": 50 + 10 * np.sin(3 * x["a"]) * x["b"] + 4 * x["c"], "g": x["a"] - x["c"] ** 2}


def told(problem, count, change=lambda number, outputs: outputs):
    optimizer = do.Optimizer(problem, "sobol")
    for trial in optimizer.ask(count):
        optimizer.tell(trial, change(trial.id, simulate(trial.x)))
    return optimizer


def fit(optimizer):
    return Surrogate.fit(optimizer.history, np.random.default_rng(0))


def test_a_folded_output_has_the_quantiles_and_probabilities_of_a_folded_normal():
    formulas = {"miss": "abs(f - 55)"}
    surrogate = fit(told(do.Problem(CUBE, {"miss": "max"}, {"miss": "<= 1"}, formulas=formulas), 4))
    (model,) = surrogate.models
    assert not model.warp.unit
    mean, std = model.predict(NEW)
    folded, found = stats.foldnorm(np.abs(mean - 55) / std, scale=std), surrogate.predict(NEW)
    np.testing.assert_allclose(-found.mean[:, 0], folded.median(), rtol=0.05)
    width = folded.ppf(0.8413) - folded.ppf(0.1587)
    np.testing.assert_allclose(found.std[:, 0], width / 2, rtol=0.06)
    np.testing.assert_allclose(found.feasible, folded.cdf(1), atol=0.04)


def test_a_formula_of_variables_is_exact_and_has_no_model():
    variables = CUBE | {"n": do.Integer(1, 9), "k": do.Choice(["p", "q"]), "w": do.Fixed(3)}
    formulas = {"cost": "w * floor(9 * a) + n * (2 if k == 'q' else 1)"}
    problem = do.Problem(variables, {"cost": "min", "g": "min"}, formulas=formulas)
    surrogate = fit(told(problem, 16))
    x = problem.space.snap(np.random.default_rng(0).random((50, 5)))
    found, designs = surrogate.predict(x), problem.space.decode(x)
    true = [3 * int(9 * d["a"]) + d["n"] * (1 + (d["k"] == "q")) for d in designs]
    assert len(surrogate.models) == 1
    assert found.mean[:, 0].tolist() == true and not found.std[:, 0].any()
    assert not influence(surrogate).shares[0, 1:3].any()
    quality = cross_validate(surrogate)
    assert quality.error[0] == 0 and quality.covered[0] == 1


def test_predictions_read_the_variables_as_given_off_the_grid_and_beyond_the_bounds():
    variables = CUBE | {"n": do.Integer(1, 9), "t": do.Real(1, 5, step=1)}
    formulas = {"y": "f + 100 * t + (1000 if n == 3 else 0)"}
    result = told(do.Problem(variables, {"y": "min"}, formulas=formulas), 40).result()
    designs = [{"a": 0.5, "b": 0.5, "c": c, "n": 3, "t": 2.3} for c in (0.5, 1.05)]
    true = [simulate(x)["f"] + 1230 for x in designs]
    assert result.predict(designs)["y"].to_pylist() == pytest.approx(true, abs=1)


def test_noise_and_left_out_errors_are_carried_through_a_formula():
    problem = do.Problem(CUBE, {"sum": "min"}, formulas={"sum": "f + 4 * g"}, noisy=True)
    rng = np.random.default_rng(0)
    noise = {"f": 0.3, "g": 0.1}
    optimizer = told(problem, 150, lambda _, y: {n: rng.normal(y[n], noise[n]) for n in y})
    surrogate = fit(optimizer)
    assert surrogate.noise[0] == pytest.approx(0.5, rel=0.2)
    rows, mean, std = surrogate.leave_one_out()
    assert ((optimizer.history.y[rows] - mean) / std).std() == pytest.approx(1, rel=0.2)


@pytest.mark.parametrize("sign", [1, -1])
def test_an_output_that_blows_up_is_wild_although_its_formula_hides_it(sign):
    problem = do.Problem(CUBE, {"y": "min"}, formulas={"y": "f + min(abs(g), 0.5)"})
    optimizer = told(problem, 30, lambda n, y: y | ({"g": sign * 3.217e6} if n == 7 else {}))
    assert fit(optimizer).wild.tolist() == [7]


def test_a_formula_with_a_pole_does_not_make_smooth_outputs_wild():
    pole = simulate(told(do.Problem(CUBE, {"f": "min"}), 30).records[7].trial.x)["f"] + 1e-7
    problem = do.Problem(CUBE, {"y": "min"}, formulas={"y": f"1 / abs(f - {pole})"})
    assert not len(fit(told(problem, 30)).wild)


def best(problem, simulator, budget, batch=1):
    optimizer = do.Optimizer(problem, seed=0)
    while optimizer.asked < budget:
        for trial in optimizer.ask(batch):
            optimizer.tell(trial, simulator(trial.x))
    return optimizer.history


def test_targets_are_met_far_more_closely_than_as_a_black_box():
    formulas = {"y": "max(abs(f - 55), 10 * abs(g))"}
    problem = do.Problem(CUBE, {"y": "min"}, formulas=formulas)
    box = problem.replace(formulas=None)
    hidden = best(box, lambda x: problem.derived.values([x], [simulate(x)])[0], 22)
    assert best(problem, simulate, 22).y.min() < hidden.y.min() / 10


def test_a_narrow_band_is_followed_in_batches():
    formulas = {"miss": "abs(f - 55)", "cost": "a + b"}
    problem = do.Problem(CUBE, {"cost": "min", "g": "max"}, {"miss": "<= 0.1"}, formulas=formulas)
    assert best(problem, simulate, 36, batch=4).feasible[20:].mean() > 0.6


@pytest.mark.parametrize("noisy", [False, True])
def test_the_search_goes_up_to_where_a_formula_is_undefined(noisy):
    formulas = {"root": "sqrt(f - 53)", "other": "sqrt(g + 0.5)"}
    problem = do.Problem(CUBE, {"root": "min"}, {"other": "<= 1"}, formulas=formulas, noisy=noisy)
    history = best(problem, simulate, 30, batch=3)
    assert not history.worked.all()
    assert history.y[history.front].min() < 0.3


def test_a_problem_of_exact_formulas_alone_needs_no_model():
    problem = do.Problem(CUBE, {"y": "min"}, formulas={"y": "abs(a - 0.3) + abs(b - 0.6) + c"})
    assert best(problem, lambda x: {}, 20).y.min() < 0.01
