"""Whole studies of a simulator that sometimes answers with numbers that mean nothing."""

import re

import numpy as np
import pytest

import distopt as do

CUBE = dict.fromkeys("abcd", do.Real(0, 1))
OPTIMUM = dict.fromkeys("abcd", 0.3)
# From a run's number and how deep it lies in a corner of the cube: what is added to its output.
EXCESS = {
    "penalty": lambda number, depth: 1e3 * (depth > 0),
    "blow-up": lambda number, depth: 10 ** (1 + 15 * depth) * (depth > 0),
    "outlier": lambda number, depth: 1e3 * (number == 14),
    "scattered": lambda number, depth: 10 ** (2 + number % 4) * (number % 10 == 3),
}


def truth(x):
    u = np.array([x[name] for name in "abcd"]) - 0.3
    return float(u @ u + 0.3 * np.sin(3 * (u[0] - u[1])) ** 2)


def study(problem, outputs, kind, budget):
    optimizer = do.Optimizer(problem, seed=1)
    for number in range(budget):
        (trial,) = optimizer.ask()
        excess = kind(number, trial.x["a"] + trial.x["c"] - 1.2)
        optimizer.tell(trial, outputs(trial.x, excess))
    return optimizer.result()


@pytest.mark.parametrize("kind", EXCESS)
def test_the_optimum_is_found_and_predicted(kind):
    problem = do.Problem(CUBE, {"f": "min"})
    result = study(problem, lambda x, excess: {"f": truth(x) + excess}, EXCESS[kind], 45)
    assert truth(result.pick()) < 1e-3
    near = OPTIMUM | {"d": 0.4}
    assert result.predict(near)["f"][0].as_py() == pytest.approx(truth(near), abs=0.01)
    assert result.outlook.foreseen < 0.02
    named = next(text for text in result.caveats if text.startswith("Far out of line"))
    worst = max(result.trials.to_pylist(), key=lambda row: row["f"])
    assert str(worst["id"]) in re.findall(r"\d+", named.partition(": ")[2])


@pytest.mark.parametrize("kind", EXCESS)
def test_a_dirty_constraint_is_still_followed(kind):
    def outputs(x, excess):
        return {"f": truth(x), "stress": 0.5 - x["d"] + excess}

    result = study(do.Problem(CUBE, {"f": "min"}, {"stress": "<= 0"}), outputs, EXCESS[kind], 45)
    assert truth(result.pick()) < 0.2**2 + 2e-3


@pytest.mark.parametrize("kind", [*EXCESS.values(), lambda number, depth: -1e3 * (number == 14)])
def test_a_noisy_study_picks_a_good_design_and_estimates_it(kind):
    rng = np.random.default_rng(0)

    def outputs(x, excess):
        return {"f": truth(x) + excess + rng.normal(0, 0.02)}

    picked = study(do.Problem(CUBE, {"f": "min"}, noisy=True), outputs, kind, 50).pick()
    assert truth(picked) < 0.04
    assert picked["f"] == pytest.approx(truth(picked), abs=0.04)


@pytest.mark.parametrize("noisy", [False, True])
def test_a_narrow_optimum_is_kept(noisy):
    def simulate(x):
        well = sum((x[name] - 0.8) ** 2 for name in "abcd") / 1e-4
        return {"f": truth(x) - 1e3 * np.exp(-well)}

    optimizer = do.Optimizer(do.Problem(CUBE, {"f": "min"}, noisy=noisy))
    optimizer.add(found := dict.fromkeys("abcd", 0.803), simulate(found))
    for _ in range(30):
        (trial,) = optimizer.ask()
        optimizer.tell(trial, simulate(trial.x))
    picked = optimizer.result().pick()
    assert simulate(picked)["f"] <= simulate(found)["f"]
    assert picked["f"] == pytest.approx(simulate(picked)["f"], rel=0.3)


@pytest.mark.parametrize("noisy", [False, True])
def test_a_real_jump_is_predicted_on_both_sides(noisy):
    def simulate(x):
        return {"f": (1 + truth(x)) * (1 if x["a"] < 0.7 else 300)}

    optimizer = do.Optimizer(do.Problem(CUBE, {"f": "min"}, noisy=noisy), method="sobol")
    for trial in optimizer.ask(64):
        optimizer.tell(trial, simulate(trial.x))
    result, designs = optimizer.result(), [OPTIMUM | {"a": a} for a in (0.2, 0.5, 0.85, 0.95)]
    assert len(result.surrogate.wild) > 10
    predicted = result.predict(designs).to_pydict()
    assert predicted["f"] == pytest.approx([simulate(x)["f"] for x in designs], rel=0.1)
    assert min(predicted["p_feasible"]) > 0.9
    assert not any("noisy" in text for text in result.caveats)


@pytest.mark.parametrize("noisy", [False, True])
def test_scattered_wild_values_are_not_predicted_even_at_their_own_designs(noisy):
    optimizer = do.Optimizer(do.Problem(CUBE, {"f": "min"}, noisy=noisy), method="sobol")
    for trial in (trials := optimizer.ask(64)):
        optimizer.tell(trial, {"f": truth(trial.x) + EXCESS["scattered"](trial.id, 0)})
    predicted = optimizer.result().predict([trial.x for trial in trials])["f"].to_pylist()
    assert predicted == pytest.approx([truth(trial.x) for trial in trials], abs=0.15)
