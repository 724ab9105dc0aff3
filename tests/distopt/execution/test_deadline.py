"""Studies under a time limit, on the virtual clock, whose durations depend on the design."""

import math

import numpy as np
import pytest

import distopt as do
from distopt.costs import costs_of
from distopt.execution.in_memory import run_in_memory
from distopt.simulators.python.function import Function

PROBLEM = do.Problem({name: do.Real(0, 1) for name in "abc"}, {"f": "min", "g": "min"})


def simulate(x):
    bowl = (x["b"] - 0.3) ** 2 + (x["c"] - 0.6) ** 2
    return {"f": x["a"] + bowl, "g": 1 - x["a"] + bowl}


def tenfold(x):
    return 100 * 10 ** x["a"]


def run(sim_time, time_limit=math.inf, method="bayes", budget=500, workers=1, batch=None):
    return run_in_memory(
        do.Optimizer(PROBLEM, method, budget=budget),
        Function(simulate),
        workers=workers,
        batch=batch,
        costs=costs_of(sim_time, 0),
        time_limit=time_limit,
        cpu_clock=lambda: 0.0,
    )


def designs(result):
    return [record.trial.x for record in result.records]


def test_bayes_starts_with_quick_designs_and_gets_to_the_slow_end_of_the_front():
    limited, plain = run(tenfold, 15_000), run(tenfold, budget=18)
    for part in (slice(5, 10), slice(10, 18)):
        ours, theirs = (sum(map(tenfold, designs(result)[part])) for result in (limited, plain))
        assert ours < 0.7 * theirs
    assert limited.history.x[limited.history.front, 0].max() > 0.8


@pytest.mark.parametrize("method", ["bayes", "sobol", do.NSGA2(population=8)])
def test_every_run_that_starts_ends_in_time_and_quick_ones_use_the_last_minutes(method):
    result = run(tenfold, 3000, method, workers=4)
    assert result.stopped == "time limit"
    assert len(result.ledger.attempts) == len(result.records)
    assert len(result.ledger.pending) <= 4
    slow = np.quantile([record.seconds for record in result.records], 0.9)
    assert max(record.started for record in result.records) > 3000 - slow


@pytest.mark.parametrize("sim_time", [100, "uniform:90,110"])
def test_durations_that_hardly_vary_change_no_design(sim_time):
    limited = designs(run(sim_time, 2500, budget=30))
    assert len(limited) > 14
    assert limited == designs(run(sim_time, budget=30))[: len(limited)]


def test_a_limit_that_leaves_room_for_the_whole_budget_changes_no_design():
    assert designs(run(tenfold, 1e6, budget=18)) == designs(run(tenfold, budget=18))


def test_batches_repeat_whatever_the_limit_and_the_durations(tmp_path):
    options = {"budget": 24, "batch": 4, "workers": 2, "clock": "virtual", "progress": False}
    whole = do.optimize(PROBLEM, simulate, sim_time=1, directory=tmp_path / "whole", **options)
    options |= {"sim_time": tenfold, "time_limit": 2200, "directory": tmp_path / "cut"}
    calls = [do.optimize(PROBLEM, simulate, **options) for _ in range(5)]
    assert calls[0].stopped == "time limit"
    assert designs(calls[-1]) == designs(whole)


def test_ask_gives_designs_that_fit_the_seconds_left():
    optimizer = do.Optimizer(PROBLEM)
    for row in np.random.default_rng(0).random((20, 3)):
        x = dict(zip("abc", row, strict=True))
        optimizer.add(x, simulate(x), seconds=tenfold(x))
    assert max(tenfold(trial.x) for trial in optimizer.ask(4, seconds_left=200)) <= 200
    assert optimizer.ask(1, seconds_left=50) == []
    with pytest.raises(do.InputError, match="`seconds` must be at least 0"):
        optimizer.add(x, None, seconds=-1)
    assert len(optimizer.pending) == 4
