"""What a run is given for one design: its arguments, filled templates and parameters file."""

import copy
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from distopt.core.problem import Problem
from distopt.core.rounding import Rounding
from distopt.core.trials import Trial
from distopt.core.variables import Design, Fixed, Variable
from distopt.simulators.program import command, dakota, precision
from distopt.simulators.program.formats import FormatError
from distopt.simulators.program.precision import Site
from distopt.simulators.program.snapshot import File
from distopt.simulators.program.templates import Log, Template
from distopt.simulators.program.tracing import ITSELF

BUILT_IN = ("cpus", "trial_id")
_MISREAD = 1e-3  # The largest share by which a format may change a value that it is given.

Filled = tuple[list[str], dict[str, File | None]]


class Unfilled(Protocol):
    """The parts of a `Case` that a design is filled into."""

    words: list[str]
    files: dict[str, File | None]
    parameters: str
    dakota: str
    responses: list[str]
    variables: Mapping[str, Variable | Fixed]
    cpus: float


@dataclass(eq=False)
class Deck:
    """The templates of a program by file name, and of its arguments by position."""

    templates: dict[str, Template] = field(default_factory=dict)
    arguments: dict[int, Template] = field(default_factory=dict)
    _roundings: dict[str, Rounding] = field(default_factory=dict)

    @classmethod
    def joined(cls, decks: Iterable["Deck"]) -> "Deck":
        """All the templates of several steps, whose formats together round a design."""
        templates = (template for deck in decks for template in deck._all())
        return cls(arguments=dict(enumerate(templates)))

    @property
    def used(self) -> set[str]:
        """The names that any placeholder uses."""
        return {name for template in self._all() for name in template.used}

    def check(self, problem: Problem) -> None:
        """Refuse formats that do not suit the problem, and learn how the others round."""
        if self._all():
            self._roundings = precision.roundings(problem.space, self._trial_numbers)
            precision.check_rules(problem.space, self.restrict(problem).space)

    def restrict(self, problem: Problem) -> Problem:
        """An equal problem, whose space holds only the designs that the templates write exactly."""
        if not self._roundings:
            return problem
        restricted = copy.copy(problem)
        restricted.space = problem.space.rounded(self._roundings)
        return restricted

    def as_read(self, design: Design) -> Design:
        """The nearest design that the templates write exactly. Values out of bounds stay so."""
        return precision.as_read(design, self._roundings)

    def filled(self, case: Unfilled, trial: Trial, cpus: float | None = None) -> Filled:
        """The command and the files for one design."""
        values = {"cpus": command.cores(cpus or case.cpus), "trial_id": trial.id, **trial.x}
        words, files = list(case.words), dict(case.files)
        for position, argument in self.arguments.items():
            words[position] = _fill(argument, values)
        # An argument that is there only for an inactive variable goes with it.
        optional = {i for i, argument in self.arguments.items() if argument.used - values.keys()}
        words = [word for i, word in enumerate(words) if word or i not in optional]
        for name, template in self.templates.items():
            content = _fill(template, values).encode(errors="surrogateescape")
            files[name] = File(content, bool((file := files[name]) and file.executable))
        if case.dakota:
            text = dakota.parameters(
                case.dakota, trial.x, case.variables, case.responses, trial.id + 1
            )
        else:
            text = json.dumps(trial.x, indent=2, default=lambda value: value.item()) + "\n"
        return words, files | {case.parameters: File(text.encode(), executable=False)}

    def _all(self) -> list[Template]:
        return [*self.templates.values(), *self.arguments.values()]

    def _trial_numbers(self, design: Design) -> precision.Numbers:
        numbers: precision.Numbers = []
        for template in self._all():
            log: Log = []
            try:
                template.fill({"cpus": 1, "trial_id": 0, **design}, log)
            except FormatError:
                raise
            except (ArithmeticError, ValueError):
                pass  # Arithmetic may well be undefined for some designs, which then fail.
            numbers += [(Site(template.title, *place), written) for place, written in log]
        return numbers


class MisreadError(FormatError):
    """A format would give the solver another design than the one asked for."""


def _fill(template: Template, values: Mapping[str, Any]) -> str:
    """Fill in a template, unless it would change a variable's value.

    A study's own designs are rounded beforehand. This guards those that come from elsewhere.
    """
    log: Log = []
    text = template.fill(values, log)
    for (line, _), written in log:
        if written.linear == ITSELF and not written.is_count:
            read = written.format.read(written.value)
            if abs(read - written.value) > _MISREAD * abs(written.value):
                raise MisreadError(
                    f"{template.title}, line {line}: {written.format.label} writes "
                    f"{min(written.names)} = {written.value!r} as {read!r}."
                )
    return text
