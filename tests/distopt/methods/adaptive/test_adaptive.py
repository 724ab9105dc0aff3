import itertools

import moocore
import numpy as np
import pytest
from scipy import stats
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import BayesianRidge, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures
from sklearn.svm import SVC

import distopt as do
from distopt.acquisition.boxes import Boxes
from distopt.acquisition.ehvi import log_ehvi
from distopt.acquisition.truncation import Grid
from distopt.methods.adaptive.acquisition import Acquisition
from distopt.methods.adaptive.classifiers import Svm
from distopt.methods.adaptive.regressors import Ridge, Standardised
from distopt.methods.adaptive.search import point_gradient

BNH = do.problems.get("bnh")
OWN_MODELS = {
    "regressor": make_pipeline(PolynomialFeatures(2), BayesianRidge()),
    "classifier": LogisticRegression(),
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def sphere(rng, points, objectives):
    front = np.abs(rng.normal(size=(points, objectives)))
    return -front / np.linalg.norm(front, axis=1, keepdims=True)


@pytest.mark.parametrize("objectives", [1, 2, 3, 4])
def test_truncation_grows_to_the_exact_improvement(rng, objectives):
    front, reference = sphere(rng, 5, objectives), np.zeros(objectives)
    mean, std = rng.uniform(-1.1, 0.1, (30, objectives)), rng.uniform(0.05, 0.3, (30, objectives))
    sums = [Grid.of(front, reference).improvement(mean, std, c) for c in (0.5, 1, 3, 30)]
    assert (np.diff(sums, axis=0) >= -1e-15).all() and sums[0].sum() < sums[-1].sum()
    exact = np.exp(log_ehvi(mean, std, Boxes.of(front, reference)))
    assert sums[-1] == pytest.approx(exact, abs=1e-12)


def test_truncation_counts_the_outcomes_in_cells_that_touch_the_ellipsoid(rng):
    front, reference = sphere(rng, 6, 2), np.zeros(2)
    grid, mean, std = Grid.of(front, reference), np.array([-0.7, -0.7]), np.array([0.15, 0.1])
    base, gains = moocore.hypervolume(front, ref=reference), []
    for y in mean + std * stats.norm.ppf(stats.qmc.Sobol(2, rng=rng).random(2048)):
        cell = [e[e.searchsorted(v) - 1 :][:2] for e, v in zip(grid.edges, y, strict=True)]
        near = np.linalg.norm((mean.clip(*np.transpose(cell)) - mean) / std) <= 1
        gains.append(near * (moocore.hypervolume(np.vstack([front, y]), ref=reference) - base))
    assert grid.improvement(mean[None], std[None], 1) == pytest.approx(np.mean(gains), rel=0.02)


def acquisition(reference=None, **options):
    variables = {"a": do.Real(0, 1), "turn": do.Real(0, 1, periodic=True), "c": do.Choice([0, 1])}
    problem = do.Problem(variables, {"f": "min", "g": "max"}, constraints={"h": "<= 0.7"})
    problem = problem.replace(reference=reference)
    optimizer, rng = do.Optimizer(problem, do.Adaptive(**options)), np.random.default_rng(1)
    for x in problem.space.decode(rng.random((24, 3))):
        wave = np.sin(2 * np.pi * x["turn"])
        outputs = {
            "f": x["a"] + wave / 4,
            "g": np.sin(7 * x["a"]) + x["c"],
            "h": np.cos(9 * x["a"]),
        }
        optimizer.add(x, None if x["a"] * wave > 0.2 else outputs)
    models = optimizer.due_fit().run(optimizer.method, optimizer.history, 0).model
    return Acquisition(optimizer.method, models, optimizer.history), models, optimizer.history


def test_the_three_utilities_follow_their_formulas(rng):
    score, models, history = acquisition(weights=(3, 2, 1), gamma=7, epsilon=5)
    space = history.problem.space
    x, known = space.features(rng.random((200, 3)))[0], space.features(history.x)[0]
    p, (mean, std), front = models.feasibility(x), models.predict(x), history.y[history.front]
    gain = np.exp(log_ehvi(mean, std, Boxes.of(front, history.reference)))
    gain /= np.prod(history.reference - front.min(axis=0))
    q = np.prod([1 - stats.norm.sf(point, mean, std).prod(axis=1) for point in front], axis=0)
    r = np.linalg.norm(x[:, None] - known, axis=2).min(axis=1)
    optimise = p * (1 - np.exp(-7 * gain))
    learn = q * stats.entropy([p, 1 - p], base=2)
    explore = q * (1 - np.exp(-5 * r**2)) / (1 - np.exp(-5 * 3))
    assert min(optimise.max(), learn.max(), explore.max()) > 0.05
    assert score(x) == pytest.approx((3 * optimise + 2 * learn + explore) / 6, abs=1e-9)


def test_what_is_predicted_beyond_a_given_reference_is_not_explored(rng):
    free, models, history = acquisition()
    limited = acquisition(reference={"f": 0.1})[0]
    x = history.problem.space.features(rng.random((300, 3)))[0]
    mean, std = models.predict(x)
    within = stats.norm.cdf(0.1, mean[:, 0], std[:, 0])
    before, after = free.utilities(x)[:, 1:], limited.utilities(x)[:, 1:]
    assert before[within < 0.01].max() > 0.01
    assert after == pytest.approx(before * within[:, None], abs=1e-9)


def test_the_default_weight_of_exploration_halves_with_each_variable(rng):
    score, _, history = acquisition()
    x = history.problem.space.features(rng.random((50, 3)))[0]
    assert score(x) == pytest.approx(acquisition(weights=(1, 0.01, 1 / 8))[0](x))


@pytest.mark.parametrize(
    "options", [{}, {"reference": {"f": 0.3}}, {"cutoff": 9}, {"regressor": "ridge"}, OWN_MODELS]
)
def test_gradients_match_differences(rng, options):
    score, _, history = acquisition(weights=(1, 1, 1), gamma=10, **options)
    space = history.problem.space
    for x in space.snap(rng.random((6, 3))):
        value, gradient = point_gradient(space, score, x[None])
        nudges = 1e-5 * np.eye(3)[:2]
        here, *near = score(space.features(np.vstack([x, x + nudges, x - nudges]))[0])
        assert value == pytest.approx(here)
        assert gradient[:2] == pytest.approx(np.subtract(near[:2], near[2:]) / 2e-5, 1e-2, 1e-4)


def test_a_proposed_design_joins_the_data(rng):
    score, _, history = acquisition()
    x = history.problem.space.features(rng.random((300, 3)))[0]
    best = x[[score.utilities(x)[:, 0].argmax()]]
    before = score.utilities(best)[0]
    score.add_pending(best)
    optimise, _, explore = score.utilities(best)[0]
    assert optimise < before[0] and explore < 1e-9 < before[2]


def test_ridge_agrees_with_scikit_learn(rng):
    x, test = rng.random((30, 3)), rng.random((9, 3))
    y = np.sin(3 * x).sum(axis=1)
    terms = PolynomialFeatures(3, include_bias=False)
    pipeline = make_pipeline(FunctionTransformer(lambda x: 2 * x - 1), terms, BayesianRidge())
    expected = Standardised.fit(pipeline, x, y, rng).predict(test)
    assert np.array(Ridge.fit(x, y, 3, rng).predict(test)) == pytest.approx(np.array(expected))


def test_the_support_vector_machine_is_scikit_learns_and_is_calibrated(rng):
    x = rng.random((2200, 2))
    labels = np.linalg.norm(x - 0.5, axis=1) + rng.normal(0, 0.05, len(x)) < 0.35
    model = Svm.fit(x[:200], labels[:200], None, rng)
    penalty, gamma, slope, shift = model.settings
    decisions = SVC(C=penalty, gamma=gamma).fit(x[:200], labels[:200]).decision_function(x[200:])
    p = model.probability(x[200:])
    assert p == pytest.approx(stats.logistic.cdf(slope * decisions + shift), abs=0.01)
    for band in (p < 0.2, (p > 0.2) & (p < 0.8), p > 0.8):
        assert labels[200:][band].mean() == pytest.approx(p[band].mean(), abs=0.1)


def first_designs(count, batch, **options):
    optimizer = do.Optimizer(BNH.problem, do.Adaptive(**options), initial=count)
    return [tuple(t.x.values()) for _ in range(count // batch) for t in optimizer.ask(batch)]


def test_initial_designs_lie_in_the_initial_region():
    region = {"x1": (0, 5), "x2": [-5, 0]}
    random = first_designs(12, 4, initial_region=region)
    assert random == first_designs(12, 1, initial_region=region)
    assert len(set(random)) == 12 and all(0 <= a <= 5 and -5 <= b <= 0 for a, b in random)
    grid = first_designs(9, 3, initial_region=region, initial_design="factorial")
    expected = list(itertools.product((0, 2.5, 5), (-5, -2.5, 0)))
    assert np.array(grid) == pytest.approx(np.array(expected), abs=1e-9)


@pytest.mark.parametrize(
    ("options", "batch"),
    [({}, 1), ({"regressor": "ridge", "cutoff": 3}, 5), (OWN_MODELS | {"polish": False}, 5)],
)
def test_it_nears_the_front_of_bnh(options, batch):
    result = do.optimize(
        BNH.problem,
        BNH.simulate,
        method=do.Adaptive(**options),
        initial=BNH.initial_designs(0),
        stop=do.HypervolumeReached(0.9 * BNH.best_hypervolume),
        budget=40,
        batch=batch,
        workers=0,
    )
    assert result.stopped.startswith("hypervolume reached")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"regressor": RandomForestRegressor(3)}, "return_std"),
        ({"classifier": SVC()}, "predict_proba"),
        ({"regressor": "GP"}, "Did you mean 'gp'"),
        ({"regressor": "ridge", "degree": 99}, "limit is 2000"),
        ({"weights": (1, 1)}, "3 numbers"),
        ({"weights": (0, 0, 0)}, "not all 0"),
        ({"cutoff": 0}, "above 0"),
        ({"initial_region": {"x_1": (0, 1)}}, "Did you mean 'x1'"),
        ({"initial_region": {"x1": (0, 99)}}, "within its bounds"),
    ],
)
def test_unsuitable_options_are_refused_at_once(options, message):
    with pytest.raises(do.InputError, match=message):
        do.Optimizer(BNH.problem, do.Adaptive(**options))


def test_options_name_an_estimator_by_its_parameters():
    def options(length, trees):
        process = GaussianProcessRegressor(kernels.RBF(length))
        return do.Adaptive(
            regressor=make_pipeline(FunctionTransformer(lambda x: x), process),
            classifier=RandomForestClassifier(trees),
        ).options()

    assert options(1.0, 5) == options(1.0, 5) and "0x" not in str(options(1.0, 5))
    assert options(1.0, 5) not in (options(1.00001, 5), options(1.0, 6))
