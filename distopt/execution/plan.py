"""What a run would do to a study, for a dry run."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Self

from distopt.core.text import counted
from distopt.core.trials import Status
from distopt.execution.opening import Opening
from distopt.result import Result
from distopt.study.kept import by_step
from distopt.study.study import Study


@dataclass(frozen=True)
class Plan:
    changes: list[str]
    kept: int  # Results that stay, as they are or read again.
    read_again: int  # Runs whose later steps, or reading, are done again in their directories.
    left_out: dict[str, int]  # Results that cannot be on the front, by reason.
    to_solve: int  # At most; the cache or a stopping rule may spare some.
    from_step: dict[str, int] = field(default_factory=dict)  # Of `read_again`, by the first step.

    @classmethod
    def of(cls, study: Study, opening: Opening, changes: list[str]) -> Self:
        result, optimizer = Result.of(study), opening.optimizer
        left_out: Counter[str] = Counter()
        for group in result.failures:
            if group.status == Status.EXCLUDED:
                left_out[group.reason] += group.count
        new = 0 if optimizer.stopped else max(0, study.checkpoint.budget - optimizer.asked)
        unfinished = [trial.id for trial in study.unfinished(optimizer.problem.space)]
        starts = by_step(study, opening.stepwise, unfinished) if opening.stepwise else {}
        from_step = {step: len(ids) for step, ids in starts.items() if step}
        resumed = sum(from_step.values())
        kept = len(result.records) - left_out.total()
        to_solve = len(unfinished) - resumed + new
        return cls(changes, kept, opening.read_again + resumed, dict(left_out), to_solve, from_step)

    def __str__(self) -> str:
        return "\n".join(
            [
                f"Changes: {'; '.join(self.changes) or 'none'}.",
                f"Kept: {counted(self.kept, 'result')}.",
                f"Read again: {counted(self.read_again, 'run')}.",
                *(f"  {count:,}: from the step {step!r}" for step, count in self.from_step.items()),
                f"Left out: {counted(sum(self.left_out.values()), 'result')}.",
                *(f"  {count:,}: {reason}" for reason, count in self.left_out.items()),
                f"To solve: {counted(self.to_solve, 'design')}.",
            ]
        )
