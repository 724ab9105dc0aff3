"""`bayes` with conditional variables and ordered choices."""

import numpy as np
import pytest

import distopt as do
from distopt.core.variables import describe, rebuild

SIZES = [round(0.8 * 1.14**k, 2) for k in range(27)]


def designs(variables, simulate, budget, seed=0):
    optimizer, seen = do.Optimizer(do.Problem(variables, {"f": "min"}), seed=seed), []
    for _ in range(budget):
        [trial] = optimizer.ask()
        optimizer.tell(trial, {"f": simulate(trial.x)})
        seen.append(trial.x)
    return seen


def test_the_initial_design_visits_a_rare_branch():
    variables = {
        "a": do.Choice(list("pqrstu")),
        "b": do.Choice(list("pqrstu"), when="a == 'p'"),
        "c": do.Real(0, 1, when="b == 'p'"),
        "d": do.Real(0, 1),
    }
    for seed in range(4):
        assert {len(x) for x in designs(variables, lambda x: x["d"], 10, seed)} == {2, 3, 4}


def test_it_finds_the_best_of_three_kinds():
    floors = {"a": 0.5, "b": 0.0, "c": 0.25}
    variables = {"kind": do.Choice(list(floors))}
    variables |= {f"{k}{i}": do.Real(0, 1, when=f"kind == '{k}'") for k in floors for i in range(3)}

    def simulate(x):
        own = np.array([x[f"{x['kind']}{i}"] for i in range(3)])
        return floors[x["kind"]] + 3 * np.sum((own - [0.2, 0.8, 0.3]) ** 2)

    assert min(map(simulate, designs(variables, simulate, 40))) < 0.02


def test_sizes_are_searched_by_value_however_they_are_listed():
    def simulate(x):
        return sum(
            x[name] + load / x[name] for name, load in zip("abcd", (2, 9, 30, 90), strict=True)
        )

    shuffled = np.random.default_rng(0).permutation(SIZES)
    found = designs(dict.fromkeys("abcd", do.Choice(shuffled)), simulate, 30)
    assert found[:12] == designs(dict.fromkeys("abcd", do.Choice(SIZES)), simulate, 12)
    assert min(map(simulate, found)) < 1.02 * 2 * np.sqrt([2, 9, 30, 90]).sum()


@pytest.mark.parametrize("is_order_real", [True, False])
def test_the_models_use_an_order_only_if_it_is_real(is_order_real):
    grades, rng = [f"grade {i}" for i in "hgfedcbaji"], np.random.default_rng(0)
    effects = np.arange(10) if is_order_real else rng.permutation(10)
    variables = {"grade": do.Choice(grades, ordered=True), "t": do.Real(0, 1)}
    optimizer = do.Optimizer(do.Problem(variables, {"f": "min"}))
    for i in [0, 1, 2, 3, 5, 6, 7, 8, 9] * 3:
        optimizer.add({"grade": grades[i], "t": (t := rng.random())}, {"f": effects[i] + t})
    [unseen] = optimizer.result().predict({"grade": grades[4], "t": 0.5}).to_pylist()
    if is_order_real:
        assert (unseen["f"], unseen["f_std"]) == pytest.approx((4.5, 0), abs=0.1)
    else:
        assert unseen["f_std"] > 1


def test_a_stored_choice_is_read_and_written_as_before():
    stored = {"kind": "choice", "choices": [7.2, 1.6, 3.5]}
    assert describe(rebuild(stored)) == {"kind": "choice", "choices": [1.6, 3.5, 7.2]}
    assert do.Choice([3, 1, 2], ordered=False).choices == (3, 1, 2)
