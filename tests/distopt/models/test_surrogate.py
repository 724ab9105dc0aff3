from dataclasses import replace

import numpy as np
import pytest

import distopt as do
from distopt.core import tuning
from distopt.core.history import History
from distopt.models import symmetry
from distopt.models.gp.output import Output
from distopt.models.gp.warp import plausible_warps
from distopt.models.surrogate import Surrogate

CUBE = dict.fromkeys("abcd", do.Real(0, 1))
BOTH = {"f": "min", "g": "min"}


def points(n, seed=0):
    return np.random.default_rng(seed).random((n, 4))


def history(problem, x, outputs, worked=True):
    values = np.where(np.reshape(worked, (-1, 1)), np.column_stack(outputs), np.nan)
    y, c = np.hsplit(values, [2])
    return History(problem, np.arange(len(x)), x, y, c, np.zeros(len(x), bool), outputs=values)


def fit(data):
    return Surrogate.fit(data, np.random.default_rng(0))


def smooth(x):
    return [np.sin(3 * x[:, 0]) + x[:, 1], (x[:, 0] - 1) ** 2 + x[:, 2], x[:, 3] - 0.5]


def constrained(n):
    x = points(n)
    return history(do.Problem(CUBE, BOTH, {"stress": "<= 0"}), x, smooth(x), x[:, 1] < 0.7)


def test_it_predicts_outputs_failures_and_constraints():
    new = points(500, 1)
    prediction = fit(constrained(100)).predict(new)
    works = new[:, 1] < 0.7
    found = np.hstack([prediction.mean, prediction.constraint_mean])
    np.testing.assert_allclose(found[works], np.column_stack(smooth(new))[works], atol=0.02)
    assert ((prediction.works > 0.5) == works).mean() > 0.95
    assert ((prediction.feasible > 0.5) == (works & (new[:, 3] < 0.5))).mean() > 0.95


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("successes", "failures"), [(0, 0), (0, 5), (1, 0), (1, 5)])
def test_it_is_sane_with_next_to_no_data(successes, failures):
    x = points(successes + failures)
    worked = np.arange(len(x)) < successes
    surrogate = fit(history(do.Problem(CUBE, BOTH), x, smooth(x)[:2], worked))
    prediction = surrogate.predict(points(7, 1))
    assert (np.isfinite([prediction.mean, prediction.std]) == bool(successes)).all()
    assert ((prediction.feasible >= 0) & (prediction.feasible <= 1)).all()
    assert (np.isfinite(surrogate.noise) == bool(successes)).all()
    assert surrogate.leave_one_out()[1].shape == (successes, 2)


def test_updates_keep_the_front_and_the_newest_rows_in_models_of_bounded_size():
    data, rng = constrained(10_000), np.random.default_rng(0)
    surrogate = fit(data[:5000])
    for size in (5001, 5020, 9990, 10_000):
        surrogate = surrogate.updated(data[:size], rng)
        assert sorted(surrogate.front) == list(data[:size].front)
        assert np.flatnonzero(data[:size].worked)[-1] in surrogate.rows
        assert max(len(surrogate.rows), len(surrogate.failure.ids)) <= 1.25 * tuning.ACTIVE_ROWS
    assert set(surrogate.front) <= set(surrogate.rows)


def test_noise_is_estimated_and_left_out_errors_are_calibrated():
    x, rng = points(150), np.random.default_rng(1)
    outputs = [y + rng.normal(0, std, 150) for y, std in zip(smooth(x), (0.05, 0.2), strict=False)]
    data = history(do.Problem(CUBE, BOTH, noisy=True), x, outputs)
    surrogate = fit(data)
    np.testing.assert_allclose(surrogate.noise, [0.05, 0.2], rtol=0.2)
    rows, mean, std = surrogate.leave_one_out()
    np.testing.assert_allclose(((data.y[rows] - mean) / std).std(axis=0), 1, rtol=0.2)


def test_a_power_law_over_many_decades_is_predicted_to_a_percent():
    problem = do.Problem(dict.fromkeys("abcd", do.Real(0.1, 10)), BOTH)

    def laws(x):
        a, b, c, _ = problem.space.from_unit(x).T
        return [1 / (a**3 * b), -a * c**2]

    x, new = points(30), 0.1 + 0.8 * points(200, 1)
    mean = fit(history(problem, x, laws(x))).predict(new).mean
    np.testing.assert_allclose(mean, np.column_stack(laws(new)), rtol=0.01)


@pytest.mark.parametrize("sign", [1, -1])
def test_warps_rise_and_invert_even_beyond_the_data(sign):
    values = np.linspace(-30, 30, 601) + 0.0123
    for warp in plausible_warps(sign * np.geomspace(0.5, 20, 10), is_limit=True):
        np.testing.assert_allclose(warp.inverse(warp(values)), values, atol=1e-9)
        slope = (warp(values + 1e-6) - warp(values)) / 1e-6
        np.testing.assert_allclose(np.exp(warp.log_slope(values)), slope, rtol=1e-4)


def test_a_huge_and_uncertain_value_promises_no_improvement():
    space, x = do.Problem({"a": do.Real(0, 1)}, {"f": "min"}).space, np.linspace(0, 1, 12)[:, None]
    y = np.exp(20 * x[:, 0] + 2 * np.sin(40 * x[:, 0]))
    model = Output.fit(space, x, y, None, None, False, noisy=False, steps=20)
    between = x[8:-1] + 0.04
    mean, std = model.latent(between)
    assert (mean - 4 * std > model.warp(y[:1])).all()
    median, spread = model.predict_below(between, top=y[0])
    assert (median - 4 * spread > y[0]).all()


def test_a_cone_is_squared_into_a_bowl():
    def cone(x):
        return np.sqrt(((x - 0.4) ** 2).sum(axis=1) + 0.01)

    x = points(60)
    surrogate = fit(history(do.Problem(CUBE, BOTH), x, [cone(x), cone(x) ** 2]))
    assert [model.warp.power for model in surrogate.models] == [2, 0]
    assert not surrogate.models[1].warp.unit


def test_scattered_crashes_are_ignored_but_a_region_that_crashes_is_learnt():
    x, new, problem = points(200), points(500, 1), do.Problem(CUBE, BOTH)
    declared = x[:, 1] > 0.7

    def fitted(crashed):
        data = history(problem, x, smooth(x)[:2], ~declared & ~crashed)
        return fit(replace(data, crashed=crashed))

    scattered = np.arange(200) % 10 == 0
    assert scattered[fitted(scattered).failure.ids].sum() <= 3
    works = fitted(x[:, 0] > 0.8).predict(new).works
    assert ((works > 0.5) == ((new[:, 0] <= 0.8) & (new[:, 1] <= 0.7))).mean() > 0.93


def test_one_reversed_run_shows_which_outputs_are_symmetric():
    x = np.vstack([points(12), points(1)[:, ::-1]])
    outputs = [x[:, 0] * x[:, 1] + x[:, 3] * x[:, 2], x[:, 0] * x[:, 1], np.zeros(13)]
    data = history(do.Problem(CUBE, BOTH, {"floor": "<= 0"}), x, outputs)
    assert not symmetry.symmetric(data[:12]).any()
    assert symmetry.symmetric(data).tolist() == [True, False, False]
    np.testing.assert_allclose(fit(data).predict(x[:, ::-1]).mean[:, 0], outputs[0], atol=1e-3)


def test_the_mirror_of_the_features_is_the_reversal_of_the_variables():
    angles = dict.fromkeys("abcd", do.Real(0, 360, periodic=True))
    variables = {"k": do.Choice([1, 2, 3]), **angles, **dict.fromkeys("pqrst", do.Choice([0, 1]))}
    space = do.Problem(variables, BOTH).space
    x, order = np.random.default_rng(0).random((5, 10)), symmetry.reversal(space)
    assert order.tolist() == [0, 4, 3, 2, 1, 9, 8, 7, 6, 5]
    assert (space.features(x)[0][:, symmetry.mirror(space)] == space.features(x[:, order])[0]).all()
