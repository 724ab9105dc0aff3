import numpy as np
import pytest

import distopt as do
from distopt.runtime import sweep
from distopt.runtime.emulator import EmulatedCost, Emulator
from distopt.simulators.base import Job

PROBLEM = do.Problem(
    {"a": do.Real(0, 1), "b": do.Real(0, 1)},
    {"cost": "min", "reach": "max"},
    {"margin": ">= 0.2"},
    reference={"cost": 2, "reach": 0},
)
QUIET = {"jobs": 0, "progress": False}


def simulate(x):
    if x["b"] > 0.75:
        return None
    return {"cost": x["a"] ** 2 + x["b"], "reach": x["a"] + x["b"], "margin": 1.1 - x["a"]}


def study(budget, **options):
    options = {"clock": "virtual", "sim_time": "1h", "workers": 2, "progress": False} | options
    return do.optimize(PROBLEM, simulate, budget=budget, **options)


def test_an_emulator_answers_as_the_simulator_did():
    surrogate = Emulator.fit(study(64, method="sobol").history)
    first, second = Emulator(surrogate, 0), Emulator(surrogate, 1)
    for a, b in [(0.3, 0.2), (0.95, 0.5), (0.6, 0.55)]:
        job = Job(do.Trial(0, {"a": a, "b": b}))
        assert first.run(job) == pytest.approx(simulate(job.trial.x), abs=0.03)
        assert first.run(job) == Emulator(surrogate, 0).run(job) != second.run(job)
    assert first.run(Job(do.Trial(0, {"a": 0.5, "b": 0.95}))) is None


def test_the_estimate_is_near_what_the_study_goes_on_to_find():
    pilot = study(12, directory="pilot")
    plan = sweep("pilot", workers=[2, 8], seeds=2, budget=16, **QUIET)
    real = study(28, directory="pilot")
    ahead = {row["workers"]: row for row in plan.outlook.to_pylist() if row["trials"] == 16}
    gain = real.hypervolume - pilot.hypervolume
    assert ahead[2]["hypervolume"] == pytest.approx(real.hypervolume, abs=gain / 2)
    assert [ahead[n]["seconds"] / 3600 for n in (2, 8)] == pytest.approx([8, 2], abs=0.01)
    assert plan.recommendation.startswith("Estimate: 16 more trials")
    assert "No solver ran" in plan.report().read_text()


def test_an_emulator_that_promises_the_impossible_is_not_believed(monkeypatch):
    pilot = study(24)

    def flattering(self, job):
        a, b = job.trial.x.values()
        return {"cost": a - 2, "reach": 3 + b, "margin": 1 + a}

    monkeypatch.setattr(Emulator, "run", flattering)
    ahead = sweep(pilot, workers=2, seeds=1, budget=4, **QUIET).outlook.to_pylist()[-1]
    assert pilot.hypervolume < ahead["hypervolume"] < 1.1 * pilot.hypervolume


def test_a_pilot_keeps_its_own_inferred_reference():
    optimizer = do.Optimizer(PROBLEM.replace(reference=None), "sobol")
    for trial in optimizer.ask(16):
        optimizer.tell(trial, simulate(trial.x))
    pilot = optimizer.result()
    with pytest.raises(do.InputError, match="--sim-time"):
        sweep(pilot, **QUIET)
    plan = sweep(pilot, methods="sobol", sim_times=1, workers=1, seeds=1, **QUIET)
    assert plan.reference == pilot.reference
    assert (np.diff([pilot.hypervolume, *plan.outlook["hypervolume"].to_pylist()]) >= 0).all()


def test_a_pilot_with_too_little_is_refused():
    with pytest.raises(do.InputError, match="run the study further"):
        sweep(study(3), **QUIET)


def test_a_pilot_that_has_tried_everything_has_nothing_to_gain():
    problem = do.Problem({"n": do.Integer(0, 7)}, {"f": "min", "g": "max"})
    optimizer = do.Optimizer(problem)
    for n in range(8):
        optimizer.add({"n": n}, {"f": n, "g": n})
    plan = sweep(optimizer.result(), sim_times=1, workers=1, seeds=1, **QUIET)
    assert plan.recommendation == "Estimate: 20 more trials would add nothing to the hypervolume."


def test_an_emulator_keeps_the_durations_that_the_design_decides():
    pilot = study(24, method="sobol", sim_time=lambda x: 60 * 10 ** x["a"])
    costs = EmulatedCost.of(pilot).bind(0)
    for a in (0.1, 0.9):
        assert costs(do.Trial(0, {"a": a, "b": 0.3}))[0] == pytest.approx(60 * 10**a, rel=0.1)
