"""The report of one study: the answer first, and then the evidence for it."""

import time
from pathlib import Path

import numpy as np

from distopt.analysis.plots import learnt, progress
from distopt.analysis.plots.gallery import TRUSTED, Gallery
from distopt.analysis.quality import FOLDS, LEAST, Quality
from distopt.core.text import clipped, counted, duration, shown
from distopt.core.variables import Choice, Fidelity, Fixed, Integer, Variable
from distopt.report.answer import answer
from distopt.report.failures import failures
from distopt.report.page import Block, Card, Facts, Page, Plot, Row, Section, Table, Text
from distopt.report.provenance import provenance
from distopt.result import Result


def study_page(result: Result, title: str, path: Path) -> Page:
    """`path` is where the page will be."""
    gallery = result.gallery
    sections = {
        "Progress": _progress(result),
        "Failures": failures(result),
        "Influence": _influence(gallery),
        "Models": _models(gallery),
        "Workers": _workers(result),
        "Provenance": provenance(result),
        "Problem": _problem(result),
    }
    evidence = [Section(name, part) for name, part in sections.items() if part]
    return Page(title, subtitle(result), [*answer(result, path), *evidence])


def subtitle(result: Result) -> str:
    problem, parts = result.problem, []
    if result.ledger and result.standing:
        parts = [result.standing.detail.capitalize(), f"method {result.ledger.method}"]
        parts.append(f"seed {result.ledger.seed}")
    parts += [counted(problem.space.dimension, "variable"), written()]
    return " · ".join(parts)


def written() -> str:
    return time.strftime("written %Y-%m-%d %H:%M %Z")


def _progress(result: Result) -> list[Block]:
    gallery = result.gallery
    lone = len(result.problem.objectives) == 1
    figures = {"trials": gallery.progress(timed=False), "time": gallery.progress(timed=True)}
    what = "Best value" if lone else "Hypervolume"
    cards = [Card(f"{what} against {x}", [Plot(f)]) for x, f in figures.items() if f]
    if not cards:
        return []
    if lone or not result.reference:
        return [Row(cards)]
    return [Text(hypervolume_note(result.reference), "note"), Row(cards)]


def hypervolume_note(reference: dict[str, float]) -> str:
    point = ", ".join(
        f"{clipped(name, 40)} = {shown(value, 7)}" for name, value in reference.items()
    )
    return (
        "Hypervolume is the size of the region between the front and the reference point "
        f"({point}). It grows as the front improves or fills in."
    )


def _influence(gallery: Gallery) -> list[Block]:
    if not (figure := gallery.sensitivity()):
        return []
    problem = gallery.problem
    note = (
        "Each variable's share of the variation of each output, by the models, over the designs "
        "that run (total-effect Sobol indices). ↑ raising the variable raises the output; "
        "↓ it lowers it; no arrow means that it depends."
    )
    if problem.space.dimension > learnt.MOST_VARIABLES:
        note += f" The {learnt.MOST_VARIABLES} strongest variables are shown."
    if len(problem.outputs) > learnt.MOST_OUTPUTS:
        note += f" The first {learnt.MOST_OUTPUTS} outputs are shown."
    return [Card("Which variables drive each output", [Plot(figure), Text(note, "note")])]


def _models(gallery: Gallery) -> list[Block]:
    quality, figure, problem = gallery.quality, gallery.parity(), gallery.problem
    if not quality or not figure:
        return [Text(f"The models are judged once {LEAST} trials have given outputs.")]
    scores = zip(problem.outputs, quality.explained, quality.error, quality.covered, strict=True)
    rows = [
        [clipped(name, 60), _grade(r2), _score(r2), shown(float(error), 3), _share(covered)]
        for name, r2, error, covered in scores
    ]
    note = (
        f"{FOLDS}-fold cross-validation of {counted(len(quality.ids), 'trial')}. R² is 1 for a "
        "perfect model and 0 for one no better than the mean. With honest uncertainties, about "
        "95% of results are in range: within two standard deviations of their prediction."
    )
    table = Table(["output", "fit", "R²", "RMS error", "in range"], rows, "llrrr")
    scored: list[Block] = [table, *_feasibility_score(quality), Text(note, "note")]
    plotted = Card("Held-out predictions against simulated values", [Plot(figure)])
    return [Row([plotted, Card("How far to trust them", scored)], wide_first=True)]


def _feasibility_score(quality: Quality) -> list[Block]:
    usual = max(quality.feasible.mean(), 1 - quality.feasible.mean())
    right = np.mean((quality.p_feasible >= 0.5) == quality.feasible)
    sentence = (
        f"Feasibility is predicted correctly for {right:.0%} of the trials; always giving the "
        f"commoner answer would score {usual:.0%}."
    )
    return [Text(sentence)] if usual < 1 else []


def _grade(r2: float) -> str:
    return (
        "constant" if np.isnan(r2) else "good" if r2 >= 0.9 else "fair" if r2 >= TRUSTED else "weak"
    )


def _score(r2: float) -> str:
    return "" if np.isnan(r2) else "below 0" if r2 < 0 else f"{r2:.3f}"


def _share(share: float | None) -> str:
    return "" if share is None or np.isnan(share) else f"{share:.0%}"


def _workers(result: Result) -> list[Block]:
    figure, spent = progress.timeline(result.ledger), result.accounting
    if not figure or not spent or not result.ledger:
        return []
    facts = [
        (
            "Virtual time" if spent.virtual else "Wall time",
            duration(spent.wall_seconds),
            f"effective runtime T_eff {duration(spent.effective_seconds)}",
        ),
        (
            "Simulation",
            duration(spent.simulation_seconds),
            f"over all workers; {duration(spent.mean_simulation_seconds)} a trial",
        ),
        (
            "Algorithm",
            duration(spent.algorithm_seconds),
            f"{duration(spent.held_seconds)} of it held workers up",
        ),
        (
            "Utilisation",
            _share(spent.utilisation) or "none",
            f"{counted(spent.workers, 'worker')}, idle for {duration(spent.idle_seconds)} in all",
        ),
    ]
    if spent.queued_seconds:
        longest = duration(max(attempt.queued for attempt in result.ledger.attempts))
        remark = f"over all jobs; {longest} at most"
        facts.insert(2, ("In the queue", duration(spent.queued_seconds), remark))
    if spent.cache_hits:
        facts.append(
            ("Cache hits", f"{spent.cache_hits:,}", f"saved {duration(spent.saved_seconds)}")
        )
    cut = len(result.ledger.attempts) > progress.MOST_ATTEMPTS
    title = f"The last {progress.MOST_ATTEMPTS:,} runs" if cut else "Every run"
    return [Facts(facts), Card(f"{title}, by worker", [Plot(figure)])]


def _problem(result: Result) -> list[Block]:
    problem = result.problem
    goals = {"min": "minimise", "max": "maximise"}
    wishes = [[name, goals[goal]] for name, goal in problem.objectives.items()]
    wishes += [[name, f"must be {text}"] for name, text in problem.constraints.items()]
    aims: list[Block] = [Table(["output", "aim"], wishes)]
    if problem.rules:
        aims.append(Table(["rule on the variables"], [[rule] for rule in problem.rules]))
    if problem.formulas:
        aims.append(Table(["formula", "value"], [list(pair) for pair in problem.formulas.items()]))
    ranges = [
        [name, _described(variable) + (f", when {variable.when}" if variable.when else "")]
        for name, variable in problem.variables.items()
    ]
    return [Row([Card("Variables", [Table(["variable", "values"], ranges)]), Card("Aims", aims)])]


def _described(variable: Variable | Fixed) -> str:
    if isinstance(variable, Fidelity):
        return clipped(f"fidelity: {' | '.join(map(str, variable.levels))} (the truth)", 400)
    if isinstance(variable, Fixed):
        return clipped(f"fixed at {variable.value}", 400)
    if isinstance(variable, Choice):
        return clipped(" | ".join(map(str, variable.choices)), 400)
    whole = isinstance(variable, Integer)
    parts = [f"{shown(variable.low, 12)} to {shown(variable.high, 12)}"]
    if variable.step is not None:
        parts.append(
            "whole numbers" if whole and variable.step == 1 else f"in steps of {variable.step:g}"
        )
    return ", ".join([*parts, *["log scale"] * variable.log, *["periodic"] * variable.periodic])
