import numpy as np
import pytest

import distopt as do
from distopt.core import tuning
from distopt.methods.bayes.acquisition import Acquisition
from distopt.methods.bayes.context import Context
from distopt.methods.bayes.visited import Visited
from distopt.models.surrogate import Surrogate

PROBLEM = do.Problem({"a": do.Real(0, 1), "b": do.Real(0, 1)}, {"f": "min", "g": "min"})


def simulate(x):
    a, b = x["a"], x["b"]
    if a + b > 1.3:
        return None
    return {"f": (a - 0.3) ** 2 + (b - 0.4) ** 2, "g": (a - 0.7) ** 2 + (b - 0.8) ** 2}


def study(method):
    optimizer = do.Optimizer(PROBLEM, method)
    for _ in range(7):
        for trial in optimizer.ask(3, seconds_left=1e4):
            optimizer.tell(trial, simulate(trial.x), seconds=10 ** (2 * trial.x["a"]))
    return optimizer.history


@pytest.fixture(scope="module")
def history():
    return study("bayes")


@pytest.mark.parametrize("term", do.Bayes.terms)
def test_each_term_can_be_switched_off(history, term):
    class Ablated(do.Bayes):
        terms = tuple(other for other in do.Bayes.terms if other is not term)

    x = study(Ablated()).x
    assert x.shape == history.x.shape
    assert (x != history.x).any()


def test_each_term_can_be_measured_and_reads_the_table_of_constants(history, monkeypatch):
    rng = np.random.default_rng(0)
    surrogate, x = Surrogate.fit(history[:15], rng), rng.random((200, 2))
    monkeypatch.setattr(tuning, "RISK_POWER", 0)
    context = Context(surrogate, rng)
    acquisition = Acquisition(do.Bayes.terms, context)
    context.add_pending(x[:1])
    terms = acquisition.by_term(x)
    np.testing.assert_allclose(
        np.exp(terms["feasibility"]), surrogate.failure.p_success(x), atol=1e-12
    )
    assert terms["pending_distance"].argmin() == 0
    np.testing.assert_allclose(acquisition(x), np.sum(list(terms.values()), axis=0))


def test_a_run_that_crashed_by_chance_leaves_its_place_unvisited():
    optimizer = do.Optimizer(PROBLEM, "sobol")
    for trial in optimizer.ask(40):
        optimizer.tell(trial, RuntimeError("licence") if trial.id == 7 else simulate(trial.x))
    history = optimizer.history
    unvisited = Visited(history).spacing(history.x) > 1e-6
    assert np.flatnonzero(unvisited).tolist() == [7]


def test_an_explorer_wins_with_a_higher_score():
    def corner(context, turn, count, best):
        return np.zeros((1, 2)), np.array([best + 1])

    class Exploring(do.Bayes):
        explorers = (corner,)

    assert [0, 0] in study(Exploring()).x[10:12].tolist()
