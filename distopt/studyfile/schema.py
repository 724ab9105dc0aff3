"""The keys of a study file, their types, and the wording of what is wrong with them."""

import typing
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, create_model

from distopt.errors import near_miss
from distopt.execution.options import DECLARATIONS, Declaration

_SPELLINGS = {
    "min": ("minimise", "minimize", "minimum"),
    "max": ("maximise", "maximize", "maximum"),
    "real": ("float", "continuous"),
    "integer": ("int",),
    "choice": ("categorical",),
}
# What people write for a key, where that is too unlike it to be found by spelling.
_SYNONYMS = {
    "min": ("low", "lower", "lb", "from", "bounds", "range"),
    "max": ("high", "upper", "ub", "to"),
    "choices": ("values", "options", "levels"),
    "when": ("if", "condition", "active"),
    "out": ("directory", "dir"),
    "budget": ("trials", "evaluations", "n_trials"),
    "simulator": ("solver", "model"),
    "variables": ("parameters", "inputs"),
    "command": ("cmd", "program"),
}
_EXPECTED = {
    "string_type": "text in quotes",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "list_type": "a list in [brackets]",
    "dict_type": "a table",
    "model_type": "a table",
}
_SHOWN = 5


def _word(value: Any) -> Any:
    text = value.strip().lower() if isinstance(value, str) else value
    return next((word for word, others in _SPELLINGS.items() if text in others), text)


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Texts = Annotated[list[str], BeforeValidator(_listed)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    def given(self) -> dict[str, Any]:
        return {
            key: getattr(self, key)
            for key in type(self).model_fields
            if key in self.model_fields_set
        }


class VariableTable(Table):
    type: Annotated[Literal["real", "integer", "choice"], BeforeValidator(_word)] = "real"
    min: float = 0
    max: float = 0
    step: float = 0
    log: bool = False
    periodic: bool = False
    choices: list[Any] = []
    fidelity: list[Any] = []
    costs: list[Any] = []
    ordered: bool = False
    default: Any = None
    when: str = ""
    value: Any = None


def _fixed(given: Any) -> Any:
    """`length = 400` is short for `length = { value = 400 }`."""
    return {"value": given} if isinstance(given, str | int | float) else given


def _with_options(base: type[Table], table: str) -> type[Table]:
    """`base` with the run's options that belong in this table of the file."""

    def validator(declared: Declaration) -> Any:
        def check(value: Any) -> Any:
            whole = (
                isinstance(value, float) and value.is_integer() and declared.metavar in ("N", "S")
            )
            return declared.check(int(value) if whole else value, "It")

        return Annotated[Any, BeforeValidator(check)]

    fields: dict[str, Any] = {
        declared.key or option: (validator(declared), None)
        for option, declared in DECLARATIONS.items()
        if declared.table == table
    }
    return create_model(table, __base__=base, **fields)


class _SimulatorKeys(Table):
    """Keys without a type are checked by `Program`, which Python users meet too."""

    python: str = ""
    command: Any = None
    steps: list[dict[str, Any]] = []
    files: Any = None
    templates: Any = None
    links: Any = None
    exclude: Texts = []
    delimiters: list[str] = []
    stdin: str = ""
    parameters: str = ""
    results: str = ""
    patterns: dict[str, Any] = {}
    success: Any = None
    infeasible: Any = None
    dakota: Any = None
    responses: list[str] = []
    env: dict[str, Any] = {}
    mpi: bool = False
    keep: str = ""
    missing: Any = None
    genuine: Any = None


class SimulatorTable(_with_options(_SimulatorKeys, "simulator")): ...  # type: ignore[misc]


class RunTable(_with_options(Table, "run")): ...  # type: ignore[misc]


class StudyTable(Table):
    """Defaults only make a key optional: `given` leaves them out, so the library's own apply."""

    variables: dict[str, Annotated[VariableTable, BeforeValidator(_fixed)]]
    objectives: dict[str, Annotated[Literal["min", "max"], BeforeValidator(_word)]]
    simulator: SimulatorTable = SimulatorTable()
    formulas: dict[str, str] = {}
    constraints: dict[str, str] = {}
    reference: dict[str, float] = {}
    rules: Texts = []
    noisy: bool = False
    run: RunTable = RunTable()


_HOMES: dict[type[Table], str] = {
    StudyTable: "at the top of the file, above the first [table]",
    SimulatorTable: "under [simulator]",
    RunTable: "under [run]",
}


def complaints(error: ValidationError) -> str:
    """Each mistake on a line, with misspelt keys first, since they also cause missing ones."""
    found = sorted(error.errors(), key=lambda one: one["type"] != "extra_forbidden")
    lines = [_complaint(one) for one in found[:_SHOWN]]
    return "\n".join(lines + [f"There are {len(found) - _SHOWN} more."] * (len(found) > _SHOWN))


def _complaint(error: Mapping[str, Any]) -> str:
    place, kind = error["loc"], error["type"]
    key = ".".join(map(str, place))
    if kind == "missing":
        return f"The table [{key}] is missing."
    table = _table_at(place[:-1])
    homes = [home for other, home in _HOMES.items() if place[-1] in other.model_fields]
    if homes and len(place) > 1 and (kind == "extra_forbidden" or table is None):
        return f"`{key}` is in the wrong place: `{place[-1]}` belongs {homes[0]}."
    if kind == "extra_forbidden" and table:
        if homes:
            return f"`{key}` belongs {homes[0]}."
        meant = [k for k in table.model_fields if str(place[-1]).lower() in _SYNONYMS.get(k, ())]
        hint = near_miss(meant[0] if meant else place[-1], table.model_fields)
        return f"There is no key `{key}`. {hint}"
    expected = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
    if expected.startswith("It "):
        return f"`{key}`{expected[2:]}"
    if kind in _EXPECTED:
        expected = f"must be {_EXPECTED[kind]}"
    if len(place) == 2 and place[0] == "variables":
        expected = (
            'must be like { min = 0, max = 1 } or { choices = ["a", "b"] }, or one fixed value'
        )
    elif len(place) == 2 and place[0] == "constraints":
        expected = 'must be a limit in quotes, such as "<= 250"'
    return f"`{key}` {expected}, not {repr(error['input'])[:100]}."


def _table_at(place: tuple[Any, ...]) -> type[Table] | None:
    """The table with fixed keys at this place, or None where the user chooses the keys."""
    kind: Any = StudyTable
    for key in place:
        fields = getattr(kind, "model_fields", None)
        kind = fields[key].annotation if fields else (*typing.get_args(kind),)[-1]
        if typing.get_origin(kind) is Annotated:
            kind = typing.get_args(kind)[0]
    return kind if hasattr(kind, "model_fields") else None
