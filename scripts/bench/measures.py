"""Figures from curves: arrays of the share of the best hypervolume after each evaluation.

A run that misses a level takes infinitely many evaluations, so that no median leaves it out.
"""

import numpy as np


def evaluations_to(curve, level):
    reached = np.flatnonzero(curve >= level)
    return reached[0] + 1.0 if len(reached) else np.inf


def median_curve(curves):
    """A run that stopped early keeps its last share."""
    length = max(map(len, curves))
    return np.median([np.pad(c, (0, length - len(c)), mode="edge") for c in curves], axis=0)


def share_at(curve, evaluations):
    return curve[:evaluations][-1]


def quartiles(values):
    """The lower quartile, the median and the upper quartile."""
    return (
        np.quantile(values, 0.25, method="lower"),
        np.median(values),
        np.quantile(values, 0.75, method="higher"),
    )


def count_text(count):
    return f"{count:g}" if np.isfinite(count) else "missed"


def counts_text(counts):
    """The median, with the quartiles where there are enough runs, and the number of misses."""
    low, median, high = map(count_text, quartiles(counts))
    misses = np.isinf(counts).sum()
    spread = f" ({low} to {high})" if len(counts) > 3 else ""
    return median + spread + (f", {misses} of {len(counts)} missed" if misses else "")


def proposal_seconds(benchmark, traces):
    """Mean CPU time for each design after the initial ones."""
    return np.concatenate([t.seconds[benchmark.initial_size :] for t in traces]).mean()


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
