"""How today's simulator differs from a study's, and which of that needs the user's word."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from distopt.core import steps
from distopt.core.problem import Problem
from distopt.core.steps import Stepwise
from distopt.core.trials import SUPERSEDED, Verdict
from distopt.errors import listed
from distopt.study.kept import kept
from distopt.study.study import Definition, Study


@dataclass(frozen=True)
class Today:
    """What a call says that the study is."""

    definition: Definition
    problem: Problem
    fingerprint: Mapping[str, str]
    inspect: Callable[[list[str]], Mapping[str, str]]  # As `Simulator.inspect`.
    stepwise: Stepwise | None = None  # The simulator, if its runs can be read again.


@dataclass
class Differences:
    """Between the study's simulator and today's. Those in `first` need the user's word."""

    first: list[str] = field(default_factory=list)
    all: list[str] = field(default_factory=list)
    parts: list[str] = field(default_factory=list)  # Without those that touch no stored run.
    _used: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, study: Study, today: Today, *, decided: bool) -> "Differences":
        if not study.versions:
            return cls()
        version = study.versions[-1]
        if not version.fingerprint:
            why = "an earlier distopt stored it, so the simulator cannot be compared with today's"
            return cls([why], [why])
        runs = (record for record in study.records.values() if record.version == study.version)
        if not any(record.outcome.verdict == Verdict.OK for record in runs):
            version = replace(version, used=version.inherited | version.used)
        inspected = today.inspect(version.inputs)
        inputs = version.changed_inputs(inspected)
        parts = version.changed_parts(today.fingerprint) + inputs
        # Only the workers may be able to see these.
        unseen = [name for name in version.conflicts if decided and name not in parts]
        named = parts + unseen
        if today.stepwise:
            same = _same_decks(study, today, [part for part in parts if part not in inputs])
            same -= {steps.step_of(name) for name in [*inputs, *unseen]}
            parts = [p for p in parts if not (_is_deck(p) and steps.step_of(p) in same)]
        first = [part for part in parts if not (today.stepwise and steps.is_later(part))] + unseen
        used = {n: inspected[n] if n in inputs else d for n, d in version.used.items()}
        return cls(
            [f"the simulator differs in {listed(first)}"] if first else [],
            [f"the simulator differs in {listed(named)}"] if named else [],
            parts + unseen,
            {name: part for name, part in used.items() if name not in unseen},
        )

    def used(self, *, first: bool) -> dict[str, str]:
        """What runs are still known to use. If the `first` step is another, it may use others."""
        return {n: part for n, part in self._used.items() if not first or steps.is_later(n)}


def _same_decks(study: Study, today: Today, parts: list[str]) -> set[str]:
    """The changed steps that every stored design fills as it did before. "" is the first."""
    simulator = today.stepwise
    assert simulator
    names = ["", *simulator.steps[1:]]
    same = {steps.step_of(part) for part in parts if _is_deck(part)} & {*names}
    same -= {steps.step_of(p) for p in parts if not (_is_deck(p) or _is_reading_or_order(p))}
    runs = [
        record
        for record in study.own_records
        if record.excluded != SUPERSEDED
        if record.outcome.verdict != Verdict.FAILED
        or (record.outcome.inputs and record.version == study.version)
    ]
    compared = set()
    for record in runs:
        if not same:
            break
        x = record.trial.x
        trial = replace(record.trial, x=today.problem.space.completed(x) | x)
        given = record.outcome.inputs.split(" ")
        for name, then, now in zip(names, given, simulator.inputs(trial), strict=False):
            compared.add(name)
            if name in same and not then and "command" not in parts:
                # Format 1 stored no digests, but its directories have the decks themselves.
                files = [p.partition(" ")[2] for p in parts if _is_deck(p) and not steps.step_of(p)]
                if (place := kept(study, trial)) and simulator.holds_files(trial, place, files):
                    continue
            if then != now:
                same.discard(name)
        if record.outcome.verdict == Verdict.OK:
            same -= {*names[len(given) :]}
    return same & compared


def _is_deck(part: str) -> bool:
    name = steps.own_name(part)
    return name == "command" or name.startswith(("template ", "file "))


def _is_reading_or_order(part: str) -> bool:
    return steps.own_name(part) in (steps.READING, steps.ORDER)
