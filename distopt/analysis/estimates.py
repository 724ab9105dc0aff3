"""Posterior means in place of noisy observations, with each design once."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from distopt.analysis.columns import unused
from distopt.analysis.predict import Models, outputs_of, spreads_of
from distopt.core.arrays import Floats, Ints
from distopt.core.history import History
from distopt.core.threads import one_thread
from distopt.models.surrogate import Prediction

_FAR = 30  # A gap of this many deviations between repeats is not noise.


@dataclass(frozen=True)
class Estimates:
    """The designs that were feasible in at least one run, each under the id of the first such."""

    history: History  # Its objectives and constraints are estimates.
    std: Floats  # (n, outputs)
    runs: Ints  # (n,) trials of the design, of any status

    @classmethod
    def of(cls, models: Models) -> Self:
        observed = models.history
        keys = np.array(observed.problem.space.keys(observed.x), dtype=object)
        _, design, runs = np.unique(keys, return_inverse=True, return_counts=True)
        feasible = np.flatnonzero(models.quick.history.feasible)  # Wild runs count as failed.
        rows = np.sort(feasible[np.unique(design[feasible], return_index=True)[1]])
        kept, problem = observed[rows], observed.problem
        exact = [name in problem.derived.exact for name in problem.objectives]

        def estimated(prediction: Prediction) -> History:
            y = _unsmoothed(prediction.mean, design[rows], models.quick.history.y, design)
            y = np.where(exact, kept.y, y)  # Also for an imported design that is off the grid.
            return replace(kept, y=y, c=prediction.constraint_mean)

        with one_thread():
            prediction = models.quick.predict(kept.x)
            thorough = models.thorough(rows[estimated(prediction).front])
            if thorough is not models.quick:
                prediction = thorough.predict(kept.x)
        std = spreads_of(kept.problem, prediction)
        return cls(estimated(prediction), std, runs[design[rows]])

    def written_into(self, table: pa.Table) -> pa.Table:
        """`table` (the trials of the feasible estimates) with the estimates as its outputs."""
        history, kept = self.history, self.history.feasible
        values = outputs_of(history.problem, history.y, history.c)
        for i, name in enumerate(history.problem.outputs):
            place, beside = (
                table.column_names.index(name),
                unused(f"{name}_std", table.column_names),
            )
            table = table.set_column(place, name, pa.array(values[kept, i]))
            table = table.add_column(place + 1, beside, pa.array(self.std[kept, i]))
        return table.append_column(unused("trial_runs", table.column_names), [self.runs[kept]])


def _unsmoothed(estimates: Floats, wanted: Ints, y: Floats, design: Ints) -> Floats:
    """The `estimates` (q, m) of the `wanted` designs, unless repeats show them to be far too poor.

    A smooth model takes a narrow optimum for noise. `y` (n, m) are the runs of `design` (n,).
    """
    worked = ~np.isnan(y[:, 0])
    y, design, designs = y[worked], design[worked], design.max(initial=0) + 1
    runs = np.bincount(design, minlength=designs)[:, None]
    if runs.max() < 2:
        return estimates
    means = np.zeros((designs, y.shape[1]))
    np.add.at(means, design, y / runs[design])
    scatter = np.abs(y - means[design])[runs[design, 0] > 1].mean(axis=0)
    far = (estimates - means[wanted]) / _FAR > scatter
    # Once one such design is confirmed, the single runs around it are credible too.
    return np.where(far & (far & (runs[wanted] > 1)).any(axis=0), means[wanted], estimates)
