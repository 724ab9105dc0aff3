"""Bringing a study into line with a file or table of earlier results."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence

from distopt.core.problem import Problem
from distopt.core.text import counted
from distopt.core.trials import Outcome, Record, Trial, Verdict, is_incomplete, judge
from distopt.core.variables import Design
from distopt.errors import listed
from distopt.study.exclusion import own_reason, with_reason
from distopt.study.study import Study
from distopt.study.variables import completed_imports

TABLE = "table"  # Begins the origin of results that came from no file.
_WITHDRAWN = "corrected or deleted in "


def import_results(
    study: Study,
    problem: Problem,
    results: Sequence[tuple[Design, Outcome]],
    origin: str,
    notify: Callable[[str], None],
) -> int:
    """Add the new rows, and retract those that the source no longer has. Gives how many are new."""
    design_of = problem.space.shown

    def content_of(x: Design, outcome: Outcome) -> Hashable:
        values = [outcome.outputs.get(name) for name in problem.measured]
        return design_of(x), json.dumps(values), outcome.verdict == Verdict.OK

    held = list(study.records.values())
    results = completed_imports(results, held, problem, origin)
    revised = _revised_origins(held, origin, {design_of(x) for x, _ in results}, design_of)
    if origin == TABLE:
        origin = min(revised - {""}, default=f"{TABLE} {len({r.origin for r in held} - {''}) + 1}")

    # A row is matched to a standing result if there is one, and else to a retracted one.
    by_content = defaultdict(list)
    for record in sorted(held, key=lambda record: (not own_reason(record), not record.excluded)):
        by_content[content_of(record.trial.x, record.outcome)].append(record)
    unmatched, restored = [], []
    for x, outcome in results:
        if not (held and (same := by_content.get(content_of(x, outcome)))):
            unmatched.append((x, outcome))
        elif (record := same.pop()).excluded.startswith(_WITHDRAWN):
            restored.append(with_reason(record, ""))

    others = [record for same in by_content.values() for record in same if not own_reason(record)]
    gone = [r for r in others if r.source == "imported" and r.origin in revised]
    standing = {r.trial.id: r for r in others if not r.excluded}
    # A result that lacks an output must not keep out one that has it.
    judged = zip(others, judge(problem, others), strict=True)
    for record in gone + [record for record, pair in judged if is_incomplete(*pair)]:
        standing.pop(record.trial.id, None)
    taken = {} if problem.noisy else {design_of(r.trial.x): i for i, r in standing.items()}
    fresh = [(x, outcome) for x, outcome in unmatched if not taken or design_of(x) not in taken]

    if gone or restored:
        study.finish([*restored, *(with_reason(r, _WITHDRAWN + origin) for r in gone)])
        study.restart_method()
    if gone:
        ids = listed([str(i) for i in sorted(record.trial.id for record in gone)])
        notify(
            f"Retracted {counted(len(gone), 'result')} that {origin} no longer has: trial {ids}."
        )
    if len(fresh) < len(unmatched):
        ids = listed([str(taken[d]) for x, _ in unmatched if (d := design_of(x)) in taken])
        notify(
            f"Left out {counted(len(unmatched) - len(fresh), 'row')} of {origin}: the study has "
            f"other outputs for the same design, in trial {ids}."
        )
    repeats = Counter(design_of(record.trial.x) for record in held)
    records = []
    for trial_id, (x, outcome) in enumerate(fresh, study.next_id):
        replicate = repeats[design := design_of(x)] if problem.noisy else 0
        records.append(Record(Trial(trial_id, x, replicate), outcome, "imported", origin=origin))
        if problem.noisy:
            repeats[design] += 1
    study.finish(records)
    return len(records)


def _revised_origins(
    held: list[Record], origin: str, designs: set[Hashable], design_of: Callable[[Design], Hashable]
) -> set[str]:
    """The sources that this one replaces: itself, and any most of whose designs it repeats.

    So a corrected copy under another name corrects the study, and a further batch adds to it.
    """
    balance: Counter[str] = Counter()
    for record in held:
        if record.source == "imported" and not own_reason(record):
            balance[record.origin] += 1 if design_of(record.trial.x) in designs else -1
    return {name for name, surplus in balance.items() if surplus > 0 or name == origin}
