"""An external program as a simulator: what the user declares, checked before the first run."""

import os
import shlex
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar

from distopt.core.problem import Problem
from distopt.core.text import seconds_of
from distopt.core.trials import Outcome, Trial, Verdict
from distopt.core.variables import Design
from distopt.errors import InputError, SetupError, near_miss
from distopt.simulators.base import Job, Simulator
from distopt.simulators.program import command as commands
from distopt.simulators.program import dakota as dakota_files
from distopt.simulators.program import leftovers, snapshot, templates
from distopt.simulators.program.case import Case
from distopt.simulators.program.chain import Chain
from distopt.simulators.program.deck import BUILT_IN, MisreadError
from distopt.simulators.program.fingerprint import fingerprint_of, observer_of
from distopt.simulators.program.readers import STDERR, STDOUT, Pattern, PatternSpec, file_name
from distopt.simulators.program.reading import Reading
from distopt.simulators.program.snapshot import File, PathLike, Paths
from distopt.simulators.program.step import Step
from distopt.simulators.program.templates import Template

KEEP = ("all", "failed", "none")
# The keys of a program with steps. The last three are defaults for its steps.
_SHARED = ("steps", "keep", "timeout", "base", "env", "exclude", "delimiters")


@dataclass(eq=False)
class Program(Simulator):
    """A program that is run once for each design, in a fresh directory, with no shell.

    It finds `parameters.json` there, with copies of `files` and of `templates`, whose
    `{{ placeholders }}` are filled in. It leaves `results`, or text in which `patterns` find the
    outputs. Paths are relative to `base`. docs/solver.md describes every option.

    In place of one command it may have `steps`, which run in turn in that directory.
    """

    command: str | Sequence[PathLike] = ()
    _: KW_ONLY
    steps: Sequence[Step] = ()
    files: Paths = ()
    templates: Paths = ()
    links: Paths = ()
    exclude: Sequence[str] = ()
    delimiters: Sequence[str] = ("{{", "}}")
    stdin: str | None = None
    parameters: str | None = None
    results: str | None = None
    patterns: Mapping[str, PatternSpec] = field(default_factory=dict)
    success: PatternSpec | None = None
    infeasible: PatternSpec | None = None
    dakota: str | bool = False
    responses: Sequence[str] = ()
    env: Mapping[str, str | int | float] = field(default_factory=dict)
    mpi: bool | None = None
    keep: str = "all"
    timeout: float | None = None
    base: PathLike = "."

    enforces_timeout: ClassVar[bool] = True

    def __post_init__(self) -> None:
        self._base = Path(os.path.abspath(Path(self.base).expanduser()))  # noqa: PTH100
        pair = self.delimiters
        if isinstance(pair, str) or [bool(d) and type(d) for d in pair] != [str, str]:
            raise InputError(f"`delimiters` must be two texts, such as ['<', '>'], not {pair!r}.")
        self._delimiters = pair[0], pair[1]
        if self.keep not in KEEP:
            raise InputError(f"`keep` cannot be {self.keep!r}. {near_miss(self.keep, KEEP)}")
        if self.timeout is not None:
            self.timeout = seconds_of(self.timeout, "`timeout`")
            if self.timeout <= 0:
                raise InputError(f"`timeout` must be above 0 seconds, not {self.timeout}.")
        self._dakota = "standard" if self.dakota is True else self.dakota or ""
        if self._dakota not in ("", *dakota_files.FORMATS):
            hint = near_miss(self.dakota, dakota_files.FORMATS)
            raise InputError(f"`dakota` cannot be {self.dakota!r}. {hint}")
        if self.responses and (not self._dakota or isinstance(self.responses, str)):
            raise InputError("`responses` is the list of a Dakota driver's outputs; set `dakota`.")
        for option in ("patterns", "env"):
            if not isinstance(given := getattr(self, option), Mapping):
                raise InputError(f"`{option}` must be a table with names as keys, not {given!r}.")
        self._exclude = [self.exclude] if isinstance(self.exclude, str) else list(self.exclude)
        self._chain: Chain | None = None
        if self.steps:
            self._programs = self._of_steps()
            return
        self._programs = [self]
        self._words = commands.words_of(self.command, self._delimiters)
        usual = "results.out" if self._dakota else "" if self.patterns else "results.json"
        self._reading = Reading(
            file_name(self.results, "`results`") if self.results else usual,
            {n: Pattern.of(spec, f"The pattern for {n!r}") for n, spec in self.patterns.items()},
            None if self.success is None else Pattern.of(self.success, "`success`"),
            None if self.infeasible is None else Pattern.of(self.infeasible, "`infeasible`"),
        )
        usual = "params.in" if self._dakota else "parameters.json"
        self._parameters = snapshot.inside(self.parameters or usual, "`parameters`")

    def _of_steps(self) -> list["Program"]:
        """Each step as a program of its own."""
        steps: Any = self.steps
        if not isinstance(steps, list | tuple) or not all(isinstance(s, Step) for s in steps):
            raise InputError(f"`steps` must be a list of distopt.Step, not {steps!r}.")
        own = [entry.name for entry in fields(self) if entry.name not in _SHARED]
        for key in own:
            if getattr(self, key) not in (None, False, (), [], {}):
                raise InputError(f"With `steps`, `{key}` belongs in the step that it is for.")
        own += ["timeout", "env", "exclude", "delimiters"]
        programs = []
        for step in steps:
            if [other.name.casefold() for other in steps].count(step.name.casefold()) > 1:
                raise InputError(f"Two steps are named {step.name!r}. Give each its own name.")
            keys = {"base": self._base, "delimiters": self.delimiters, **step.keys}
            try:
                for key in step.keys.keys() - set(own):
                    hint = near_miss(key, [*own, "version", "cpus", "gpus"])
                    hint = "It belongs to the whole program." if key in _SHARED else hint
                    raise InputError(f"A step has no key `{key}`. {hint}")
                program = Program(step.command, **keys)
            except InputError as error:
                raise InputError(f"The step {step.name!r}: {error}") from None
            program.env = {**self.env, **program.env}
            program._exclude += self._exclude
            if step is not steps[-1] and not (program.results or program.dakota):
                program._reading = replace(program._reading, results="")
            programs.append(program)
        return programs

    def prepare(self, problem: Problem, directory: Path) -> Chain:
        study = Path(directory).expanduser().absolute()
        chain = self._chained(list(problem.variables), study)
        chain.problem = problem
        for program, case in zip(self._programs, chain.cases, strict=True):
            case.variables, case.wanted = problem.variables, problem.measured
            case.responses = list(program.responses or problem.measured)
            case.observer = observer_of(case, study)
            if case.dakota:
                dakota_files.check_labels(case.dakota, problem.variables, case.responses)
        known = [name for p in self._programs for name in [*p.responses, *p.patterns]]
        if all(p.responses or not p._reading.results for p in self._programs):
            for name in (name for name in problem.measured if name not in known):
                option = "responses" if self._programs[-1].responses else "patterns"
                raise InputError(f"`{option}` lacks the output {name!r}. {near_miss(name, known)}")
        chain.deck.check(problem)
        return chain

    def restrict(self, problem: Problem) -> Problem:
        """The problem for an `Optimizer`, so that it asks only for designs that are read exactly.

        A template's formats round the variables. Those too coarse for the problem are refused.
        """
        deck = self._chained(list(problem.variables), None).deck
        deck.check(problem)
        return deck.restrict(problem)

    def __call__(self, x: Design, directory: PathLike | None = None) -> Mapping[str, Any] | Outcome:
        """Run one design here, for `Optimizer.tell`: its outputs, or an Outcome with the reason.

        The run is kept under `directory`, if one is given. The files are those of the first call.
        """
        if any(program._dakota and not program.responses for program in self._programs):
            raise InputError("To call a Dakota driver directly, list its outputs in `responses`.")
        if self._chain is None:
            chain = self._chained(list(x), None)
            chain.start(1)
            self._chain = chain
        job = Job(Trial(0, dict(x)), timeout=self.timeout)
        try:
            for case in self._chain.cases:
                case.deck.filled(case, job.trial)
        except MisreadError as error:
            raise InputError(
                f"{error} Round the design, or ask for designs that the solver reads exactly, "
                "with `Optimizer(program.restrict(problem))`."
            ) from None
        except (ArithmeticError, ValueError):
            pass  # The run below fails, and gives the reason.
        with tempfile.TemporaryDirectory(prefix="distopt-") as scratch:
            outcome = self._chain.run_under(Path(directory or scratch).absolute(), job)
        if not directory:
            outcome = replace(outcome, directory="", host="")
        if outcome.verdict == Verdict.BROKEN:
            raise SetupError(f"{outcome.reason}\n{outcome.log}")
        if outcome.verdict == Verdict.DIED:
            return Outcome(Verdict.FAILED, reason=outcome.reason, log=outcome.log)
        return outcome.outputs if outcome.verdict == Verdict.OK else outcome

    def run(self, job: Job) -> object:
        return self(job.trial.x)

    def fingerprint(self) -> dict[str, str]:
        return self._chained(None, None).fingerprint()

    def _chained(self, variables: list[str] | None, study: Path | None) -> Chain:
        read = {name for program in self._programs for name in program._reading.files}
        cases = [program._snapshot(variables, study, read) for program in self._programs]
        links = [name for case in cases for name in case.links]
        for name in [*read, *(name for case in cases for name in case.files)]:
            if _under(name, links):
                raise InputError(f"One step links {name}, and another writes it. Choose one.")
        for position, step in enumerate(self.steps):
            case, program = cases[position], self._programs[position]
            case.name, case.position, case.last = step.name, position, case is cases[-1]
            case.version, case.cpus, case.gpus = step.version, step.cpus or 0, step.gpus
            case.timeout = program.timeout
            case.usual_results = not (program.results or program.dakota)
        return Chain(cases, self.keep, self.timeout, study)

    def _snapshot(self, variables: list[str] | None, study: Path | None, read: set[str]) -> Case:
        """The files as they are now. Without `variables`, templates are not read as such.

        Outputs are `read` from those files, by this step or another.
        """
        base, words = self._base, list(self._words)
        sources = snapshot.locate(self.files, base, "files")
        decks = snapshot.locate(self.templates, base, "templates")
        links = snapshot.locate(self.links, base, "links")
        programs = commands.programs_in(words, base)
        for position, path in programs.items():
            # A script or a program beside the study is meant, whether or not it was listed.
            word = words[position]
            if not Path(word).is_absolute() and not _under(word, [*decks, *links]):
                ((name, source),) = snapshot.locate(path, base, "command").items()
                sources.setdefault(name, source)
                words[position] = f"./{name}" if ".." in word else word
        skip = [path.resolve() for path in [*links.values(), *([study] if study else [])]]
        files = snapshot.take(sources | decks, skip, self._exclude)
        written = [*read, STDOUT, STDERR, self._parameters]
        for name in written:
            if name in decks or _under(name, links):
                raise InputError(f"Each run writes {name}, so it cannot be linked or filled in.")
            files.pop(name, None)  # One left from before must never pass for a result.
        stdin = self.stdin and snapshot.inside(self.stdin, "`stdin`")
        self._check_files(words, stdin, [*files, *written], links)
        words[0] = self._program(words[0], files, links)
        scripts = [file.content for word in words if (file := files.get(os.path.normpath(word)))]
        if self._dakota:
            words += [self._parameters, self._reading.results]
        case = Case(
            words=words,
            files=files,
            links=links,
            stdin=stdin,
            parameters=self._parameters,
            reading=self._reading,
            dakota=self._dakota,
            responses=list(self.responses),
            env={name: str(value) for name, value in self.env.items()},
            mpi=commands.uses_mpi(words, scripts) if self.mpi is None else self.mpi,
            base=base,
        )
        case.digests = fingerprint_of(case, decks, self._delimiters)
        if variables is not None:
            self._compile(case, decks, [*variables, *BUILT_IN])
            self._drop_old_outputs(case)
        return case

    def _check_files(
        self, words: list[str], stdin: str | None, present: list[str], links: Mapping[str, Path]
    ) -> None:
        """`present` names what a run's directory will hold, apart from the `links`."""
        for name in (name for name in present if _under(name, links)):
            raise InputError(f"{name} is both copied and, under `links`, linked. Choose one.")
        if stdin and stdin not in present and not _under(stdin, links):
            raise InputError(f"`stdin` is {stdin!r}, which is in neither `files` nor `templates`.")
        for name in (os.path.normpath(word) for word in words[1:] if not word.startswith("/")):
            known = (
                name in present or _under(name, links) or any(map(Path(name).match, self._exclude))
            )
            if not known and os.path.isfile(self._base / name):  # noqa: PTH113
                raise InputError(
                    f"The command names {name}, which no run would find. List it under `files` or "
                    "`templates`, or under `exclude` if the solver writes it."
                )

    def _program(
        self, word: str, files: Mapping[str, File | None], links: Mapping[str, Path]
    ) -> str:
        """The first word as it must be written in a run's directory."""
        name = os.path.normpath(word)
        if file := files.get(name):
            if not file.executable:
                raise SetupError(
                    f"{word} is not executable. Run `chmod +x {shlex.quote(word)}`, or start the "
                    "command with its interpreter."
                )
        elif not _under(name, links):
            if "/" in word and not Path(word).is_absolute():
                raise SetupError(f"The program {word!r} was not found in {self._base}.")
            return word
        return f"./{name}"

    def _compile(self, case: Case, decks: Mapping[str, Path], names: list[str]) -> None:
        for name, file in case.files.items():
            if file and _under(name, decks):
                listed = name in decks
                text = templates.text_of(name, file.content, self._delimiters, names, listed=listed)
                if text is not None and (listed or self._delimiters[0] in text):
                    title = f"The template {name}"
                    case.deck.templates[name] = Template(title, text, self._delimiters, names)
        for position, word in enumerate(case.words):
            if self._delimiters[0] in word or "is defined %}" in word:
                argument = Template(f"The argument {word!r}", word, self._delimiters, names)
                if position in commands.shell_code(case.words) and argument.used - set(BUILT_IN):
                    raise InputError(
                        f"The command would have a shell read a design's values, in {word!r}. Pass "
                        'them as arguments: ["sh", "-c", "solve \\"$1\\"", "sh", "{{ x }}"].'
                    )
                case.deck.arguments[position] = argument

    def _drop_old_outputs(self, case: Case) -> None:
        """Leave out, or watch, the files that came with a directory or a pattern."""
        programs = [case.words[i] for i in commands.programs_in(self._words, self._base)]
        named = {os.path.normpath(word) for word in [*programs, case.stdin or "."]}
        for paths in (self.files, self.templates):
            named.update(map(os.path.normpath, _entries(paths)))
        decks = case.deck.templates
        unnamed = {name for name in case.files if name not in named and name not in decks}
        old = leftovers.old_outputs(case.files, unnamed, decks)
        case.files = {name: file for name, file in case.files.items() if name not in old}
        copied = frozenset(name for name in unnamed - old if case.files[name])
        case.leftovers = leftovers.Leftovers(copied, left_out=frozenset(old))


def _entries(paths: Paths) -> Iterable[PathLike]:
    """What `files` or `templates` lists, under the names that a run's directory has for them."""
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    outside = [Path(path) for path in listed if os.path.normpath(path).startswith(("/", "..", "~"))]
    return [*listed, *(path.name for path in outside)]


def _under(name: str, roots: Iterable[str]) -> bool:
    path = PurePosixPath(os.path.normpath(name))
    return any(path.is_relative_to(root) for root in roots)
