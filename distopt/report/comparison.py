"""Several studies of the same objectives in one report, measured against one reference point."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from distopt.analysis.pick import knee_of
from distopt.analysis.plots import front, progress, theme
from distopt.analysis.plots.front import Layer
from distopt.core import pareto
from distopt.core.arrays import Floats
from distopt.core.text import clipped, digits_apart, duration, shown
from distopt.errors import InputError
from distopt.report.attempts import attempts_of
from distopt.report.designs import part_of, row_of, table_of
from distopt.report.page import Block, Card, Explorer, Page, Plot, Row, Section, Table, Text
from distopt.report.study import hypervolume_note, written
from distopt.result import Result

MOST_STUDIES = 20
_LEVEL = 0.95


def comparison_page(studies: Mapping[str, Result], path: Path) -> Page:
    """`path` is where the page will be."""
    names, results = list(studies), list(studies.values())
    problem = results[0].problem
    _check(studies)
    fronts = [_minimised(result, list(problem.objectives)) for result in results]
    everything = np.vstack(fronts)
    title = f"{len(names)} studies compared"
    subtitle = f"{clipped(', '.join(names), 120)} · {written()}"
    if not len(everything):
        return Page(title, subtitle, [Text("No study has found a feasible design.", "lead")])

    # A given reference counts only where all the studies agree on it.
    given = np.array(
        [[r.problem.reference.get(n, np.nan) for n in problem.objectives] for r in results]
    )
    agreed = (given == given[0]).all(axis=0)
    reference = np.where(agreed, given[0] * problem.signs, pareto.infer_reference(everything))
    unbeaten = np.split(pareto.nondominated(everything), np.cumsum([len(y) for y in fronts])[:-1])
    curves = {
        name: _curve(result, list(problem.objectives), reference)
        for name, result in studies.items()
    }

    layers = [
        Layer(name, "front", theme.series(i), result.front, i, result.problem.noisy)
        for i, (name, result) in enumerate(studies.items())
    ]
    places = [(i, int(row)) for i, kept in enumerate(unbeaten) for row in np.flatnonzero(kept)]
    # The loosest of the references: what lies beyond that is wanted by none of the studies.
    wanted = (given * problem.signs).max(axis=0)
    knee, why = knee_of(everything[np.concatenate(unbeaten)], wanted)
    study, row = places[knee]
    chosen = results[study].front[row : row + 1]
    layers.append(Layer("recommended", "chosen", theme.INK, chosen, study))
    trial_id = chosen["id"][0].as_py()
    parts = [
        part_of(name, result, result.front, [trial_id], 1 / len(studies))
        for name, result in studies.items()
    ]
    table = table_of(parts, wanted) | {
        "chosen": row_of(parts, study, trial_id),
        "why": why,
        "total": len(everything),
        "attempts": attempts_of(parts, path),
    }
    lone = len(problem.objectives) == 1
    cards = [
        Card(f"{'Best value' if lone else 'Hypervolume'} against {x}", [Plot(figure)])
        for x, timed in (("trials", False), ("time", True))
        if not timed or any(curve.seconds.any() for curve in curves.values())
        for figure in [progress.progress(problem, curves, timed=timed)]
    ]
    point = dict(zip(problem.objectives, (reference * problem.signs).tolist(), strict=True))
    notes = [] if lone else [Text(hypervolume_note(point), "note")]
    blocks = [
        *_ranking(studies, fronts, curves, reference, [int(kept.sum()) for kept in unbeaten]),
        Section("Fronts", [Explorer(front.views(problem, layers), table)]),
        Section("Progress", [*notes, Row(cards)]),
    ]
    return Page(title, subtitle, blocks)


def _check(studies: Mapping[str, Result]) -> None:
    if len(studies) > MOST_STUDIES:
        raise InputError(
            f"{len(studies)} studies are too many to compare; the limit is {MOST_STUDIES}."
        )
    (first, one), *others = studies.items()
    for name, other in others:
        if other.problem.objectives != one.problem.objectives:
            raise InputError(
                f"Only studies of the same objectives can be compared, but {first} has "
                f"{one.problem.objectives} and {name} has {other.problem.objectives}."
            )


def _curve(result: Result, objectives: list[str], reference: Floats) -> progress.Curve:
    """`reference` (m,) is in the order of `objectives`."""
    columns = [list(result.problem.objectives).index(name) for name in objectives]
    y, signs = result.feasible_y[:, columns], result.problem.signs[columns]
    return progress.Curve.of(result.trials, y, reference, signs)


def _minimised(result: Result, objectives: list[str]) -> Floats:
    """(n, m) the front, with the objectives in this order."""
    signs = dict(zip(result.problem.objectives, result.problem.signs, strict=True))
    return np.column_stack([signs[name] * front.numbers(result.front, name) for name in objectives])


def _ranking(
    studies: Mapping[str, Result],
    fronts: list[Floats],
    curves: Mapping[str, progress.Curve],
    reference: Floats,
    joint: list[int],
) -> list[Block]:
    names, results = [clipped(name, 60) for name in studies], list(studies.values())
    problem = results[0].problem
    table: dict[str, list[object]] = {
        "study": list(names),
        "method": [r.ledger and r.ledger.method for r in results],
        "trials": [len(r.records) for r in results],
        "feasible": [r.counts["feasible"] for r in results],
        "time": [r.standing and duration(r.standing.seconds) for r in results],
    }
    lone = len(reference) == 1
    if lone:
        scores = np.array([-y.min(initial=np.inf) for y in fronts])
        values = [float(-s * problem.signs[0]) if np.isfinite(s) else None for s in scores]
        what = f"the best {clipped(next(iter(problem.objectives)), 40)}"
    else:
        scores = np.array([pareto.hypervolume(y, reference) for y in fronts])
        values, what = scores.tolist(), "the largest hypervolume"
        table |= {"on its front": [len(y) for y in fronts], "on the joint front": list(joint)}
    texts = [shown(value, digits_apart(values)) for value in values]
    table["best value" if lone else "hypervolume"] = list(texts)
    if not lone and (best := scores.max()):
        reached = [np.flatnonzero(curve.values >= _LEVEL * best) for curve in curves.values()]
        table["of the best"] = [f"{score / best:.1%}" for score in scores]
        table[f"trials to {_LEVEL:.0%}"] = [
            int(at[0]) + 1 if len(at) else "not reached" for at in reached
        ]
    order = np.argsort(-scores, kind="stable")
    first, second = order[:2]
    if scores[first] == scores[second]:
        lead = f"{names[first]} and {names[second]} are level, with {what}: {texts[first]}."
    else:
        lead = (
            f"{names[first]} has {what}: {texts[first]} in {len(results[first].records):,} "
            f"trials. Next is {names[second]}, with {texts[second] or 'none'} in "
            f"{len(results[second].records):,}."
        )
    table = {title: cells for title, cells in table.items() if set(cells) != {None}}
    rows = [[column[i] for column in table.values()] for i in order]
    blocks: list[Block] = [
        Text(lead, "lead"),
        Card("", [Table(list(table), rows, "l" * (1 + ("method" in table)) + "r" * len(table))]),
    ]
    if any(
        (r.problem.constraints, r.problem.rules) != (problem.constraints, problem.rules)
        for r in results
    ):
        blocks.append(
            Text("The studies differ in their constraints or rules; each is judged by its own.")
        )
    for name, result in zip(names, results, strict=True):
        blocks += [Text(f"{name}: {caveat}", "note") for caveat in result.caveats]
    return blocks
