"""`write_report`: from studies to a file."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from distopt.errors import InputError
from distopt.report.attempts import logs_beside, logs_page
from distopt.report.comparison import comparison_page
from distopt.report.page import checked_path, write_html
from distopt.report.study import study_page
from distopt.result import Result, load

Study = Result | str | os.PathLike[str]
FILE_NAME = "report.html"


def write_report(
    studies: Study | Sequence[Study] | Mapping[str, Study],
    path: str | os.PathLike[str] | None = None,
) -> Path:
    """Write one HTML file that opens offline, and return its path.

    Args:
        studies: a result or a study's directory; a list of them to compare; or a dict that names
            them.
        path: by default report.html in the study's directory, or comparison.html in this one.
    """
    named = _named(studies)
    (name, result), *others = named.items()
    default = "comparison.html" if others else (result.directory or Path()) / FILE_NAME
    path = checked_path(default if path is None else path)
    page = comparison_page(named, path) if others else study_page(result, name, path)
    if logs := logs_page(named.values()):
        write_html(logs, logs_beside(path))
    return page.write(path)


def _named(studies: object) -> dict[str, Result]:
    if isinstance(studies, Mapping) and studies:
        return {str(name): _loaded(study) for name, study in studies.items()}
    listed = studies if isinstance(studies, list | tuple) and studies else [studies]
    results = [_loaded(study) for study in listed]
    paths = [r.directory.resolve().parts if r.directory else ("study",) for r in results]
    # Show only as much of each path as tells them apart, since reports get passed on.
    depth = 1
    while len({path[-depth:] for path in paths}) < len(set(paths)):
        depth += 1
    names = [str(Path(*path[-depth:])) for path in paths]
    return {
        f"{name} {i + 1}" if names.count(name) > 1 else name: result
        for i, (name, result) in enumerate(zip(names, results, strict=True))
    }


def _loaded(study: object) -> Result:
    if isinstance(study, Result):
        return study
    if not isinstance(study, str | os.PathLike):
        raise InputError(f"A report needs a result or a study's directory, not {study!r}.")
    return load(study)
