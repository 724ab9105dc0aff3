"""The benchmark's own arithmetic, on which every published figure rests."""

from dataclasses import replace
from functools import partial

import moocore
import numpy as np
import pytest
from bench import figures, measures, own, store, suite
from bench.cube import Cube
from bench.runs import Run
from bench.session import Session, Trace, shares

SOBOL = partial(own.run, method="sobol")


@pytest.mark.parametrize("name", ["srn", "panel", "many", "pressure-vessel"])
def test_running_shares_match_hypervolumes_computed_afresh(name):
    benchmark = suite.find(name)[1]
    trace = Session(benchmark, 1000, 150).run(SOBOL)
    reference = benchmark.problem.signs * list(benchmark.problem.reference.values())
    curve = shares(benchmark, trace)
    assert len(curve) == 150
    assert 0 < curve[-1] < 1
    for n in (100, 150):
        seen = trace.objectives[:n]
        volume = moocore.hypervolume(seen[~np.isnan(seen[:, 0])], ref=reference)
        assert curve[n - 1] == pytest.approx(volume / benchmark.best_hypervolume)


def test_a_run_ends_at_the_first_evaluation_with_the_level():
    bnh = suite.find("bnh")[1]
    curve = shares(bnh, Session(bnh, 0, 1000, stop_share=0.8).run(SOBOL))
    assert measures.evaluations_to(curve, 0.8) == len(curve) < 1000


def test_numeric_constraints_score_as_binary_ones_do():
    binary, numeric = (Run("sobol", setting, "srn", 0).trace() for setting in ("plain", "values"))
    assert np.isnan(binary.objectives).any()
    np.testing.assert_array_equal(binary.objectives, numeric.objectives)


def test_a_method_sees_noise_and_the_score_does_not():
    case = replace(suite.find("noisy")[1], initial_size=2000)
    seen = []
    trace = Session(case, 0, 2001).run(lambda session: seen.extend(session.initial()))
    worked = [outputs is not None for _, outputs in seen]
    errors = trace.objectives[worked] - [list(outputs.values()) for _, outputs in seen if outputs]
    assert errors.std() == pytest.approx(case.noise, rel=0.15)


@pytest.mark.parametrize("case", suite.group("tuning"), ids=lambda case: case.name)
def test_models_give_the_same_for_columns_as_for_single_designs(case):
    cube = Cube(case.problem)
    points = np.random.default_rng(0).random((5, cube.size))
    columns = case.simulate.model(cube.columns(points))
    for row, point in enumerate(points):
        design = cube.design(point)
        assert cube.design(cube.point(design)) == pytest.approx(design)
        assert case.simulate.model(design) == pytest.approx({k: v[row] for k, v in columns.items()})


def test_misses_stay_in_the_median():
    assert measures.counts_text([10, 20, np.inf]) == "20, 1 of 3 missed"
    assert measures.counts_text([10, np.inf, np.inf]) == "missed, 2 of 3 missed"


@pytest.fixture
def record(tmp_path, monkeypatch):
    """Store a run of a one-objective problem that has `share` from evaluation `at` onwards."""
    monkeypatch.setattr(store, "RESULTS", tmp_path)
    for name in ("traces", "curves"):
        monkeypatch.setattr(figures, name, getattr(figures, name).__wrapped__)
    case = suite.find("pressure-vessel")[1]

    def save(method, seed, at, share):
        objectives = np.full((case.budget, 1), np.nan)
        objectives[at - 1] = case.problem.reference["y1"] - share * case.best_hypervolume
        store.save(Run(method, "plain", case.name, seed), Trace(objectives, np.ones(case.budget)))
        return case

    return save


def test_a_race_is_against_the_best_peer_and_starts_after_the_initial_design(record):
    record("pymoo", 0, at=11, share=0.5)
    record("botorch", 0, at=50, share=0.9)
    record("botorch", 1000, at=11, share=1.0)
    for seed, at in enumerate([12, 20, 70]):
        case = record("distopt", seed, at, share=0.895)
    race = figures.race(case)
    assert (race.peer, race.theirs, race.ours, race.ratio) == ("botorch", 40, 10, 0.25)
    assert figures.race(case, same_seeds=True).ours == 2


def test_a_lost_race_is_a_miss(record):
    record("botorch", 0, at=50, share=0.9)
    race = figures.race(record("distopt", 0, at=11, share=0.88))
    assert (race.ours, race.ratio) == (np.inf, 70 / 40)
