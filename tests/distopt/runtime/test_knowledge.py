"""Sweeps of problems with formulas, fidelities and conditional variables."""

import pytest

import distopt as do
from distopt.runtime import sweep, workload
from distopt.simulators.base import Job


def test_a_pilot_with_formulas_is_emulated_without_its_placeholders():
    problem = do.Problem(
        {"a": do.Real(0, 1), "k": do.Fixed(2)},
        {"cost": "min", "worst": "min"},
        formulas={"cost": "k * a", "worst": "max(u, v)"},
        missing=[-1],
    )
    optimizer = do.Optimizer(problem, "sobol")
    for trial in optimizer.ask(16):
        a = trial.x["a"]
        optimizer.tell(trial, {"u": 2 - a, "v": -1 if a > 0.75 else 0.5})
    pilot = workload.pilot(optimizer.result())
    assert do.Result(pilot.problem, pilot.earlier).counts == optimizer.result().counts

    emulated, trial = do.Optimizer(pilot.problem), do.Trial(0, {"a": 0.3, "k": 2})
    emulated.add(trial.x, pilot.simulator(0).run(Job(trial)))
    [row] = emulated.result().front.to_pylist()
    assert [row["cost"], row["worst"]] == pytest.approx([0.6, 1.7], abs=0.01)


def meshed(x):
    error = {"coarse": 0.3, "fine": 0}[x["mesh"]]
    return {"f": x["a"] + x.get("b", 0.2) + error, "g": 1 - x["a"] + x.get("b", 0.2)}


def with_levels(costs):
    variables = {"a": do.Real(0, 1), "b": do.Real(0, 1, when="a > 0.3")}
    variables["mesh"] = do.Fidelity(["coarse", "fine"], costs=costs)
    return do.Problem(variables, {"f": "min", "g": "min"}, reference={"f": 2, "g": 2})


def test_a_cheap_run_takes_and_counts_as_its_share():
    options = {"methods": "bayes", "batches": ["async", 2], "workers": 1, "sim_times": "1h"}
    options |= {"seeds": 1, "budget": 6, "levels": 0.5, "real": True, "jobs": 0, "progress": False}
    for row in sweep(with_levels([1, 5]), meshed, **options).runs.to_pylist():
        assert row["trials"] > 6 >= round(row["run_seconds"] / 3600, 1)
        assert row["seconds"] / 3600 == pytest.approx(row["evaluations"], abs=0.01)
    with pytest.raises(do.InputError, match="Give that fidelity its `costs`"):
        sweep(with_levels(None), meshed, **options)


def test_a_pilot_is_emulated_at_each_level_with_its_measured_costs():
    optimizer = do.Optimizer(with_levels(None))
    for i in range(24):
        x = {"a": 0.35 + i / 40, "b": i * 0.618 % 1, "mesh": "coarse" if i % 3 else "fine"}
        optimizer.add(x, meshed(x), seconds=60 if i % 3 else 600)
    pilot = workload.pilot(optimizer.result())
    assert pilot.problem.space.fidelity.shares == pytest.approx([1, 0.1])
    for mesh in ("coarse", "fine"):
        x = {"a": 0.6, "b": 0.5, "mesh": mesh}
        assert pilot.simulator(0).run(Job(do.Trial(0, x))) == pytest.approx(meshed(x), abs=0.03)
    plan = sweep(optimizer.result(), workers=1, seeds=1, budget=2, jobs=0, progress=False)
    assert plan.outlook["seconds"][-1].as_py() == pytest.approx(1200, rel=0.5)
