"""What came of the trials: their statuses, the reasons, and where designs are feasible."""

from distopt.analysis.plots import learnt
from distopt.core.text import clipped, counted
from distopt.core.trials import Status
from distopt.report.page import Block, Card, Plot, Row, Table, Text, Trials
from distopt.result import Result

MEANINGS = {
    Status.FEASIBLE: "It gave every output, and meets the constraints.",
    Status.VIOLATED: "It ran, and breaks a constraint.",
    Status.INFEASIBLE: "The simulator rejected the design, or gave no usable number.",
    Status.FAILED: "It crashed, timed out or was cancelled. The design may not be at fault.",
    Status.APPROXIMATE: "It ran at a cheaper level to guide the search, and is off the front.",
    Status.EXCLUDED: "Retracted, superseded, incomplete or outside today's problem. It is kept.",
}
_MOST_REASONS = 12


def failures(result: Result) -> list[Block]:
    if not result.records:
        return []
    if not result.failures:
        return [_statuses(result)]
    blocks: list[Block] = [_reasons(result)]
    if figure := result.gallery.feasibility():
        hint = Text("Click a mark to see its trial.", "note hint")
        blocks.insert(
            0, Card("Where designs are feasible", [Plot(figure), _map_note(result), hint])
        )
    return [_statuses(result), Row(blocks)]


def _statuses(result: Result) -> Card:
    ids, found = result.trials["id"].to_pylist(), result.trials["status"].to_pylist()
    rows = [
        [
            Trials(status, [i for i, own in zip(ids, found, strict=True) if own == status]),
            count,
            f"{count / len(ids):.0%}",
            MEANINGS[Status(status)],
        ]
        for status, count in result.counts.items()
        if count
    ]
    return Card("", [Table(["status", "trials", "share", "meaning"], rows, "lrrl")])


def _reasons(result: Result) -> Card:
    groups = result.failures
    rows: list[list[object]] = [
        [Trials(clipped(group.reason, 300), group.ids), group.status, group.count]
        for group in groups[:_MOST_REASONS]
    ]
    if rest := groups[_MOST_REASONS:]:
        ids = sorted({trial_id for group in rest for trial_id in group.ids})
        rows.append([Trials(counted(len(rest), "other reason"), ids), "", len(ids)])
    blocks: list[Block] = [Table(["reason", "status", "trials"], rows)]
    if sum(g.count for g in groups if g.status == Status.VIOLATED) > result.counts["violated"]:
        blocks.append(Text("A trial that breaks several constraints counts under each.", "note"))
    hint = "Click a reason to see its trials and their logs."
    return Card("By reason", [*blocks, Text(hint, "note hint")])


def _map_note(result: Result) -> Text:
    note = "The background is learnt from the trials"
    if result.problem.space.dimension > 2:
        note += ", over the two variables that decide it most and averaged over the others"
    note += ". It is blank where a rule forbids." if result.problem.rules else "."
    note += " The marks are a sample." if len(result.history) > learnt.MOST_MARKS else ""
    return Text(note, "note")
