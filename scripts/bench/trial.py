"""A quick look at methods on chosen problems and seeds, for tuning. Nothing is stored."""

import numpy as np

from bench.measures import count_text, counts_text, evaluations_to, proposal_seconds, share_at
from bench.session import shares


def summary(benchmark, traces):
    """One line: evaluations to levels, shares at parts of the budget, waste and cost."""
    curves = [shares(benchmark, trace) for trace in traces]
    counts = {level: [evaluations_to(c, level) for c in curves] for level in (0.8, 0.9, 0.95)}
    start, span = benchmark.initial_size, benchmark.budget - benchmark.initial_size
    marks = [start + span * quarters // 4 for quarters in (1, 2, 4)]
    proposed = np.concatenate([trace.objectives[start:, 0] for trace in traces])
    return (
        f"{len(traces)} seeds; to 80%: {count_text(np.median(counts[0.8]))}, "
        f"90%: {count_text(np.median(counts[0.9]))}, 95%: {counts_text(counts[0.95])}; share at "
        + ", ".join(f"{n}: {np.median([share_at(c, n) for c in curves]):.3f}" for n in marks)
        + f"; {np.isnan(proposed).mean():.0%} infeasible; "
        f"{1000 * proposal_seconds(benchmark, traces):.1f} ms"
    )
