"""Where a study's results come from: levels of fidelity, versions of the simulator, and changes."""

import statistics
import time
from collections import defaultdict

from distopt.core.fidelity import Spending
from distopt.core.text import clipped, duration, shown
from distopt.core.trials import SUPERSEDED, Record
from distopt.report.page import Block, Card, Row, Table, Text, Trials
from distopt.result import Result


def provenance(result: Result) -> list[Block]:
    cards = [*_levels(result), *_versions(result)]
    return [*([Row(cards)] if cards else []), *_changes(result)]


def _levels(result: Result) -> list[Block]:
    space = result.problem.space
    if not space.fidelity:
        return []
    name, rows = space.fidelity_name, []
    shares = Spending(space, result.records).shares[::-1]
    for level, share in zip(space.fidelity.levels, shares, strict=True):
        records = [record for record in result.records if record.trial.x.get(name) == level]
        taken = [record.seconds for record in records if record.seconds]
        usual = duration(statistics.median(taken)) if taken else ""
        trials = Trials(f"{clipped(name, 40)} = {level}", [r.trial.id for r in records])
        rows.append([trials, len(records), usual, shown(float(share), 2)])
    note = "Only runs at the last level can be on the front. The others guide the search."
    table = Table(["level", "trials", "median time", "cost in the budget"], rows, "lrrr")
    return [Card("Levels of fidelity", [table, Text(note, "note")])]


def _versions(result: Result) -> list[Block]:
    groups: dict[int, list[Record]] = defaultdict(list)
    for record in result.records:
        groups[record.version or 0].append(record)
    if len(groups) < 2:
        return []
    front, rows = set(result.front["id"].to_pylist()), []
    for version, records in sorted(groups.items()):
        ids = [record.trial.id for record in records]
        trials = Trials(f"version {version}" if version else "imported", ids)
        superseded = sum(record.excluded == SUPERSEDED for record in records)
        rows.append([trials, len(ids), len(front.intersection(ids)), superseded])
    table = Table(["results of", "trials", "on the front", "superseded"], rows)
    return [Card("Versions of the simulator", [table])]


def _changes(result: Result) -> list[Block]:
    rows = [
        [
            change.time and time.strftime("%Y-%m-%d %H:%M", time.localtime(change.time)),
            change.trials,
            clipped("; ".join(change.changes), 600),
        ]
        for change in (result.ledger.amendments if result.ledger else ())
    ]
    table = Table(["when", "after trials", "what changed"], rows, "lrl")
    return [Card("Changes to the study", [table])] if rows else []
