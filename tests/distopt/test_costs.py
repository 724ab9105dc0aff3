import math
import re

import numpy as np
import pytest
from scipy import stats

import distopt as do
from distopt.costs import Constant, LogNormal, Stragglers, Uniform, cost_of, costs_of

PROBLEM = do.Problem(
    {"ribs": do.Integer(2, 12), "alloy": do.Choice(["2024", "7075"])}, {"mass": "min"}
)
DESIGN = {"ribs": 4, "alloy": "7075"}


def drawn(sim_time, count=3000, seed=0):
    costs = costs_of(sim_time, seed, PROBLEM)
    return np.array([costs(do.Trial(i, DESIGN)) for i in range(count)])


@pytest.mark.parametrize(
    ("spec", "cost"),
    [
        (600, Constant(600)),
        ("600", Constant(600)),
        (" 1h 30min ", Constant(5400)),
        ("10m,infeasible=0.1", Constant(600, infeasible=0.1)),
        ("lognormal:10m", LogNormal(600, 1)),
        ("Log-Normal: 10 min, Sigma = 0.5", LogNormal("10m", 0.5)),
        ("uniform:5m,15m,infeasible=0", Uniform(300, 900, infeasible=0)),
        ("stragglers:1m,factor=4,share=0.2", Stragglers(60, 0.2, 4)),
    ],
)
def test_text_means_what_the_object_does(spec, cost):
    assert cost_of(spec) == cost


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("", "Write it like"),
        ("soon", "Write it like"),
        ("1,5m", "Write it like"),
        ("lognormal:1,5", "Write it like"),
        ("0:10:00", "Write it like"),
        ("lognormal:10m,spread=1", "Write it like"),
        ("lognormal:10m,sigma=wide", "Write it like"),
        ("lognormel:10m", "Did you mean 'lognormal'"),
        ("lognormal:10m,sigma=-1", "`sigma` of `sim_time` must be 0 to 5"),
        ("stragglers:1m,share=5", "`share` of `sim_time` must be 0 to 1"),
        ("uniform:9,3", "shorter time first"),
        ("formula:rib * 2", "Did you mean 'ribs'"),
        ("formula:__import__('os')", "not arithmetic"),
        ("formula:1 - ribs", "must be 0 to"),
        ("formula:log(4 - ribs)", "finite"),
        ("recorded:nowhere", "no study in nowhere"),
        ("1" * 20_000, "the limit is"),
        (-1, "must be 0 to"),
        (math.nan, "finite"),
        (True, "finite number"),
        (lambda x: x["rib"], "raised KeyError('rib')"),
        (lambda x: None, "finite number"),
    ],
    ids=lambda value: str(value)[:24] if not callable(value) else "function",
)
def test_a_wrong_cost_is_refused_with_its_cause(spec, words):
    with pytest.raises(do.InputError, match=re.escape(words)):
        drawn(spec, 1)


@pytest.mark.parametrize(
    ("spec", "law"),
    [
        ("lognormal:2,sigma=0.7", stats.lognorm(0.7, scale=2 / stats.lognorm(0.7).mean())),
        ("uniform:1m,3m", stats.uniform(60, 120)),
    ],
)
def test_durations_follow_their_distribution(spec, law):
    assert stats.kstest(drawn(spec)[:, 0], law.cdf).pvalue > 0.01


def test_stragglers_are_a_share_of_the_runs():
    seconds = drawn("stragglers:3,share=0.1,factor=5")[:, 0]
    assert set(seconds) == {3, 15}
    assert stats.binomtest(int((seconds == 15).sum()), len(seconds), 0.1).pvalue > 0.01


def test_durations_depend_on_seed_and_trial_but_not_on_the_order():
    costs, first = costs_of("lognormal:1,infeasible=0.25", 3), drawn("lognormal:1", seed=3)[:, 0]
    for i in (2999, 5, 1024, 5):
        assert costs(do.Trial(i, {})) == (first[i], first[i] / 4)
    assert len({*first, *drawn("lognormal:1", seed=4)[:, 0]}) == 2 * len(first)


def test_a_cost_can_depend_on_the_design():
    spec = "formula:max(ribs, 3) ** 2 + 100 * (alloy == '7075'), infeasible=0.5"
    assert drawn(spec, 1).tolist() == [[116, 58]]
    assert drawn(lambda x: 2 * x["ribs"], 1).tolist() == [[8, 8]]


def test_recorded_durations_keep_rejections_apart(tmp_path):
    result = do.optimize(
        PROBLEM,
        lambda x: {"mass": 1.0} if x["ribs"] > 4 else None,
        budget=22,
        method="sobol",
        sim_time=lambda x: x["ribs"],
        clock="virtual",
        directory="runs/pilot",
        progress=False,
    )
    elsewhere = cost_of("recorded:pilot", tmp_path / "runs")
    for source in (result, "recorded:runs/pilot", tmp_path / "runs/pilot", elsewhere):
        worked, failed = drawn(source, 300).T
        assert (set(worked), set(failed)) == (set(range(5, 13)), {2, 3, 4})
