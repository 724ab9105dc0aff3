import math
import pickle

import numpy as np
import optuna
import pytest

import distopt as do
from distopt.adapters.optuna import DistoptSampler

optuna.logging.set_verbosity(optuna.logging.ERROR)


def study_of(*directions, **options):
    return optuna.create_study(directions=directions, sampler=DistoptSampler(seed=0, **options))


def mirrored(study):
    """What the sampler has learnt, once it has been asked for another trial."""
    study.ask(study.trials[-1].distributions)
    return study.sampler._mirror._optimizer


def test_it_finds_a_maximum_far_sooner_than_chance_would():
    def peak(trial):
        x, y = trial.suggest_float("x", -5, 5), trial.suggest_float("y", 0.01, 100, log=True)
        return -((x - 1) ** 2) - math.log10(y) ** 2

    study = study_of("maximize")
    study.optimize(peak, n_trials=25)
    assert study.best_value > -0.005  # 25 random trials get there once in a hundred times.


@pytest.mark.parametrize("refusal", ["exception", "nan", "pruned", "flag"])
def test_it_learns_where_trials_give_no_result(refusal):
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        if refusal == "flag":
            trial.set_constraint("crashed", float(x < 0.6))
        if x >= 0.6:
            return x, 2 - x + (y - 0.5) ** 2
        if refusal in ("exception", "pruned"):
            raise RuntimeError if refusal == "exception" else optuna.TrialPruned
        return (math.nan, math.nan) if refusal == "nan" else (0.0, 0.0)

    study = study_of("minimize", "minimize")
    study.optimize(objective, n_trials=30, catch=[RuntimeError])
    # The objectives alone lead to small x, and chance would go there six times in ten.
    assert sum(trial.params["x"] < 0.5 for trial in study.trials[15:]) <= 4
    history = mirrored(study).history
    assert history.worked.tolist() == [trial.params["x"] >= 0.6 for trial in study.trials[:30]]


def test_a_measured_constraint_is_modelled():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        trial.set_constraint("floor", 0.37 - x)
        return x

    study = study_of("minimize")
    study.optimize(objective, n_trials=20)
    assert 0.37 <= study.best_value < 0.375
    assert mirrored(study).history.c.shape == (20, 1)


def test_running_trials_are_kept_apart_even_those_of_another_process(tmp_path):
    storage = f"sqlite:///{tmp_path}/optuna.db"
    space = {"n": optuna.distributions.IntDistribution(1, 8)}
    first, second = (
        optuna.create_study(
            storage=storage, study_name="s", load_if_exists=True, sampler=DistoptSampler(seed=0)
        )
        for _ in range(2)
    )
    asked = [study.ask(space).params["n"] for study in [first, second] * 4]
    assert sorted(asked) == list(range(1, 9))
    assert first.ask(space).params["n"] in asked  # The space is used up, and Optuna goes on.


def test_every_kind_of_parameter_is_proposed_and_none_is_left_to_chance(monkeypatch):
    def objective(trial):
        kind = trial.suggest_categorical("status", [None, "a", 2.5, True])
        n, step = trial.suggest_int("id", 1, 999, log=True), trial.suggest_int("k", 0, 9, step=3)
        x, fixed = trial.suggest_float("x", 0.1, 0.7, step=0.1), trial.suggest_int("one", 1, 1)
        return n + step + x + fixed + (kind is None)

    study = study_of("minimize")
    study.optimize(objective, n_trials=1)
    monkeypatch.delattr(optuna.samplers.RandomSampler, "sample_independent")
    study.optimize(objective, n_trials=14)
    assert {trial.params["status"] for trial in study.trials} == {None, "a", 2.5, True}


def test_fixed_and_conditional_parameters_threads_and_pickling():
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        return x + y + (trial.suggest_float("extra", 0, 1) if x > 0.5 else 0)

    study = study_of("minimize")
    study.optimize(objective, n_trials=8, n_jobs=2)
    study = pickle.loads(pickle.dumps(study))
    study.enqueue_trial({"x": 0.123})
    study.optimize(objective, n_trials=4)
    history = mirrored(study).history
    ran = [[trial.params["x"], trial.params["y"]] for trial in study.trials[:12]]
    assert ran[8][0] == 0.123
    np.testing.assert_allclose(history.x, ran)


def test_a_reference_of_the_wrong_length_is_named():
    study = study_of("minimize", "minimize", reference=[1.0])
    with pytest.raises(do.InputError, match="needs 2 values"):
        study.optimize(lambda trial: (trial.suggest_float("x", 0, 1), 0), n_trials=2)


def test_a_second_study_of_the_same_name_starts_afresh():
    sampler = DistoptSampler(seed=0)
    for offset in (0, 100):
        study = optuna.create_study(study_name="wing", sampler=sampler)
        study.optimize(lambda trial, f=offset: f + trial.suggest_float("x", 0, 1), n_trials=5)
    learnt = mirrored(study).result().trials["value 0"].to_pylist()
    assert learnt == [trial.value for trial in study.trials[:5]]


def test_a_parameter_past_the_limits_is_sampled_at_random():
    def objective(trial):
        part = trial.suggest_categorical("part", range(1001))
        return part + trial.suggest_int("n", 0, 10**15) + trial.suggest_float("x", 0, 1)

    study = study_of("minimize")
    study.optimize(objective, n_trials=5)
    assert list(mirrored(study).problem.variables) == ["parameter x"]
    assert len({trial.params["part"] for trial in study.trials}) > 1


def test_the_other_parameters_are_optimised_beside_those_past_the_limits():
    def objective(trial):
        trial.suggest_categorical("part", range(1001))
        trial.suggest_int("tag", 0, 10**15)
        trial.suggest_float("fine", 0, 10**12, step=1)
        x, y = trial.suggest_float("x", -5, 5), trial.suggest_float("y", -5, 5)
        return (x - 1) ** 2 + y**2

    study = study_of("minimize")
    study.optimize(objective, n_trials=20)
    # Chance gets this close in one study of 160.
    assert study.best_value < 0.01
    assert len({trial.params["tag"] for trial in study.trials}) == 20
