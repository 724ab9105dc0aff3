import re
from pathlib import Path

import pytest
from benchmarks.manual import cli

DOCS = Path(__file__).parents[4] / "docs"
STORED = {
    "papers.md": ["poster", "break-even", "truncation", "panel", "growth"],
    "results.md": ["outlook"],
    "runtime.md": ["schedules", "clocks", "pilots"],
}


def table_rows(text):
    return [line for line in text.splitlines() if line.startswith("| ")]


@pytest.mark.parametrize(("page", "name"), [(p, n) for p, names in STORED.items() for n in names])
def test_the_manual_shows_the_tables_of_the_stored_runs(page, name, capsys):
    cli.main([name, "--only"])
    rows = table_rows(capsys.readouterr().out)
    assert len(rows) > 2
    shown = table_rows((DOCS / page).read_text())
    assert [row for row in rows if row not in shown] == []


def test_runs_are_made_once_and_only_those_asked_for(capsys):
    arguments = ["growth", "--results", "out", "--seeds", "2", "--jobs", "0", "--only", "60"]
    cli.main(arguments)
    first = capsys.readouterr()
    cli.main(arguments)
    again = capsys.readouterr()
    assert (len(first.err.splitlines()), again.err) == (6, "")
    assert again.out == first.out


@pytest.mark.parametrize(
    ("arguments", "figure"),
    [
        (["poster", "--only", "nsga2"], r"\| nsga2 \| 1 \| over 20 \(1 short\)"),
        (["panel", "--only", "hypervolume"], r"\| forest \| 918 \| 1\d\d ± 0 \|"),
        (["truncation"], r"\| 40 \| [\d.]+e-1\d;"),
        (["schedules"], r"\| bnh \| [1-4]\.\d .* \| 48 \|"),
        (["pilots"], r"\| several \| 1 \| 0 \| 1 \| 0 \|"),
        (["rules"], r"whole numbers \| bayes \| 20 \| 0 \| 0 \|"),
        (["tables", "refusals", "programs"], r"(?s)200 \| .*empty region \| .*10 lines \| "),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_quick_experiment_measures_something_plausible(arguments, figure, capsys):
    cli.main([*arguments, "--quick", "--jobs", "0"])
    assert re.search(figure, capsys.readouterr().out)
