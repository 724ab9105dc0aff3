"""All the models of one study: what a design would give, and whether it would run at all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from distopt.core import pareto, tuning
from distopt.core.arrays import Floats, Ints
from distopt.core.history import History
from distopt.core.variables import Design
from distopt.models.active import active_rows
from distopt.models.crashes import telling_runs
from distopt.models.feasibility.blend import FailureModel
from distopt.models.gp.output import Output
from distopt.models.outliers import wild_runs
from distopt.models.partial import partial_rows, taught
from distopt.models.posterior import Posterior, Views
from distopt.models.responses import Model, Response, formula_inputs, goals, response_values
from distopt.models.symmetry import symmetric

_BLOCK, _SAMPLED_BLOCK = 2048, 256  # How many designs are predicted at once.


@dataclass(frozen=True)
class Prediction:
    """Objectives are on the history's minimised scale, and constraints are excesses over limits.

    They describe a run that works, without its noise. Until one has worked, only exact
    formulas have a value.
    """

    mean: Floats  # (q, m)
    std: Floats  # (q, m)
    constraint_mean: Floats  # (q, k)
    constraint_std: Floats  # (q, k)
    works: Floats  # (q,) the probability of giving outputs
    feasible: Floats  # (q,) the probability of that and of meeting every constraint


@dataclass(frozen=True)
class Surrogate:
    """`history` is the study's as the models take it: runs with wild outputs count as failed."""

    history: History
    views: Views
    models: tuple[Model, ...]  # One for each of `views.responses`.
    model_rows: tuple[Ints, ...]  # The rows of the history that each knows, in its order.
    rows: Ints  # Those of runs that worked, which all of them know.
    failure: FailureModel | None  # None while every run has worked.
    front: Ints  # As `history.front`, but updated incrementally.
    wild: Ints  # The rows whose outputs were set aside.

    @classmethod
    def fit(
        cls,
        history: History,
        rng: np.random.Generator,
        warm: Mapping[str, Any] | None = None,
        *,
        active: int = tuning.ACTIVE_ROWS,
        tune: bool = True,
        front: Ints | None = None,
    ) -> Self:
        """Models of any history, each from at most `active` rows.

        `warm` is that of an earlier surrogate, whose hyperparameters are kept unless `tune`.
        """
        problem, warm = history.problem, warm or {}
        front = history.front if front is None else front
        chosen = partial(active_rows, problem.space, history.x, rng=rng)
        rows = chosen(np.flatnonzero(history.worked), front, active)
        wild = wild_runs(history, rows, front if len(front) else history.front)
        rows = np.setdiff1d(rows, wild)
        history = as_failed(history, wild)
        front = history.front if np.isin(wild, front).any() else front
        views = Views(problem)
        starts = warm.get("outputs")
        if starts is None or len(starts) != len(views.responses):
            starts, steps = [None] * len(views.responses), tuning.FIRST_FIT_STEPS
        else:
            steps = tuning.REFIT_STEPS
        fit, mirrored = partial(cls.fit_model, history, steps=tune * steps), symmetric(history)
        models, model_rows = taught(
            history,
            rows,
            chosen(partial_rows(history), front, max(active - len(rows), tuning.EXTRA_ROWS)),
            lambda own: tuple(map(fit, views.responses, own, starts, mirrored)),
        )
        failure, failed = None, np.flatnonzero(history.failed)
        failed = chosen(failed, front, max(active // 2, active - len(rows)))
        failed = telling_runs(history, failed)
        if len(failed):
            both = np.union1d(failed, chosen(rows, front, active - len(failed)))
            failure = FailureModel.fit(history[both], warm.get("failure"), tune, rng)
        return cls(history, views, models, model_rows, rows, failure, front, wild)

    @classmethod
    def fit_model(
        cls,
        history: History,
        response: Response,
        rows: Ints,
        start: Floats | None,
        symmetric: bool,
        *,
        steps: int,
    ) -> Model:
        """The model of one response, from these rows."""
        space, noisy = history.problem.space, history.problem.noisy
        x, y = space.features(history.x[rows])[0], response.values(history)[rows]
        return Output.fit(space, x, y, response.limit, start, symmetric, noisy=noisy, steps=steps)

    @property
    def warm(self) -> dict[str, Any]:
        """What a later fit can start from, as data that can be stored."""
        outputs = [model.parameters for model in self.models]
        return {"outputs": outputs, "failure": self.failure.warm if self.failure else None}

    def updated(
        self, history: History, rng: np.random.Generator, active: int = tuning.ACTIVE_ROWS
    ) -> Self:
        """The surrogate of a longer history, with the same hyperparameters."""
        new = np.arange(len(self.history), len(history))
        if not len(new):
            return self
        worked, front = new[history.worked[new]], self._merged_front(history, new)
        rows = np.append(self.rows, worked)
        # The scale of an output is only as good as the values that it was taken from.
        outgrown = len(rows) > min(
            tuning.RESCALE_GROWTH * len(self.rows), active + tuning.EXTRA_ROWS
        )
        outgrown |= bool(len(partial_rows(history[new])))  # They must be screened.
        if self.failure:
            outgrown |= len(self.failure.ids) + len(new) > active + tuning.EXTRA_ROWS
        failed = telling_runs(history, new[history.failed[new]])
        if outgrown or (len(failed) and not self.failure) or self._is_startled(history[worked]):
            return self.fit(history, rng, self.warm, active=active, tune=False, front=front)
        models, model_rows = self.models, tuple(np.append(own, worked) for own in self.model_rows)
        if len(worked):
            x = history.problem.space.features(history.x[worked])[0]
            known = zip(models, response_values(history[worked]), strict=True)
            models = tuple(model.condition(x, y) for model, y in known)
        failure, labelled = self.failure, np.union1d(worked, failed)
        if failure and len(labelled):
            failure = failure.condition(history[labelled])
        history = as_failed(history, self.wild)
        return replace(
            self,
            history=history,
            models=models,
            model_rows=model_rows,
            rows=rows,
            failure=failure,
            front=front,
        )

    def predict(self, x: Floats, designs: Sequence[Design] = ()) -> Prediction:
        """What to expect of the points `x` (q, d) of the unit cube.

        Formulas read the variables from `designs`, if given, and else from the nearest on the grid.
        """
        size = _SAMPLED_BLOCK if self.history.problem.formulas else _BLOCK
        designs, starts = designs or self.views.designs(x), range(0, max(len(x), 1), size)
        blocks = [self._predict(x[i : i + size], designs[i : i + size]) for i in starts]
        return Prediction(*(np.concatenate(parts) for parts in zip(*blocks, strict=True)))

    def at(self, x: Floats, features: Floats | None = None) -> Posterior:
        """The goals at the designs `x` (q, d), whose `Space.features` the caller may have."""
        features = self.history.problem.space.features(x)[0] if features is None else features
        return Posterior(self.views, self.models, self.views.designs(x), features)

    @property
    def objective_models(self) -> list[Model]:
        """The models that the objectives depend on."""
        return [self.models[place] for place in self.views.behind(self.views.objectives)]

    @property
    def noise(self) -> Floats:
        """(m,) the estimated standard deviation of one run's objectives, at their median."""
        history, views = self.history[self.rows], self.views
        if not len(history):
            return np.full(len(views.objectives), np.nan)
        values = response_values(history)

        def observed(place: int) -> tuple[Floats, Floats]:
            return values[place], self.models[place].noise(values[place])

        return np.median(views.propagated(history.x, observed)[1], axis=0)

    def leave_one_out(self) -> tuple[Ints, Floats, Floats]:
        """Rows (r,) of the history, and their objectives' mean and std (r, m) from the others."""

        def held_out(place: int) -> tuple[Floats, Floats]:
            rows = self.model_rows[place]
            y = self.views.responses[place].values(self.history)[rows]
            mean, std = self.models[place].leave_one_out(y)
            return mean[np.isin(rows, self.rows)], std[np.isin(rows, self.rows)]

        return self.rows, *self.views.propagated(self.history.x[self.rows], held_out)

    def with_pending(self, features: Floats) -> Self:
        """With the objectives' models conditioned on their own predictions at these features."""
        models = list(self.models)
        for place in self.views.behind(self.views.objectives):
            models[place] = models[place].with_pending(features)
        return replace(self, models=tuple(models))

    def log_feasible(self, x: Floats, features: Floats, slack: Floats | float = 0.0) -> Floats:
        """(q,) the log probability of being feasible within `slack`, random failures aside."""
        total = self._log_works(features)
        if self.views.constraints and len(self.rows):
            total = sum(self.at(x, features).log_met(slack), total)
        return total

    def _log_works(self, features: Floats) -> Floats:
        if not self.failure:
            return np.zeros(len(features))
        return np.log(self.failure.p_success(features) + 1e-300)

    def _predict(self, x: Floats, designs: Sequence[Design]) -> tuple[Floats, ...]:
        features, m = self.history.problem.space.features(x)[0], len(self.views.objectives)
        posterior = Posterior(self.views, self.models, designs, features)
        (mean, std), log_works = posterior.summary(), self._log_works(features)
        if not len(self.rows):
            learnt = [bool(self.views.behind([goal])) for goal in goals(self.history.problem)]
            mean[:, learnt] = std[:, learnt] = np.nan
        log_feasible = sum(posterior.log_met() if len(self.rows) else (), log_works)
        reliability = 1 - self.failure.classifier.label_noise if self.failure else 1.0
        works, feasible = reliability * np.exp([log_works, log_feasible])
        return mean[:, :m], std[:, :m], mean[:, m:], std[:, m:], works, feasible

    def _is_startled(self, new: History) -> bool:
        """Whether one of these results is so much worse than predicted that it may be wild."""
        if not len(new):
            return False
        x, known = new.problem.space.features(new.x)[0], response_values(self.history[self.rows])
        either_way, values = formula_inputs(new.problem), response_values(new)
        for response, model, y, earlier in zip(
            self.views.responses, self.models, values, known, strict=True
        ):
            median, ratio = model.median(x), tuning.WILD_RATIO
            for sign in (1, -1) if response.name in either_way else (1,):
                usual = np.maximum(sign * median, np.median(sign * earlier))
                if (sign * y / ratio - usual > (1 / ratio - 1) * (sign * earlier).min()).any():
                    return True
        return False

    def _merged_front(self, history: History, new: Ints) -> Ints:
        new, y = new[history.feasible[new]], history.y
        if not len(new):
            return self.front
        new = new[pareto.nondominated(y[new])]
        new = new[pareto.dominators(y[new], y[self.front]) == 0]
        return np.append(self.front[pareto.dominators(y[self.front], y[new]) == 0], new)


def as_failed(history: History, rows: Ints) -> History:
    if not len(rows):
        return history
    y, c, outputs = history.y.copy(), history.c.copy(), history.outputs.copy()
    y[rows] = c[rows] = outputs[rows] = np.nan
    return replace(history, y=y, c=c, outputs=outputs)


def output_values(history: History) -> Floats:
    """(m + k, n) each objective and then each constraint."""
    return np.hstack([history.y, history.c]).T
