"""An Optuna sampler: `optuna.create_study(directions=[...], sampler=DistoptSampler())`."""

import secrets
import threading
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.samplers import BaseSampler, RandomSampler
from optuna.search_space import intersection_search_space
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, TrialState

from distopt import methods
from distopt.core.problem import MAX_VARIABLES, Problem
from distopt.core.trials import Outcome, Record, Trial, Verdict
from distopt.core.variables import Choice, Design, Integer, Real, Variable
from distopt.errors import InputError, whole_number
from distopt.methods.base import Method
from distopt.optimizer import Optimizer

Space = dict[str, BaseDistribution]


class DistoptSampler(BaseSampler):
    """Learns from complete, failed and pruned trials, and keeps clear of running ones.

    Args:
        n_startup_trials: the size of the initial design.
        reference: for each objective, the worst value of interest, or None to infer it.
        noisy: one set of parameters can give different values.
    """

    def __init__(
        self,
        *,
        seed: int | None = None,
        n_startup_trials: int | None = None,
        reference: Sequence[float | None] | None = None,
        noisy: bool = False,
        method: str | Method[Any] = "bayes",
    ) -> None:
        self.seed = secrets.randbits(31) if seed is None else whole_number(seed, "`seed`", 0)
        if n_startup_trials is not None:
            whole_number(n_startup_trials, "`n_startup_trials`", 1)
        if isinstance(reference, Mapping | str | int | float):
            raise InputError(
                f"`reference` must be a list, a value an objective, not {reference!r}."
            )
        self.n_startup_trials, self.reference, self.noisy = n_startup_trials, reference, noisy
        self.method = methods.resolve(method)
        self._random = RandomSampler(seed=self.seed % 2**32)
        self._lock = threading.Lock()
        self._mirror: _Mirror | None = None

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> Space:
        trials = study.get_trials(deepcopy=False)
        if any(other.state == TrialState.COMPLETE for other in trials):
            space = intersection_search_space(trials)
        else:  # One that failed or still runs may not have asked for all its parameters.
            space = max((other.distributions for other in trials), key=len)
        # Optuna asks `sample_independent` for the parameters that are left out.
        modelled = [(name, kind) for name, kind in sorted(space.items()) if _can_model(kind)]
        return dict(modelled[:MAX_VARIABLES])

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: Space
    ) -> dict[str, Any]:
        if not search_space:
            return {}
        with self._lock:
            trials = study.get_trials(deepcopy=False)
            if self._mirror is not None and not self._mirror.follows(trials):
                self._mirror = None
            shape = study.study_name, search_space, study.directions, _measured(trials)
            if self._mirror is None or self._mirror.shape != shape:
                problem = self._problem(*shape[1:])
                optimizer = Optimizer(
                    problem, self.method, self.seed, initial=self.n_startup_trials
                )
                self._mirror = _Mirror(shape, optimizer, self._mirror)
            self._mirror.catch_up([other for other in trials if other.number != trial.number])
            return self._mirror.propose(trial)

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        """For the first trial, and parameters that only some trials have or are past our limits."""
        return self._random.sample_independent(study, trial, param_name, param_distribution)

    def reseed_rng(self) -> None:
        self._random.reseed_rng()

    def __getstate__(self) -> dict[str, Any]:
        """The study holds all that is known, so a pickled sampler needs none of it."""
        return vars(self) | {"_lock": None, "_mirror": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def _problem(
        self, space: Space, directions: list[StudyDirection], measured: list[str]
    ) -> Problem:
        """Names get a prefix, so that no parameter can clash with one of ours."""
        goals = ["max" if way == StudyDirection.MAXIMIZE else "min" for way in directions]
        worst = [None] * len(goals) if self.reference is None else list(self.reference)
        if len(worst) != len(goals):
            raise InputError(
                f"`reference` needs {len(goals)} values, one an objective, not {worst}."
            )
        return Problem(
            {f"parameter {name}": _variable(kind) for name, kind in space.items()},
            {f"value {i}": goal for i, goal in enumerate(goals)},
            {f"constraint {name}": "<= 0" for name in measured},
            reference={f"value {i}": value for i, value in enumerate(worst) if value is not None},
            noisy=self.noisy,
        )


class _Mirror:
    """An optimizer that is told a study's trials.

    `shape` is the study's name, search space, directions and measured constraints. When one of
    them changes, a new mirror is made.
    """

    def __init__(
        self, shape: tuple[Any, ...], optimizer: Optimizer, before: "_Mirror | None"
    ) -> None:
        self.shape, self._optimizer = shape, optimizer
        self._space: Space = shape[1]
        self._measured: list[str] = shape[3]
        self._open: dict[int, Trial] = {}
        self._told: set[int] = set()
        self._started: dict[int, datetime | None] = before._started if before else {}
        # Another thread may not have taken up what was proposed to it yet.
        self._proposed: dict[int, Design] = (
            before._proposed if before and before.shape[:2] == shape[:2] else {}
        )

    def follows(self, trials: Sequence[FrozenTrial]) -> bool:
        """Whether these include every trial seen so far. Names do not tell two studies apart."""
        started = {trial.number: trial.datetime_start for trial in trials}
        return self._started.items() <= started.items()

    def propose(self, trial: FrozenTrial) -> dict[str, Any]:
        """The parameters, or none if the method has run out; Optuna then samples at random."""
        number = trial.number
        self._started[number] = trial.datetime_start
        if not (trials := self._optimizer.ask()):
            return {}
        self._open[number], self._proposed[number] = trials[0], trials[0].x
        return {
            name: kind.to_external_repr(trials[0].x[f"parameter {name}"])
            for name, kind in self._space.items()
        }

    def catch_up(self, trials: Sequence[FrozenTrial]) -> None:
        for trial in trials:
            number = trial.number
            if number in self._told or (x := self._design(trial)) is None:
                continue
            self._started[number] = trial.datetime_start
            if number not in self._open:
                self._open[number] = self._optimizer.add_pending(x)
            if trial.state.is_finished():
                # With fixed parameters, what ran is not quite what was proposed.
                ran = Trial(self._open.pop(number).id, x)
                self._optimizer.record([Record(ran, self._outcome(trial))])
                self._told.add(number)

    def _design(self, trial: FrozenTrial) -> Design | None:
        x = self._proposed.get(trial.number, {}) | {
            f"parameter {name}": kind.to_internal_repr(trial.params[name])
            for name, kind in self._space.items()
            if trial.distributions.get(name) == kind
        }
        return self._optimizer.problem.space.canonical(x) if len(x) == len(self._space) else None

    def _outcome(self, trial: FrozenTrial) -> Outcome:
        if trial.state == TrialState.FAIL:
            return Outcome(Verdict.FAILED, reason="failed")
        limits = trial.constraints
        flagged = any(value > 0 and name not in self._measured for name, value in limits.items())
        if trial.state == TrialState.PRUNED or flagged:
            return Outcome(Verdict.INFEASIBLE, reason="flagged" if flagged else "pruned")
        outputs = {f"value {i}": float(value) for i, value in enumerate(trial.values)}
        outputs |= {f"constraint {name}": limits.get(name, 0.0) for name in self._measured}
        return Outcome(Verdict.OK, outputs)


def _measured(trials: Sequence[FrozenTrial]) -> list[str]:
    """The constraints that are measurements. One with a single value on each side of 0 is a flag.

    A flagged trial's objective values are made up, so they must not reach the models.
    """
    seen: dict[tuple[str, bool], set[float]] = {}
    for trial in trials:
        for name, value in trial.constraints.items() if trial.state == TrialState.COMPLETE else ():
            seen.setdefault((name, value > 0), set()).add(value)
    return sorted({name for (name, _), values in seen.items() if len(values) > 1})


def _can_model(kind: BaseDistribution) -> bool:
    try:
        _variable(kind)
    except InputError:
        return False
    return not kind.single()


def _variable(kind: BaseDistribution) -> Variable:
    if isinstance(kind, CategoricalDistribution):
        return Choice(range(len(kind.choices)), ordered=False)
    if isinstance(kind, IntDistribution):
        return Integer(kind.low, kind.high, log=kind.log, step=kind.step)
    if isinstance(kind, FloatDistribution):
        return Real(kind.low, kind.high, log=kind.log, step=kind.step)
    raise InputError(f"{kind!r} is not a float, integer or categorical distribution.")
