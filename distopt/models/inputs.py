"""Input transforms: a log scale for positive variables, on which power laws are linear."""

import numpy as np

from distopt.core.arrays import Floats, Ints
from distopt.core.features import spaced_values
from distopt.core.space import Space
from distopt.core.variables import Choice, Real


def feature_groups(space: Space) -> Ints:
    """(f,) the variable of each of `Space.features`."""
    return space.embedding.groups


def length_groups(space: Space) -> tuple[Ints, int]:
    """`feature_groups`, with one more for the labels of each ordered choice; and how many more."""
    groups, faint = feature_groups(space).copy(), space.embedding.faint
    ordered, place = np.unique(groups[faint], return_inverse=True)
    groups[faint] = space.dimension + place
    return groups, len(ordered)


def log_spans(space: Space) -> Floats:
    """(f,) for each of `Space.features`, its range divided by its least value.

    It is 0 where a logarithm would be undefined, taken already, or nearly linear.
    """
    found = np.zeros(space.dimension)
    for i, variable in enumerate(space.variables.values()):
        if isinstance(variable, Real) and not (variable.log or variable.periodic):
            step = variable.step or 0.0
            if step / 2 < variable.low < variable.high / 1.5:
                found[i] = (variable.high - variable.low + step) / (variable.low - step / 2)
        elif isinstance(variable, Choice) and variable.is_ordered:
            low, *_, high = spaced_values(variable)
            found[i] = (high - low) / low if 0 < low < high / 1.5 else 0.0
    return np.where(space.embedding.faint, 0.0, found[feature_groups(space)])


def log_inputs(features: Floats, spans: Floats) -> Floats:
    """(q, f) with each column whose span is not 0 on a log scale, still from 0 to 1."""
    if not spans.any():
        return features
    features, some = features.copy(), spans > 0
    features[:, some] = np.log1p(features[:, some].clip(0) * spans[some]) / np.log1p(spans[some])
    return features
