import itertools
import os
import re
import signal
from dataclasses import replace
from pathlib import Path

import moocore
import numpy as np
import pyarrow.parquet as pq
import pytest

import distopt as do
from distopt.costs import cost_of
from distopt.runtime import sweep, workload
from distopt.runtime.runs import SimulatedRun
from distopt.runtime.store import TraceStore

BNH = do.problems.get("bnh")
SMALL = {"methods": "sobol", "workers": 2, "sim_times": "1h", "seeds": 1, "budget": 12}
QUIET = {"jobs": 0, "progress": False}


def stored(comparison):
    return {f.name: f.stat().st_mtime_ns for f in comparison.directory.glob("traces/*.npz")}


def logged(x):
    with Path("calls").open("a") as calls:
        calls.write(f"{x}\n")
    return BNH.simulate(x)


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    return sweep(
        "bnh",
        methods=["bayes", do.NSGA2(population=10), "sobol"],
        batches=[None, 4],
        workers=[1, 4],
        sim_times="1h",
        seeds=2,
        budget={"bayes": 48, "nsga2": 120, "sobol": 12},
        levels=[0.7, 0.9],
        directory=tmp_path_factory.mktemp("sweep"),
        **QUIET,
    )


@pytest.mark.parametrize("cost", ["lognormal:1m,infeasible=0.2", "formula:1 + x1 ** 2"])
@pytest.mark.parametrize("workers", [1, 3, 16])
def test_a_replayed_trace_equals_a_run_with_those_costs(cost, workers):
    def ticks():
        return itertools.count(step=0.5).__next__

    bnh, cost = workload.built_in(BNH, None), cost_of(cost)
    free = SimulatedRun(do.NSGA2(population=8), seed=1, budget=30, batch=8, workers=8)
    trace = free.trace(bnh, ticks())
    direct = replace(free, workers=workers, cost=cost).trace(bnh, ticks())
    durations = trace.durations(trace.trials(BNH.problem.space), cost.bind(1, BNH.problem))
    np.testing.assert_array_equal(trace.x, direct.x)
    np.testing.assert_allclose(trace.replay(durations, workers), direct.clock, rtol=1e-9)


@pytest.mark.parametrize("batch", [None, 5])
def test_time_to_a_level_is_that_of_a_study_run_by_itself(batch):
    cost, budget = "lognormal:1h", 150
    axes = {"workers": 3, "sim_times": cost, "seeds": [4], "levels": 0.8, "batches": [batch]}
    (row,) = sweep("bnh", methods="sobol", budget=budget, **axes, **QUIET).runs.to_pylist()
    options = {"workers": 3, "sim_time": cost, "seed": 4, "batch": batch, "budget": budget}
    options |= {"method": "sobol", "clock": "virtual", "initial": BNH.initial_designs(4)}
    trials = do.optimize(BNH.problem, BNH.simulate, progress=False, **options).trials
    trials = trials.sort_by("id" if batch else "trial_finished").to_pylist()
    for count in range(batch or 1, budget, batch or 1):
        y = [[t["y1"], t["y2"]] for t in trials[:count] if t["status"] == "feasible"]
        if y and moocore.hypervolume(y, ref=[200, 50]) >= 0.8 * BNH.best_hypervolume:
            break
    assert row["evaluations"] == count
    assert row["seconds"] == pytest.approx(max(t["trial_finished"] for t in trials[:count]), abs=5)


def test_synchronous_rows_follow_the_formula(comparison):
    rows = [row for row in comparison.runs.to_pylist() if row["batch"] and row["reached"]]
    assert len(rows) >= 8
    for row in rows:
        assert row["rounds"] == row["evaluations"] / row["workers"]
        formula = 3600 * row["rounds"] + row["algorithm_seconds"]
        assert row["seconds"] == pytest.approx(formula, 1e-12)


def test_the_tables_agree_with_the_runs(comparison):
    runs = pq.read_table(comparison.table_path)
    assert runs.equals(comparison.runs)
    assert len(runs) == 3 * 2 * 2 * 2 * 2
    keys, times = ("method", "batch", "workers", "level"), {}
    for row in comparison.summary.to_pylist():
        own = [r["seconds"] for r in runs.to_pylist() if all(r[k] == row[k] for k in keys)]
        assert row["misses"] == own.count(None)
        assert row["seconds"] == (None if None in own else pytest.approx(np.median(own)))
        times[tuple(row[k] for k in keys)] = row["seconds"]
    assert times["sobol", None, 4, 0.9] is None
    for row in comparison.best.to_pylist():
        rivals = [t for key, t in times.items() if key[2:] == (row["workers"], 0.9) and t]
        assert (row["method"], row["seconds"]) == ("bayes", min(rivals))
    speed_ups = {tuple(r[k] for k in keys): r["speed_up"] for r in comparison.speed_up.to_pylist()}
    alone = min(times["bayes", batch, 1, 0.9] for batch in (None, 4))
    assert speed_ups["bayes", 4, 4, 0.9] == pytest.approx(alone / times["bayes", 4, 4, 0.9])


def test_the_recommendation_is_one_sentence(comparison):
    assert re.fullmatch(
        r"With 4 workers and simulations of 1 h, run bayes [\w ]+: it reaches 90% of the best "
        r"known hypervolume in about [\d.]+ h and \d+ evaluations, [^.]*(\.\d)?[^.]*nsga2[^.]*\.",
        comparison.recommendation,
    )
    assert comparison.recommend(workers=1).startswith("With 1 worker and")
    with pytest.raises(do.InputError, match="3 was not swept"):
        comparison.recommend(workers=3)


def test_methods_are_level_at_their_break_even_time():
    axes = {"methods": ["bayes", "nsga2"], "batches": 5, "workers": 1, "seeds": 1, "levels": 0.9}
    (row,) = sweep("bnh", sim_times=1, **axes, **QUIET).break_even.to_pylist()
    assert row["verdict"] == "above"
    ours, theirs = sweep("bnh", sim_times=row["seconds"], **axes, **QUIET).runs["seconds"]
    assert ours.as_py() == pytest.approx(theirs.as_py(), 1e-9)


def test_a_sweep_makes_only_the_runs_that_it_lacks():
    def swept(**changes):
        return stored(sweep("bnh", **SMALL | {"batches": 4} | changes, **QUIET))

    first = swept()
    assert swept(workers=[1, 8], sim_times=[1, "lognormal:2m"]) == first
    more = swept(seeds=2)
    assert len(more) == 2
    assert first.items() < more.items()
    assert len(swept(budget=13)) == 3
    damaged = Path("runs/runtime-bnh/traces", *first)
    damaged.write_bytes(b"PK")
    swept()
    assert len(TraceStore(damaged.parent).load(damaged.stem)[0]["ids"]) == 12


def test_an_interrupt_keeps_the_finished_runs():
    calls = itertools.count()

    def simulate(x):
        if next(calls) == 15:
            os.kill(os.getpid(), signal.SIGINT)
        return BNH.simulate(x)

    with pytest.raises(KeyboardInterrupt, match="1 run stored"):
        sweep(replace(BNH, simulate=simulate), **SMALL | {"seeds": 3}, batches=4, **QUIET)
    assert len(list(Path("runs/runtime-bnh/traces").glob("*.npz"))) == 1


def test_a_real_solver_runs_only_when_asked():
    with pytest.raises(do.InputError, match="real=True"):
        sweep(BNH.problem, logged, **SMALL, **QUIET)
    assert not list(Path().iterdir())


def test_a_real_solver_solves_a_design_once_and_is_charged_each_time():
    axes = SMALL | {"workers": [1, 2], "batches": [None, 4]}
    runs = sweep(BNH.problem, logged, real=True, **axes, **QUIET).runs.to_pylist()
    assert len(Path("calls").read_text().splitlines()) == 12
    for row in runs:
        assert row["run_seconds"] == pytest.approx(12 * 3600 / row["workers"], abs=5)


def test_a_real_solver_gets_designs_that_its_formats_keep():
    Path("deck").write_text("f = {{ x:.2f }}\n")
    problem = do.Problem({"x": do.Real(0, 1)}, {"f": "min"})
    solver = do.Program("cat deck", templates="deck", results="stdout")
    found = sweep(problem, solver, real=True, initial=[{"x": 0.123}], **SMALL, **QUIET)
    worked = [run.trace.worked.sum() for runs in found.seed_runs.values() for run in runs]
    assert worked == [12, 12]


def test_runs_share_an_inferred_reference_and_the_best_that_any_found():
    problem, axes = BNH.problem.replace(reference=None), SMALL | {"seeds": 3, "budget": 40}
    found = sweep(problem, BNH.simulate, real=True, batches=4, levels=1, **axes, **QUIET)
    reference, rows = list(found.reference.values()), found.runs.to_pylist()
    (seed_runs,) = found.seed_runs.values()
    for row, run in zip(rows, seed_runs, strict=True):
        y = run.trace.y[run.trace.worked]
        assert row["hypervolume"] == pytest.approx(moocore.hypervolume(y, ref=reference))
    best = max(row["hypervolume"] for row in rows)
    assert [row["reached"] for row in rows] == [row["hypervolume"] == best for row in rows]
    assert f"the best that any run found, {best:.6g}" in found.notes[0]
    assert "no method reaches 100% of the best hypervolume that any" in found.recommendation


def test_a_problem_with_nothing_feasible_says_so():
    problem = BNH.problem.replace(reference=None)
    found = sweep(problem, lambda x: None, real=True, **SMALL, **QUIET)
    assert not any(found.runs["reached"].to_pylist())
    assert "No run found a feasible design" in found.report().read_text()


def test_runs_on_ray_survive_a_crash_and_match_those_made_here(embedded_ray):
    simulate = BNH.simulate

    def crashing_once(x):
        if not Path("crashed").exists():
            Path("crashed").touch()
            os._exit(1)
        return simulate(x)

    axes = SMALL | {"seeds": 3, "batches": 4, "progress": False}
    there = sweep(BNH.problem, crashing_once, real=True, jobs=1, directory="there", **axes)
    here = sweep(BNH.problem, simulate, real=True, jobs=0, directory="here", **axes)
    assert Path("crashed").exists()
    assert there.runs["hypervolume"] == here.runs["hypervolume"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"methods": "bays"}, "Did you mean 'bayes'"),
        ({"workers": [4, 0]}, "`workers` must be at least 1"),
        ({"workers": []}, "`workers` must have 1 to"),
        ({"batches": "sync"}, "`batches` must be a whole number"),
        ({"levels": 95}, "shares above 0 and at most 1"),
        ({"budget": {"nsga": 5}}, "'nsga', which is not swept"),
        ({"seeds": 5000, "workers": range(1, 9)}, "the limit is 100,000"),
        ({"seeds": range(10**12)}, "`seeds` must have 1 to"),
        ({"sim_times": "formula:x3"}, "no variable 'x3'"),
        ({"best_hypervolume": -1}, "must be above 0"),
        ({"real": True}, "your own problem only"),
    ],
)
def test_wrong_axes_are_refused_before_anything_is_made(changes, words):
    with pytest.raises(do.InputError, match=re.escape(words)):
        sweep("bnh", **SMALL | changes, **QUIET)
    assert not list(Path().iterdir())


def test_the_advice_is_for_the_fewest_workers_that_are_about_as_quick(tmp_path):
    axes = {"methods": "sobol", "batches": "async", "sim_times": "1h", "seeds": 1, "levels": 0.2}
    found = sweep("bnh", workers=[1, 64, 256], budget=60, directory=tmp_path, **axes, **QUIET)
    assert found.recommendation.startswith("With 64 workers")
    assert found.recommendation.endswith("up to 256, would not get there a tenth sooner.")
    assert "More workers" not in found.recommend(workers=1)


def test_under_a_time_limit_no_result_counts_that_came_later(tmp_path):
    axes = {"methods": "bayes", "batches": ["async", 4], "workers": 2, "seeds": 1}
    axes |= {"sim_times": "formula:60 + 20*abs(x1)", "levels": [0.3, 0.999], "directory": tmp_path}
    rows = sweep("bnh", time_limit="40m", **axes, **QUIET).runs.to_pylist()
    assert [row["reached"] for row in rows] == [True, False] * 2
    assert all(1200 < row["run_seconds"] <= 2400 for row in rows)
    with pytest.raises(do.InputError, match="time_limit"):
        sweep("bnh", time_limit="soon", **axes, **QUIET)
