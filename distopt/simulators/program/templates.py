"""Filling a design's values into input decks and arguments."""

import codecs
import functools
import re
from collections.abc import Collection, Mapping
from typing import Any

import jinja2
import jinja2.meta
from jinja2 import nodes
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment

from distopt.core.functions import CONSTANTS, OPERATORS
from distopt.errors import InputError, near_miss
from distopt.simulators.program import syntax, tracing
from distopt.simulators.program.formats import FormatError
from distopt.simulators.program.tracing import Written

MAX_BYTES = 64 * 2**20

# Each rounded number, with the line and the count of the placeholder that wrote it.
Log = list[tuple[tuple[int, int], Written]]

# The blank tells a comment from `#define`, `$width = ` or `*NODE`.
_COMMENT = re.compile(r"\s*(?:\*\*|[*#$!%]|//)+ ")

_WIDE_ENCODINGS = {
    "UTF-32LE": codecs.BOM_UTF32_LE,
    "UTF-32BE": codecs.BOM_UTF32_BE,
    "UTF-16LE": codecs.BOM_UTF16_LE,
    "UTF-16BE": codecs.BOM_UTF16_BE,
}


class Template:
    """Jinja text, in which a placeholder may also end in a number format: `{{ x:8.3f }}`."""

    def __init__(
        self, title: str, text: str, delimiters: tuple[str, str], names: Collection[str]
    ) -> None:
        self._arguments = title, text, delimiters, names
        self.title = title
        environment = _environment(delimiters)
        try:
            tree = syntax.parse(environment, text, names)
            _route_output(tree, names)
            tree.set_environment(environment)
            free = jinja2.meta.find_undeclared_variables(tree)
            self._compiled = environment.from_string(tree)
        except jinja2.TemplateSyntaxError as error:
            cause = str(error.message).rstrip(".")
            advice = f" If the text needs {delimiters[0]} for itself, set other `delimiters`."
            if "'^'" in cause:
                advice = " Write a power as ** and not as ^."
            elif "parentheses" in cause:
                advice = ""
            raise InputError(f"{title}, line {error.lineno}: {cause}.{advice}") from None
        except (RecursionError, SyntaxError):
            raise InputError(f"{title} is nested too deeply.") from None
        unknown = free - {*names, *tracing.GLOBALS, *CONSTANTS, "_values", "_functions"}
        for node in tree.find_all(nodes.Name):
            if node.name in unknown:
                raise InputError(
                    f"{title}, line {node.lineno}: the placeholder {node.name!r} is no variable. "
                    f"{near_miss(node.name, names)}"
                )
        lines = enumerate(re.split(r"\r\n|\r|\n", text), 1)
        self._comments = {n for n, line in lines if delimiters[0] in line and _COMMENT.match(line)}
        self.used = free.intersection(names)
        for item in tree.find_all(nodes.Getitem):
            if item.node == nodes.Name("_values", "load"):
                self.used.add(item.arg.as_const())

    def __reduce__(self) -> tuple[Any, ...]:
        return Template, self._arguments

    def fill(self, values: Mapping[str, Any], log: Log | None = None) -> str:
        """The text for one design. Each number that it rounds on the way is added to `log`.

        Arithmetic that is undefined for these values raises ArithmeticError or ValueError. A
        FormatError means that the template is at fault.
        """
        pending: list[Written] = []
        log = [] if log is None else log
        traced = {n: tracing.variable(n, values[n], pending) for n in self.used if n in values}
        traced |= {name: _inactive(name) for name in self.used - values.keys()}
        context = {**tracing.GLOBALS, **CONSTANTS, **traced}
        context |= {"_values": traced, "_functions": tracing.GLOBALS, "_logs": (pending, log)}
        try:
            text = self._compiled.render(context)
        except (FormatError, jinja2.TemplateError, TypeError, LookupError, NameError) as error:
            raise FormatError(f"{self.title}: {error}") from None
        log += [((0, 0), written) for written in pending]
        if self._comments:
            # A comment may round a variable as it likes, if the solver reads it elsewhere.
            read = {n for (line, _), w in log if line not in self._comments for n in w.names}
            log[:] = [(s, w) for s, w in log if s[0] not in self._comments or not w.names <= read]
        return text


def _inactive(name: str) -> jinja2.Undefined:
    return jinja2.StrictUndefined(
        f"{name!r} is inactive in some designs, and then has no value. Give it a `default`, or "
        f"write it between {{% if {name} is defined %}} and {{% endif %}}."
    )


def _formatted(value: Any, spec: str) -> str:
    """Making text of an undefined value raises the error that explains it."""
    return tracing.formatted(str(value) if isinstance(value, jinja2.Undefined) else value, spec)


def text_of(
    name: str, content: bytes, delimiters: tuple[str, str], names: Collection[str], *, listed: bool
) -> str | None:
    """A template's text. None for a binary file that was not `listed`, but lies in a directory."""
    start, end = map(re.escape, delimiters)
    any_name = "|".join(map(re.escape, names))
    placeholder = re.compile(rf"{start}[ -~]{{0,200}}?(?<!\w)({any_name})\b[ -~]{{0,200}}?{end}")
    binary = b"\0" in content
    for encoding, mark in _WIDE_ENCODINGS.items() if binary else ():
        if (listed and content.startswith(mark)) or (
            delimiters[0].encode(encoding) in content
            and placeholder.search(content.decode(encoding, errors="replace"))
        ):
            raise InputError(
                f"The template {name} is in the encoding {encoding}, in which placeholders are not "
                "filled in. Save it as UTF-8."
            )
    text = content.decode(errors="surrogateescape")
    if binary and not listed:
        # Binary data may hold delimiters by chance, but hardly with a name and blanks between.
        plain = rf"{start} ?({any_name})(:[ -~]{{1,12}})? ?{end}"
        if not any(len(match[0]) > 6 for match in re.finditer(plain, text)):
            return None
    if len(content) > MAX_BYTES:
        raise InputError(
            f"{name} is over a template's limit of {MAX_BYTES >> 20} MiB. Move the parts without "
            "placeholders to a file that it includes."
        )
    return text


def _route_output(tree: nodes.Template, names: Collection[str]) -> None:
    """Send each placeholder through `_write`. Keep a variable `log` from hiding the function."""
    count = 0
    for output in list(tree.find_all(nodes.Output)):
        for i, node in enumerate(output.nodes):
            if not isinstance(node, nodes.TemplateData):
                count += 1
                site = [nodes.Const((node.lineno, count))]
                output.nodes[i] = nodes.Filter(node, "_write", site, [], None, None)
    for call in list(tree.find_all(nodes.Call)):
        name = call.node.name if isinstance(call.node, nodes.Name) else ""
        if name in names and name in tracing.GLOBALS:
            call.node = nodes.Getitem(nodes.Name("_functions", "load"), nodes.Const(name), "load")
    tree.set_lineno(1)


@jinja2.pass_context
def _write(context: Context, value: Any, site: tuple[int, int]) -> str:
    if value is None:
        raise FormatError(f"a placeholder on line {site[0]} has no value.")
    if callable(value) and not isinstance(value, jinja2.Undefined):
        raise FormatError(f"line {site[0]} names a function, but does not call it.")
    text = tracing.formatted(value, "") if isinstance(value, int | float) else str(value)
    pending, log = context["_logs"]
    log += [(site, written) for written in pending]
    pending.clear()
    return text


class _Environment(SandboxedEnvironment):
    intercepted_binops = frozenset(OPERATORS)
    intercepted_unops = frozenset("+-")

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        return tracing.operate(operator, left, right)

    def call_unop(self, context: Context, operator: str, arg: Any) -> Any:
        if isinstance(arg, str):
            raise FormatError(f"{arg!r} is text, and cannot take a sign.")
        return tracing.operate("*", -1 if operator == "-" else 1, arg)


@functools.cache
def _environment(delimiters: tuple[str, str]) -> SandboxedEnvironment:
    start, end = delimiters
    usual = delimiters == ("{{", "}}")
    environment = _Environment(
        variable_start_string=start,
        variable_end_string=end,
        block_start_string="{%" if usual else f"{start}%",
        block_end_string="%}" if usual else f"%{end}",
        # Jinja's comments would eat parts of decks and scripts, such as ${#list}.
        comment_start_string="\0comment",
        comment_end_string="comment\0",
        keep_trailing_newline=True,
        optimized=False,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals.clear()
    environment.filters.update(tracing.FILTERS, _formatted=_formatted, _write=_write)
    environment.filters["_tight"] = lambda value: value
    return environment
