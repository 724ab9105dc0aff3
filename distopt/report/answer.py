"""A report's first screen: the front, a design to take, and whether to go on."""

import os
import shlex
from pathlib import Path
from typing import Any

from distopt.analysis import outlook
from distopt.analysis.plots.front import MOST_POINTS
from distopt.core.text import clipped, counted, duration, shown
from distopt.core.trials import Status
from distopt.report.attempts import attempts_of
from distopt.report.baseline import gain
from distopt.report.designs import part_of, row_of, table_of
from distopt.report.failures import MEANINGS
from distopt.report.page import Block, Explorer, Facts, Text, joined
from distopt.result import Result

_WORTH = {
    outlook.LIKELY: "Likely to help",
    outlook.SLIGHT: "Helps a little",
    outlook.UNLIKELY: "Unlikely to help",
    outlook.UNKNOWN: "Cannot tell yet",
    outlook.EXHAUSTED: "Cannot help",
}
_SPELLED_OUT = 3  # With more objectives, a sentence of their values is unreadable.


def answer(result: Result, page: Path) -> list[Block]:
    gallery = result.gallery
    picked = gallery.recommended
    if not result.records:
        return [Text("No trial has finished yet.", "lead")]
    table = _table(result, page)
    if picked:
        digits = {column["name"]: column.get("digits", 5) for column in table["columns"]}
        design = picked.designs.to_pylist()[0]
        lead, gained = _found(result, design, digits), gain(result, design)
    else:
        lead, gained = _nothing_feasible(result), ""
    blocks: list[Block] = [
        Text(lead, "lead"),
        *map(Text, filter(None, [gained, *result.caveats])),
        Facts(_facts(result)),
        Explorer(gallery.views(), table),
    ]
    if result.problem.noisy:
        note = (
            "The outputs are noisy, so each feasible design is shown once, at the models' "
            "estimate ± one standard deviation. Rows without ± are single runs."
        )
        blocks.append(Text(note, "note"))
    if max(result.counts.values()) > MOST_POINTS:
        note = "The plot draws a sample of the designs; the table and the limits do not."
        blocks.append(Text(note, "note"))
    return blocks


def _table(result: Result, page: Path) -> dict[str, Any]:
    gallery, picked = result.gallery, result.gallery.recommended
    marked = {"chosen": picked.designs if picked else gallery.nearest, "baseline": gallery.baseline}
    ids = {name: trial["id"][0].as_py() for name, trial in marked.items() if len(trial)}
    parts = [part_of("", result, result.trials, list(ids.values()))]
    place = result.directory and os.path.relpath(result.directory, page.parent)
    return table_of(parts, result.judged.given_reference) | {
        **{name: row_of(parts, 0, trial_id) for name, trial_id in ids.items()},
        "why": picked.why if picked else "which misses the constraints by the least",
        "total": len(result.records),
        "attempts": attempts_of(parts, page),
        "meanings": MEANINGS,
        "place": place and shlex.quote(f"./{place}" if place.startswith("-") else place),
    }


def _found(result: Result, design: dict[str, Any], digits: dict[str, int]) -> str:
    objectives, noisy = result.problem.objectives, result.problem.noisy
    values = [
        f"{clipped(name, 40)} {'≈' if noisy else '='} "
        + shown(design[name], digits[name] - 2 * noisy)
        for name in objectives
    ]
    values_text = f", with {joined(values)}" if len(values) <= _SPELLED_OUT else ""
    so_far = " so far" if result.ledger and result.ledger.running else ""
    if len(objectives) == 1 or len(result.front) == 1:
        found = f"The best design{so_far} is trial {design['id']}{values_text}."
    else:
        found = (
            f"{len(result.front):,} designs are on the front{so_far}. "
            f"Trial {design['id']} is recommended{values_text}."
        )
    missed = " No design beats the reference point." if result.hypervolume == 0 else ""
    return f"{found}{missed} {result.outlook.headline}"


def _nothing_feasible(result: Result) -> str:
    if result.counts[Status.FEASIBLE]:
        return "No design is feasible on average: those that met the constraints once were lucky."
    if not result.failures:
        return "No design has been run at the last level of fidelity yet."
    commonest = result.failures[0]
    return (
        f"No feasible design has been found in {counted(len(result.records), 'trial')}. The "
        f"commonest reason, {counted(commonest.count, 'time')}: “{clipped(commonest.reason, 160)}”."
    )


def _facts(result: Result) -> list[tuple[str, str, str]]:
    standing, total = result.standing, len(result.records)
    trials = f"{total:,}"
    counts = ", ".join(f"{count:,} {status}" for status, count in result.counts.items() if count)
    if standing and result.problem.space.fidelity:
        counts += f"; they cost {standing.done:,} of the budget of {standing.budget:,}"
    elif standing and standing.done < standing.budget:
        trials = f"{total:,} of {standing.budget + total - standing.done:,}"
    facts = [("Trials", trials, counts)]
    if len(result.front) and len(result.problem.objectives) > 1:
        facts.append(
            ("On the front", f"{len(result.front):,}", f"hypervolume {shown(result.hypervolume)}")
        )
    if (spent := result.accounting) and standing and spent.workers:
        remark = f"on {counted(spent.workers, 'worker')}"
        if standing.seconds_left is not None:
            remark += f"; about {duration(standing.seconds_left)} left"
        clock = "Virtual time" if spent.virtual else "Wall time"
        facts.append((clock, duration(standing.seconds), remark))
    return [*facts, ("More budget", _WORTH[result.outlook.verdict], result.outlook.evidence)]
