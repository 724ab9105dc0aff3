"""Cheaper levels of a fidelity, and superseded runs, as guides to the truth."""

from dataclasses import replace

import numpy as np
import pytest

import distopt as do
from distopt.core.trials import SUPERSEDED

NAMES = ["a", "b", "c", "d"]
BEST = np.array([0.3, 0.7, 0.6, 0.2])


def problem(levels=("coarse", "fine"), costs=(1, 20), **more):
    variables = {name: do.Real(0, 1) for name in NAMES}
    mesh = {"mesh": do.Fidelity(levels, costs=costs)} if levels else {}
    return do.Problem(variables | mesh, {"y": "min"}, **more)


def truth(x, best=BEST):
    offset = np.array([x[name] for name in NAMES]) - best
    return float((offset**2).sum() + 0.3 * np.sin(5 * offset[0] * offset[1]) ** 2)


def simulate(x):
    """The coarse mesh promises less than any design gives, and at another design."""
    return {"y": truth(x) if x.get("mesh", "fine") == "fine" else 0.8 * truth(x, BEST + 0.04) - 1}


def spend(optimizer, simulate, budget, seconds=None, count=1):
    while optimizer.asked < budget:
        for trial in optimizer.ask(min(count, budget - optimizer.asked)):
            optimizer.tell(trial, simulate(trial.x), seconds=seconds and seconds(trial.x))
    return optimizer.result()


@pytest.fixture(scope="module")
def result():
    return spend(do.Optimizer(problem(), budget=10), simulate, 10)


def test_only_the_last_level_is_on_the_front(result):
    rows = result.trials.to_pylist()
    assert {(row["mesh"], row["status"]) for row in rows} == {
        ("coarse", "approximate"),
        ("fine", "feasible"),
    }
    assert min(row["y"] for row in rows) < 0 < result.pick()["y"] == truth(result.pick())
    assert result.failures == []


def test_a_cheaper_run_counts_as_its_share_and_the_last_run_is_true(result):
    assert 9 < result.counts["feasible"] + result.counts["approximate"] / 20 <= 10
    assert result.trials["mesh"][-1].as_py() == "fine"


def test_it_comes_ten_times_closer_than_without_the_cheap_level(result):
    alone = spend(do.Optimizer(problem(None), budget=10), simulate, 10)
    assert result.pick()["y"] < alone.pick()["y"] / 10


def test_predictions_are_of_the_truth_and_draw_on_the_cheap_level(result):
    designs = [dict(zip(NAMES, x, strict=True)) for x in np.random.default_rng(0).random((30, 4))]
    true_only = [record for record in result.records if record.trial.x["mesh"] == "fine"]

    def error(study):
        predicted = study.predict(designs)["y"].to_numpy()
        return np.abs(predicted - list(map(truth, designs))).mean()

    assert error(result) < 0.5 * error(do.Result(result.problem, true_only))


def test_a_useless_level_is_soon_left_alone():
    def useless(x):
        return simulate(x) if x["mesh"] == "fine" else {"y": np.sin(9 * x["a"]) + x["d"]}

    result = spend(do.Optimizer(problem(), budget=30), useless, 30)
    assert result.counts["feasible"] >= 26
    assert result.pick()["y"] < 0.01


def test_failures_of_the_cheap_level_spare_true_runs():
    def failing(x):
        return None if x["a"] + x["b"] > 1.1 or x["c"] < 0.3 else simulate(x)

    rows = spend(do.Optimizer(problem(), budget=9), failing, 9).trials.to_pylist()
    failed = [row["mesh"] for row in rows if row["status"] == "infeasible"]
    assert failed.count("fine") <= 1 < failed.count("coarse")


def test_failures_of_the_cheap_level_alone_do_not_hide_the_optimum():
    def failing(x):
        return None if x["mesh"] == "coarse" and x["a"] < 0.55 else simulate(x)

    assert spend(do.Optimizer(problem(), budget=26), failing, 26).pick()["a"] < 0.4


def test_without_costs_the_durations_are_used():
    optimizer = do.Optimizer(problem(costs=None), budget=6)
    result = spend(optimizer, simulate, 6, lambda x: 100.0 if x["mesh"] == "fine" else 10.0)
    assert optimizer.shares.tolist() == pytest.approx([1, 0.1])
    assert result.counts["approximate"] >= 10
    assert 5 < result.counts["feasible"] + result.counts["approximate"] / 10 <= 6


def test_three_levels_in_batches_repeat_no_run():
    three = problem([8, 4, 2], [1, 3, 20], constraints={"g": "<= 0"})

    def meshed(x):
        return {"y": truth(x, BEST + 0.01 * (x["mesh"] - 2)), "g": x["a"] - 0.25 + x["mesh"] / 99}

    result = spend(do.Optimizer(three, budget=12), meshed, 12, count=4)
    designs = [tuple(record.trial.x.values()) for record in result.records]
    assert len(set(designs)) == len(designs)
    assert set(result.trials["mesh"].to_pylist()) == {8, 4, 2}
    assert result.pick()["mesh"] == 2 and result.pick()["y"] < 0.03


@pytest.mark.parametrize("method", ["sobol", "nsga2", "guided-ga", "adaptive"])
def test_other_methods_run_the_true_level_and_ignore_the_rest(method):
    optimizer = do.Optimizer(problem(), method)
    optimizer.add(dict.fromkeys(NAMES, 0.5) | {"mesh": "coarse"}, {"y": -100})
    result = spend(optimizer, simulate, 12)
    assert result.counts["feasible"] == 12 == len(optimizer.history)


def test_superseded_runs_guide_the_search_and_stay_off_the_front():
    plain = problem(None)
    old = spend(do.Optimizer(plain), lambda x: simulate(x | {"mesh": "coarse"}), 30)
    optimizer = do.Optimizer(plain)
    optimizer.restore([replace(r, excluded=SUPERSEDED, version=1) for r in old.records], [])
    result = spend(optimizer, simulate, 38)
    assert result.counts["excluded"] == 30
    assert 0 < result.pick()["y"] < spend(do.Optimizer(plain), simulate, 16).pick()["y"]


def test_a_stored_study_in_batches_resumes_as_if_never_stopped(tmp_path):
    def run(folder, stop_after=None):
        def stop(row):
            if row["id"] == stop_after:
                raise KeyboardInterrupt

        options = {"budget": 5, "batch": 3, "workers": 0, "progress": False}
        return do.optimize(
            problem(), simulate, directory=tmp_path / folder, callback=stop, **options
        )

    whole = run("whole")
    with pytest.raises(KeyboardInterrupt):
        run("cut", stop_after=16)
    resumed = run("cut")
    assert [r.trial for r in resumed.records] == [r.trial for r in whole.records]
    assert (whole.stopped, whole.standing.done, whole.standing.state) == ("budget", 5, "finished")


def test_a_true_level_that_never_works_stops_the_study_at_no_cost(tmp_path):
    def broken(x):
        return {"y": {"coarse": truth(x)}[x["mesh"]]}

    with pytest.raises(do.SetupError, match="No design has worked at the true level"):
        do.optimize(problem(), broken, budget=30, workers=0, directory=tmp_path, progress=False)
    assert do.load(tmp_path).counts["failed"] == 0


def test_with_noise_only_true_runs_are_picked_and_their_values_are_estimated():
    rng = np.random.default_rng(0)

    def noisy(x):
        return {"y": simulate(x)["y"] + rng.normal(0, 0.02), "g": x["a"] - 0.25}

    optimizer = do.Optimizer(problem(noisy=True, constraints={"g": "<= 0"}), budget=12)
    pick = spend(optimizer, noisy, 12).pick()
    assert pick["mesh"] == "fine" and truth(pick) < 0.06
    assert pick["y"] == pytest.approx(truth(pick), abs=0.05)


def test_an_export_imports_again_with_its_levels(result, tmp_path):
    from distopt.tables import write_results

    write_results(result, tmp_path / "runs.csv")
    again = do.optimize(
        problem(), simulate, budget=1, workers=0, initial=tmp_path / "runs.csv", progress=False
    )
    assert again.counts["approximate"] == result.counts["approximate"]
    assert again.counts["feasible"] == result.counts["feasible"] + 1


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: do.Fidelity([2]), "2 to 10 levels"),
        (lambda: do.Fidelity([8, 8]), "twice"),
        (lambda: do.Fidelity([8, "fine"]), "all numbers or all texts"),
        (lambda: do.Fidelity([8, 2], costs=[1]), "a cost for each"),
        (lambda: do.Fidelity([2, 8], costs=[1, 0.1]), "cheapest level first"),
        (lambda: problem([8, 2], rules=["mesh < a"]), "is a fidelity"),
        (
            lambda: problem().replace(variables=problem().variables | {"n": do.Fidelity([1, 2])}),
            "one fidelity",
        ),
    ],
)
def test_a_wrong_declaration_is_explained(declare, message):
    with pytest.raises(do.InputError, match=message):
        declare()
