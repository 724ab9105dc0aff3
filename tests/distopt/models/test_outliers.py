import numpy as np
import pytest

import distopt as do
from distopt.core.history import History
from distopt.models.outliers import wild_runs
from distopt.models.surrogate import Surrogate

CUBE = dict.fromkeys("abcd", do.Real(0, 1))
ONE = do.Problem(CUBE, {"f": "min"})
X = np.random.default_rng(0).random((40, 4))
CORNER = X[:, 0] + X[:, 1] > 1.3


def smooth(x):
    return ((x - 0.3) ** 2).sum(axis=-1) + 0.2 * np.sin(4 * x[..., 0])


def history(problem, x, *outputs):
    raw = np.column_stack(outputs)
    y, c = np.hsplit(raw, [len(problem.objectives)])
    return History(problem, np.arange(len(x)), x, y, c, np.zeros(len(x), dtype=bool), outputs=raw)


def wild(data):
    return wild_runs(data, np.arange(len(data)), data.front).tolist()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e9])
@pytest.mark.parametrize(
    "excess",
    [
        np.where(CORNER, 1e3 - smooth(X), 0),
        np.where(CORNER, 10 ** (2 + 20 * (X[:, 0] + X[:, 1] - 1.3)), 0),
        np.where(np.arange(40) == 17, 1e3, 0),
        np.where(np.arange(40) % 8 == 1, np.geomspace(1e2, 1e250, 40), 0),
    ],
    ids=["penalty", "blow-up", "outlier", "scattered"],
)
def test_exactly_the_spoilt_runs_are_found_in_an_objective_or_a_constraint(excess, unit):
    spoilt, values = np.flatnonzero(excess).tolist(), unit * (smooth(X) + excess)
    assert wild(history(ONE, X, values)) == spoilt
    constrained = do.Problem(CUBE, {"f": "min"}, {"stress": "<= 0"})
    assert wild(history(constrained, X, X[:, 2], values - unit)) == spoilt


@pytest.mark.parametrize(
    "values",
    [
        smooth(X),
        np.exp(20 * X[:, 0]),
        smooth(X) + 2 * CORNER,
        smooth(X) - 1e3 * (np.arange(40) == 17),
        np.ones(40),
    ],
    ids=["smooth", "exponential", "jump", "narrow optimum", "constant"],
)
def test_real_values_are_kept(values):
    assert wild(history(ONE, X, values)) == []


def test_a_steep_power_law_is_kept():
    problem = do.Problem(dict.fromkeys("abcd", do.Real(0.02, 1)), {"f": "min"})
    a, b = problem.space.from_unit(X).T[:2]
    assert wild(history(problem, X, 1 / (a**3 * b))) == []


def test_runs_crowded_in_a_deep_well_do_not_make_the_plain_around_it_wild():
    x = np.vstack([X[:15], 0.3 + 0.01 * X])
    values = smooth(x) - 1e3 * np.exp(-((x - 0.305) ** 2).sum(axis=1) / 0.01)
    assert wild(history(ONE, x, values)) == []


def test_a_costly_branch_of_the_front_is_kept():
    problem = do.Problem(CUBE, {"cost": "min", "mass": "min"})
    cost, mass = 1 + X[:, 2] + 500 * CORNER * (1 + X[:, 2]), 3 - X[:, 2] + X[:, 3] - 2 * CORNER
    assert wild(history(problem, X, cost, mass)) == []


def test_a_costly_option_of_a_choice_is_kept():
    problem = do.Problem(CUBE | {"d": do.Choice(["steel", "aluminium", "gold"])}, {"f": "min"})
    x = problem.space.snap(X)
    assert wild(history(problem, x, smooth(x) * np.where(x[:, 3] > 0.7, 1e3, 1))) == []


def test_a_far_better_value_is_wild_only_once_a_repeat_contradicts_it():
    noisy, x = ONE.replace(noisy=True), np.vstack([X, X[17]])
    assert wild(history(noisy, X, smooth(X) - 1e3 * (np.arange(40) == 17))) == []
    assert wild(history(noisy, x, smooth(x) - 1e3 * np.isin(np.arange(41), [17, 40]))) == []
    assert wild(history(noisy, x, smooth(x) - 1e3 * (np.arange(41) == 17))) == [17]


def test_a_wild_result_between_fits_does_not_reach_the_regressors():
    rng = np.random.default_rng(0)
    data = history(ONE, X, smooth(X) + 1e3 * (np.arange(40) == 37))
    surrogate = Surrogate.fit(data[:36], rng).updated(data[:38], rng).updated(data, rng)
    assert surrogate.wild.tolist() == [37]
    assert not surrogate.history.worked[37]
    np.testing.assert_allclose(surrogate.predict(X).mean[:, 0], smooth(X), atol=0.02)


def test_wild_runs_beyond_a_models_rows_are_found_too():
    x = np.random.default_rng(1).random((1000, 4))
    corner = x[:, 0] + x[:, 1] > 1.3
    data = history(ONE, x, smooth(x) * np.where(corner, 1e4, 1))
    found = Surrogate.fit(data, np.random.default_rng(0), active=100).wild
    assert found.tolist() == np.flatnonzero(corner).tolist()
