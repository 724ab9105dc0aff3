"""The recommendation of a sweep, and the notes on what it rests on."""

import math
from collections.abc import Sequence

from distopt.core.text import counted, duration, shown
from distopt.runtime.grid import Cell
from distopt.runtime.summaries import AS_QUICK, Summaries


def recommendation(sweep: Summaries, workers: int, sim_time: str) -> str:
    level, cells = sweep.ranking(workers, sim_time)
    text = _estimate(sweep, cells[0]) if sweep.workload.is_estimate else _plan(sweep, level, cells)
    if sweep.enough_workers(sim_time) == workers < (most := sweep.grid.workers[-1]):
        text += f" More workers, up to {most:,}, would not get there a tenth sooner."
    return text


def _plan(sweep: Summaries, level: float, cells: Sequence[Cell]) -> str:
    workers, sim_time = cells[0].workers, cells[0].sim_time
    setting = f"With {counted(workers, 'worker')} and simulations of {sim_time}"
    goal = f"{percent(level)} of {best_words(sweep)}"
    best = sweep.figures(cells[0], level)
    if best["seconds"] == math.inf:
        more = "the budget" if sweep.grid.time_limit == math.inf else "the budget or the time limit"
        return f"{setting}, no method reaches {goal} with most seeds: raise {more}."
    if not best["evaluations"]:
        return f"The earlier results already hold {goal}."
    missed = f" ({best['misses']} of {best['seeds']} seeds missed it)" if best["misses"] else ""
    # Compare with the best other method if there is one, and otherwise with the runner-up.
    rival = next((c for c in cells if c.method != cells[0].method), cells[:2][-1])
    lead = sweep.seconds(rival, level) / (best["seconds"] or math.ulp(0))
    if rival == cells[0]:
        against = ""
    elif lead == math.inf:
        against = f", while {rival.method if rival.method != cells[0].method else rival.plan}"
        against += " misses that within its budget"
    elif lead < AS_QUICK:
        against = f", though {rival.plan} is about as quick"
    else:
        against = f", {shown(lead, 2)} times as soon as {rival.plan}"
    return (
        f"{setting}, run {cells[0].plan}: it reaches {goal} in about {duration(best['seconds'])} "
        f"and {best['evaluations']:,.0f} evaluations{missed}{against}."
    )


def notes(sweep: Summaries) -> list[str]:
    normaliser, problem = sweep.normaliser, sweep.workload.problem
    seeds, best = counted(len(sweep.grid.seeds), "seed"), max(normaliser.best.values())
    if sweep.workload.is_estimate:
        lines = [
            f"These are estimates. No solver ran: for each of {seeds}, an emulator was drawn from "
            f"models of the pilot's {len(sweep.workload.earlier):,} trials. It cannot foresee "
            "a region of which the pilot saw no sign. A gain combines the emulators' with the "
            "pilot's own trend, and its range is meant to hold in four studies of five.",
            f"A level is a share of the way from the pilot's hypervolume, {normaliser.floor:.6g}, "
            "to the best that any run found on the same emulator.",
        ]
    elif normaliser.best_is_known:
        lines = [f"A level is a share of the best known hypervolume, {best:.6g}."]
    else:
        lines = [
            "The best hypervolume is not known, so a level is a share of the best that any run "
            f"found, {best:.6g}."
        ]
    if best:
        point = ", ".join(f"{name} = {value:.6g}" for name, value in sweep.reference.items())
        inferred = "inferred " if len(problem.reference) < len(problem.objectives) else ""
        lines.append(f"All runs share the {inferred}reference point {point}.")
    else:
        lines.append("No run found a feasible design that beats the reference point.")
    if problem.noisy:
        lines.append("Hypervolumes are of the outputs as measured, which noise flatters.")
    budgets = ", ".join(f"{name} {budget:,}" for name, budget in sweep.grid.budgets.items())
    limit = f" or {duration(sweep.grid.time_limit)}" if sweep.grid.time_limit < math.inf else ""
    lines.append(
        f"Times and evaluations are medians of {seeds}, with quartiles. A run that misses a level "
        f"within its budget ({budgets}){limit} counts as taking forever. T_alg is CPU time on "
        "this machine."
    )
    return lines


def best_words(sweep: Summaries) -> str:
    if sweep.workload.is_estimate:
        return "the estimated gain"
    known = sweep.normaliser.best_is_known
    return "the best known hypervolume" if known else "the best hypervolume that any run found"


def percent(share: float) -> str:
    return f"{100 * share:.4g}%"


def gain(sweep: Summaries, hypervolume: float) -> str:
    """A hypervolume against the pilot's."""
    floor = sweep.normaliser.floor
    return f"+{max(0.0, hypervolume / floor - 1):.1%}" if floor else f"+{hypervolume:.4g}"


def _estimate(sweep: Summaries, cell: Cell) -> str:
    budget, fewest = sweep.grid.budgets[cell.method], sweep.grid.workers[0]
    ahead = sweep.prospect(cell, budget)
    if ahead["hypervolume_high"] <= sweep.normaliser.floor * (1 + 1e-9):
        return f"Estimate: {counted(budget, 'more trial')} would add nothing to the hypervolume."
    low, median, high = (gain(sweep, ahead[f"hypervolume{e}"]) for e in ("_low", "", "_high"))
    against = ""
    if fewest < cell.workers:
        slow = sweep.prospect(Cell(cell.method, cell.batch, fewest, cell.sim_time), budget)
        against = (
            f", against {duration(slow['seconds'])} and {gain(sweep, slow['hypervolume'])} "
            f"on {counted(fewest, 'worker')}"
        )
    return (
        f"Estimate: {counted(budget, 'more trial')}, running {cell.plan} on "
        f"{counted(cell.workers, 'worker')}, would take about {duration(ahead['seconds'])} and "
        f"bring {median} hypervolume (80% range: {low} to {high}){against}."
    )
