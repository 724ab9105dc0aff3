"""Rows that give one design different outputs, although the problem has no noise."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise
from typing import Any

from distopt.core.imports import disagreement
from distopt.core.problem import Problem
from distopt.core.trials import Outcome, Record, Trial


def contradicting(
    problem: Problem, outcomes: Mapping[int, Outcome], designs: Sequence[Hashable]
) -> list[list[int]]:
    """The groups of rows that share a design and disagree. Both arguments are indexed by row."""
    if len({designs[row] for row in outcomes}) == len(outcomes):
        return []
    groups = defaultdict(list)
    for row, outcome in outcomes.items():
        if all(math.isfinite(outcome.outputs.get(name, math.nan)) for name in problem.measured):
            groups[designs[row]].append(row)

    def disagree(group: list[int]) -> bool:
        records = [Record(Trial(row, {}), outcomes[row], "imported") for row in group]
        for name in problem.measured:
            records.sort(key=lambda record: record.outcome.outputs[name])
            if disagreement(problem, records[0], records[-1]):
                return True
        return False

    return [group for group in groups.values() if len(group) > 1 and disagree(group)]


def varied(groups: Sequence[Sequence[int]], extras: Mapping[str, Sequence[Any]]) -> list[str]:
    """The titles of the columns that differ within every group, and so could be the cause."""
    return [
        title
        for title, column in extras.items()
        if all(len({repr(column[row]) for row in group}) > 1 for group in groups)
    ]


def is_input(values: Sequence[Any], *, before_outputs: bool) -> bool:
    """Whether a column looks like a setting of the runs, not like a label, a note or a result."""
    if None in values:
        return False
    # Settings come in a few levels; one that was sampled stands among the variables.
    few_levels = len(set(map(repr, values))) <= max(2, len(values) // 2) < len(values)
    if not all(isinstance(value, int | float) for value in values):
        return few_levels
    counts_up = all(isinstance(a, int) and a < b for a, b in pairwise(values))
    is_serial = counts_up or (
        all(isinstance(value, int) for value in values)
        and len(set(values)) == len(values) > max(values) - min(values)
    )
    return few_levels or (before_outputs and not is_serial)
