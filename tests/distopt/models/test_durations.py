import numpy as np
import pytest

import distopt as do
from distopt.models.durations import Durations

PROBLEM = do.Problem({name: do.Real(0, 1) for name in "abcd"}, {"f": "min"})
X, UNSEEN = np.random.default_rng(0).random((2, 100, 4))


def usual(x):
    return 60 * 30 ** x[:, 0]


def fit(seconds, failed=False):
    optimizer = do.Optimizer(PROBLEM)
    for row, taken, lost in np.broadcast(range(len(X)), seconds, failed):
        x = dict(zip("abcd", X[row], strict=True))
        optimizer.add(x, TimeoutError() if lost else {"f": X[row, 1]}, seconds=taken)
    return Durations.fit(optimizer.history)


def test_nine_in_ten_new_runs_end_within_the_long_run():
    scatter, later = np.exp(np.random.default_rng(1).normal(0, 0.3, (2, 100)))
    durations = fit(usual(X) * scatter)
    assert 0.8 <= np.mean(usual(UNSEEN) * later <= durations.long_run(UNSEEN)) <= 0.97


def test_quick_failures_do_not_make_designs_look_quick():
    failed = X[:, 1] > 0.6
    durations = fit(np.where(failed, 1.0, usual(X)), failed)
    np.testing.assert_allclose(durations.long_run(UNSEEN), usual(UNSEEN), rtol=0.1)


def test_timeouts_show_where_runs_are_slow_though_all_others_take_the_same():
    failed = X[:, 0] > 0.7
    durations = fit(np.where(failed, 600.0, 60.0), failed)
    slow, quick = UNSEEN[UNSEEN[:, 0] > 0.8], UNSEEN[UNSEEN[:, 0] < 0.6]
    assert np.median(durations.long_run(slow)) >= 600 > 150 > np.median(durations.long_run(quick))


def test_a_timeout_is_a_lower_bound_and_not_the_duration():
    durations = fit(usual(X).clip(max=600), usual(X) > 600)
    assert durations.long_run(np.array([[1, 0.5, 0.5, 0.5]])) > 1200


@pytest.mark.parametrize("seed", range(5))
def test_chance_is_not_taken_for_a_pattern(seed):
    seconds = np.random.default_rng(seed).lognormal(5, 1, 100)
    assert (fit(seconds).long_run(UNSEEN) == np.sort(seconds)[90]).all()
