"""From a study file to the arguments of `optimize`."""

import io
import os
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from distopt import methods
from distopt.core.problem import Problem
from distopt.core.variables import Choice, Fidelity, Fixed, Integer, Real, Variable
from distopt.costs import cost_of
from distopt.errors import InputError
from distopt.execution.options import DECLARATIONS
from distopt.simulators.program.program import Program
from distopt.simulators.program.step import Step
from distopt.study.location import directory_for
from distopt.studyfile import schema
from distopt.studyfile.python import load_callable

MAX_BYTES = 2**20


@dataclass(frozen=True)
class Study:
    """Run it with `optimize(study.problem, study.simulator, **study.options)`.

    `options` holds the `directory` and what the file sets, with paths made absolute. Without a
    `simulator`, which is then None, use `Laboratory(study.problem, **study.options)`.
    """

    path: Path
    problem: Problem
    simulator: Any
    options: dict[str, Any]


def load_study(path: str | os.PathLike[str]) -> Study:
    """Read and check a study file, or the study.toml in a directory."""
    path = Path(path).expanduser()
    path = path / "study.toml" if path.is_dir() else path
    try:
        content = schema.StudyTable.model_validate(_parse(path))
        variables = {name: _variable(name, table) for name, table in content.variables.items()}
        settings = content.simulator.given()
        problem = Problem(
            variables,
            content.objectives,
            content.constraints,
            content.rules,
            content.reference,
            formulas=content.formulas,
            noisy=content.noisy,
            **{key: settings.pop(key) for key in ("missing", "genuine") if key in settings},
        )
        base = path.absolute().parent
        options = {key: settings.pop(key) for key in DECLARATIONS if key in settings}
        options |= _run_options(content.run.given(), base / path.name)
        by_hand = content.simulator.model_fields_set <= {"version", "missing", "genuine"}
        simulator = None if by_hand else _simulator(settings, base / path.name)
        return Study(path, problem, simulator, options)
    except ValidationError as error:
        raise InputError(f"{path}: {schema.complaints(error)}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _parse(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise InputError(f"A study file's limit is {MAX_BYTES >> 20} MiB, and this is larger.")
        text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
        # The parser's time grows with the square of a key's length.
        if re.search(r"(?m)^[ \t\[]*(?:[\w \"'-]*+\.){100}", text):
            raise RecursionError
        return tomllib.loads(text)
    except OSError as error:
        raise InputError(f"{error.strerror}. `distopt init DIR` writes a study file.") from None
    except UnicodeDecodeError:
        raise InputError("This is not UTF-8 text. Save it with that encoding.") from None
    except RecursionError:
        raise InputError("It is nested too deeply.") from None
    except ValueError as error:
        number = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(number[1]) - 1].strip()[:200] if number else ""
        raise InputError(
            f"This is not valid TOML: {error}.\n    {line}\n{_advice(line, str(error))}".strip()
        ) from None


def _advice(line: str, error: str) -> str:
    for pattern, advice in (
        (r"[\u201c\u201d\u2018\u2019]", "Use straight quotes."),
        (r"[\u00a0\u200b]", "The line holds a no-break or invisible space; type it again."),
        (r'"[^"]*\\', "Put text with backslashes in 'single quotes'."),
        (r"= *-?\d+,\d", "Write numbers with a decimal point and no thousands separator."),
        (r"= *-?(\.\d|\d+\.(?!\d))", "A number needs a digit on each side of its point."),
        (r"= *(True|False|TRUE|FALSE)", "Write true and false in lower case."),
        (r"^\w+ *:", "Write `key = value`."),
        (r"^[^\"'=\[]*(\w +\w|[^\0-\x7f])[^=]*=", 'Put a name with spaces or accents in "quotes".'),
        (r"\{[^}]*$", "Keep a { table } on one line."),
        (r"= *(\d+ *)?[A-Za-z<>]", 'Put text in "quotes".'),
    ):
        if re.search(pattern, line) and "overwrite" not in error:
            return advice
    return "The key is given twice." * ("overwrite" in error)


def _variable(name: str, table: schema.VariableTable) -> Variable | Fixed:
    given = table.given()
    kind = given.pop("type", None)
    try:
        if "value" in given:
            if given.keys() - {"when"} != {"value"}:
                raise InputError(f"A fixed variable has only a value: write `{name} = ...`.")
            return Fixed(**given)
        if given.keys() & {"fidelity", "costs"}:
            if kind or given.keys() - {"costs"} != {"fidelity"}:
                raise InputError("A `fidelity` takes its levels, and nothing else but `costs`.")
            return Fidelity(given["fidelity"], costs=given.get("costs"))
        if "choices" in given or kind == "choice":
            if given.keys() - {"default", "ordered", "when"} != {"choices"}:
                raise InputError(
                    "A choice takes a list of `choices`, and nothing else but `default`, "
                    "`ordered` and `when`."
                )
            return Choice(**given)
        if "ordered" in given:
            raise InputError("`ordered` is for `choices`. A range is always ordered.")
        if not given.keys() >= {"min", "max"}:
            raise InputError("Give both `min` and `max`, or else `choices`.")
        return (Integer if kind == "integer" else Real)(given.pop("min"), given.pop("max"), **given)
    except InputError as error:
        cause = str(error).replace("`low`", "`min`").replace("`high`", "`max`")
        raise InputError(f"`variables.{name}`: {cause}") from None


def _simulator(settings: dict[str, Any], path: Path) -> Any:
    if bool(settings.keys() & {"command", "steps"}) == ("python" in settings):
        raise InputError(
            '[simulator] needs one of `command = ["solver", "deck.inp"]` and '
            '`python = "model.py:simulate"`.'
        )
    if "python" not in settings:
        settings["steps"] = [_step(table) for table in settings.get("steps", ())]
        # Were it among the solver's files, a new budget would count as a new solver.
        settings["exclude"] = [*settings.get("exclude", ()), path.name]
        return Program(**settings, base=path.parent)
    for key in settings.keys() - {"python"}:
        raise InputError(f"`simulator.{key}` goes with `command`, and not with `python`.")
    return load_callable(settings["python"], path.parent)


def _step(table: dict[str, Any]) -> Step:
    for key in sorted({"name", "command"} - table.keys()):
        raise InputError(f"Each [[simulator.steps]] needs a `{key}`, which {table!r} lacks.")
    return Step(**table)


def _run_options(options: dict[str, Any], path: Path) -> dict[str, Any]:
    base = path.parent
    options["directory"] = directory_for(path, options.pop("out", None))
    if "method" in options:
        options["method"] = _method(options["method"])
    if "sim_time" in options:
        options["sim_time"] = cost_of(options["sim_time"], base)
    match options.get("initial", 1):
        case str(name):
            options["initial"] = base / Path(name).expanduser()
        case list(designs) if all(isinstance(design, dict) for design in designs):
            pass
        case other if type(other) is not int or other < 1:
            raise InputError(
                "`run.initial` must be the name of one file of earlier results, the size of the "
                f"initial design, or a list of designs, not {repr(other)[:100]}."
            )
    return options


def _method(spec: object) -> Any:
    try:
        return methods.from_table(spec if isinstance(spec, dict) else {"name": spec})
    except (TypeError, ValueError) as error:
        raise InputError(f"`run.method`: {error}") from None
