"""What every method owes its users."""

import math

import numpy as np
import pytest

import distopt as do
from distopt import methods

METHODS = {
    "bayes": do.Bayes(),
    "sobol": do.Sobol(),
    "adaptive": do.Adaptive(),
    "nsga2": do.NSGA2(population=8),
    "guided-ga": do.GuidedGA(population=8),
    "paper": do.GuidedGA(preset="paper", population=10, mutation=0.3, stagnation=0),
}
SQUARE = {"a": do.Real(0, 1), "b": do.Real(0, 1)}
BOTH = {"f": "min", "g": "min"}
PLAIN = do.Problem(SQUARE, BOTH)


@pytest.fixture(params=METHODS)
def method(request):
    return METHODS[request.param]


def trade_off(x):
    return {"f": x["a"] + x["b"] ** 2, "g": 1 - x["a"] + x["b"] ** 2}


def patchy(x):
    return None if x["a"] + x["b"] > 1.2 else trade_off(x)


def run(problem, method, simulate, budget, batch=4, seed=0):
    optimizer = do.Optimizer(problem, method, seed)
    while trials := optimizer.ask(min(batch, budget - optimizer.asked)):
        for trial in trials:
            optimizer.tell(trial, simulate(trial.x))
    return optimizer.result()


def designs(result):
    return [tuple(record.trial.x.values()) for record in result.records]


def test_the_suite_covers_every_method():
    assert {method.name for method in METHODS.values()} == set(methods.CLASSES)


def test_every_kind_of_variable_gets_values_of_its_kind(method):
    variables = {
        "real": do.Real(-2, 3),
        "log": do.Real(1e-3, 10, log=True),
        "step": do.Real(0.5, 2, step=0.25),
        "angle": do.Real(-90, 90, step=10, periodic=True),
        "phase": do.Real(0, 360, periodic=True),
        "count": do.Integer(1, 500, log=True),
        "alloy": do.Choice(["2024", "7075", True]),
        "only": do.Choice([4]),
    }

    def simulate(x):
        turn = math.cos(math.radians(2 * x["angle"])) + math.sin(math.radians(x["phase"]))
        return {
            "f": x["real"] + turn + (x["alloy"] == "7075"),
            "g": x["step"] / x["count"] - x["real"],
        }

    result = run(do.Problem(variables, BOTH), method, simulate, 22)
    assert len(set(designs(result))) == 22
    for real, log, step, angle, phase, count, alloy, only in designs(result):
        assert -2 <= real <= 3 and 1e-3 <= log <= 10 and 0 <= phase < 360
        assert step in (0.5, 0.75, 1, 1.25, 1.5, 1.75, 2) and angle in range(-90, 90, 10)
        assert type(count) is int and 1 <= count <= 500
        assert alloy in ("2024", "7075", True) and only == 4


def test_rules_hold_even_fixed_sums(method):
    variables = SQUARE | {"c": do.Real(0, 1), "i": do.Integer(0, 9), "j": do.Integer(0, 9)}
    problem = do.Problem(variables, BOTH, rules=["a + b + c == 1", "i + j == 7", "a * i <= 2"])
    found = designs(run(problem, method, trade_off, 16))
    assert len(set(found)) == 16
    for a, b, c, i, j in found:
        assert a + b + c == pytest.approx(1, abs=1e-8) and i + j == 7 and a * i <= 2


def test_learning_methods_move_into_a_constraint_that_few_designs_meet(method):
    problem = do.Problem(SQUARE, BOTH, constraints={"load": ">= 0.75"})
    budget = 20 if method.name in ("bayes", "adaptive") else 80
    result = run(problem, method, lambda x: trade_off(x) | {"load": x["b"]}, budget)
    assert min(result.front["load"].to_pylist()) >= 0.75
    assert result.counts["violated"] > 0
    assert (result.history.feasible[budget // 2 :].mean() > 0.45) == method.learns


def test_infeasible_and_failed_designs_stay_off_the_front(method):
    def simulate(x):
        return RuntimeError("diverged") if x["a"] < 0.2 else patchy(x)

    result = run(PLAIN, method, simulate, 24)
    assert result.counts["infeasible"] and result.counts["failed"] and len(result.records) == 24
    assert len(result.front) > 1
    assert all(x["a"] >= 0.2 and x["a"] + x["b"] <= 1.2 for x in result.front.to_pylist())


@pytest.mark.parametrize("answer", [None, {"f": 1.0, "g": 1.0, "load": 0.0}])
def test_the_search_goes_on_while_nothing_is_feasible(method, answer):
    problem = do.Problem(SQUARE, BOTH, constraints={"load": ">= 1"})
    result = run(problem, method, lambda x: answer, 18)
    assert len(set(designs(result))) == 18
    assert len(result.front) == 0 and result.hypervolume == 0


def test_a_small_space_ends_the_study_with_no_design_repeated(method):
    variables = {"a": do.Integer(0, 4), "b": do.Choice([0, 1, 2])}
    result = run(do.Problem(variables, BOTH, rules=["a != 3"]), method, trade_off, 99)
    assert sorted(designs(result)) == [(a, b) for a in (0, 1, 2, 4) for b in range(3)]
    assert result.stopped == "exhausted"


def test_asynchronous_use_with_results_out_of_order(method):
    optimizer, rng, running = do.Optimizer(PLAIN, method), np.random.default_rng(0), []
    while len(optimizer.records) < 20:
        running += optimizer.ask(4 - len(running))
        assert len(running) == 4 or getattr(method, "preset", "") == "paper"
        trial = running.pop(rng.integers(len(running)))
        optimizer.tell(trial, patchy(trial.x))
    told = [record.trial.id for record in optimizer.records]
    assert told != sorted(told)
    proposed = designs(optimizer.result()) + [tuple(trial.x.values()) for trial in running]
    assert len(set(proposed)) == len(proposed)


def test_a_seed_fixes_the_designs_and_maximising_minus_f_is_minimising_f(method):
    def negated(x):
        return (y := patchy(x)) and {"f": -y["f"], "g": y["g"]}

    first = designs(run(PLAIN, method, patchy, 16))
    assert designs(run(PLAIN.replace(objectives=BOTH | {"f": "max"}), method, negated, 16)) == first
    assert not set(designs(run(PLAIN, method, patchy, 8, seed=1))) & set(first)


@pytest.mark.parametrize("objectives", [1, 5])
def test_any_number_of_objectives_and_noise(method, objectives):
    problem = do.Problem(SQUARE, {f"f{j}": "min" for j in range(objectives)}, noisy=objectives == 1)
    rng = np.random.default_rng(0)

    def simulate(x):
        return {f"f{j}": (x["a"] - j / 4) ** 2 + x["b"] + rng.normal(0, 0.01) for j in range(5)}

    assert run(problem, method, simulate, 14).counts["feasible"] == 14


def test_earlier_results_count_towards_the_start_and_are_not_run_again(method):
    variables = {"a": do.Real(0, 1, step=0.125), "b": do.Real(0, 1, step=0.125)}
    optimizer = do.Optimizer(do.Problem(variables, BOTH), method)
    earlier = [{"a": a, "b": b} for a in (0.0, 0.3, 0.5, 1.0) for b in (0.0, 0.25, 1.0)]
    for x in earlier:
        optimizer.add(x, trade_off(x))
    trials = optimizer.ask(3)
    assert trials and not any(trial.x in earlier for trial in trials)


def test_an_interrupted_study_resumes_to_the_same_designs(method):
    options = {"method": method, "budget": 24, "batch": 3, "workers": 0, "progress": False}
    whole = do.optimize(PLAIN, patchy, directory="whole", **options)
    for last in (4, 13, 19):

        def interrupt(trial, last=last):
            if trial["id"] == last:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            do.optimize(PLAIN, patchy, directory="cut", callback=interrupt, **options)
    assert len(do.load("cut").records) < 24
    assert designs(do.optimize(PLAIN, patchy, directory="cut", **options)) == designs(whole)


@pytest.mark.parametrize("name", methods.CLASSES)
def test_on_ray(name, embedded_ray):
    bnh = do.problems.get("bnh")
    result = do.optimize(
        bnh.problem,
        bnh.simulate,
        method=METHODS[name],
        budget=16,
        workers=2,
        initial=bnh.initial_designs(0),
        progress=False,
    )
    assert len(set(designs(result))) == 16 and result.hypervolume > 0
