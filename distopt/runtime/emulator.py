"""An emulator of a simulator and of its durations, drawn from the models of a pilot study."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import logit, ndtr

from distopt.core.arrays import stream
from distopt.core.history import History
from distopt.core.problem import Problem
from distopt.core.sources import TRUTH
from distopt.core.threads import one_thread
from distopt.core.variables import Design
from distopt.costs import Cost, Recorded
from distopt.models.durations import Durations
from distopt.models.guided import LEAST_RESULTS, Guided
from distopt.result import Result
from distopt.simulators.base import Job, Simulator

_FEATURES = 256
_LENGTH_SCALE = 0.25  # Of the random field, as a share of the typical distance between designs.
# Multiplies the log odds that a design works. The models predict the best outputs where runs
# probably fail, so an optimiser would exploit any spot there that was drawn as working.
_SHARPENING = 2.0


class Emulator(Simulator):
    """One simulator that agrees with the pilot's results; each seed gives another.

    Its outputs are the models' means plus their standard deviations times a smooth random field,
    made of random Fourier features. The means alone would leave nothing to discover.
    """

    def __init__(self, models: Guided, seed: int) -> None:
        self._models, self._seed, surrogate = models, seed, models.alone[TRUTH]
        self._problem = problem = surrogate.history.problem
        features = problem.space.features(stream(0, "spread").random((64, problem.space.dimension)))
        distance = np.sqrt(2 * features[0].var(axis=0).sum()) or 1.0
        rng, fields = stream(seed, "stand-in"), len(surrogate.models) + 1
        self._frequencies = rng.normal(size=(features[0].shape[1], _FEATURES)) / (
            _LENGTH_SCALE * distance
        )
        self._phases = rng.uniform(0, 2 * np.pi, _FEATURES)
        self._weights = rng.normal(size=(_FEATURES, fields)) * np.sqrt(2 / _FEATURES)

    @staticmethod
    def fit(history: History) -> Guided:
        with one_thread():
            return Guided.fit(history, stream(0, "pilot"))

    def fingerprint(self) -> dict[str, str]:
        return {"emulator": str(self._seed)}

    def run(self, job: Job) -> dict[str, float] | None:
        problem, alone = self._problem, self._models.alone
        # A level that the pilot hardly ran is taken to be as good as the next.
        known = [source for source in alone if len(alone[source].rows) >= LEAST_RESULTS]
        level = problem.space.source(job.trial.x)
        surrogate = self._models.surrogate(
            max((s for s in known if 0 <= s <= level), default=TRUTH)
        )
        x = problem.space.encode([job.trial.x])
        features = problem.space.features(x)[0]
        *deviations, failing = (
            np.cos(features[0] @ self._frequencies + self._phases) @ self._weights
        )
        if logit(ndtr(failing)) > _SHARPENING * logit(surrogate.predict(x).works[0]):
            return None
        outputs: dict[str, float] = {}
        rng = stream(self._seed, "noise", job.trial.id)
        for response, model, z in zip(
            surrogate.views.responses, surrogate.models, deviations, strict=True
        ):
            # On the warped scale: a skewed output has far less room below its median than above.
            mean, std = model.latent(features)
            y = model.warp.inverse(mean + std * z)
            y += model.noise(y) * rng.normal() if problem.noisy else 0
            outputs.setdefault(response.name, float(response.raw(y)[0]))
        return outputs


@dataclass(frozen=True)
class EmulatedCost(Cost):
    """What a model of the pilot's durations predicts, times the error that it made on some run.

    A run that gives no outputs takes as long as one of the pilot's that gave none.
    """

    recorded: Recorded
    errors: tuple[float, ...]
    durations: Durations = field(repr=False, compare=False)

    @classmethod
    def of(cls, pilot: Result) -> Cost:
        """Only the recorded durations, unless the design has a say in them."""
        recorded, durations = Recorded.of(pilot), Durations.fit(pilot.history)
        if not durations.regressor:
            return recorded
        return cls(recorded, tuple(np.exp(durations.regressor.leave_one_out()[0])), durations)

    def _draw(self, problem: Problem | None, worked: bool) -> Callable[[Design, float], float]:
        if not worked and self.recorded.failed:
            return self.recorded._draw(problem, worked)
        durations, errors = self.durations, self.errors
        return lambda x, u: (
            errors[int(u * len(errors))]
            * math.exp(durations.log_seconds(durations.space.encode([x]))[0])
        )

    def _words(self) -> str:
        return str(self.recorded).replace("as recorded", "as recorded, by design")
