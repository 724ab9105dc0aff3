import sys

from runtime_targets import breakeven, cli


def test_break_even_counts_whole_generations_and_bounds_a_miss():
    ours = {0: {"steps": [[20, 1.1, 0.96]]}}
    answer, _ = breakeven.compare(ours, {0: {"steps": [[61, 0.2, 0.96]]}}, "bnh", 0.95)
    assert (round(answer.seconds, 9), answer.bound) == (0.01, False)
    answer, _ = breakeven.compare(ours, {0: {"steps": [[1020, 0.1, 0.5]]}}, "bnh", 0.95)
    assert (round(answer.seconds, 9), answer.bound) == (0.001, True)


def test_the_stored_results_print(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["", "--show"])
    cli.main()
    assert capsys.readouterr().out.count("\n### ") == len(cli.PARTS)


def test_parts_on_the_virtual_clock_run(capsys):
    for part in (cli.formula, cli.scale, cli.schedules):
        (case,) = part.cases(quick=True)
        part.show({(*case, 0): part.run(*case, 0)})
    assert capsys.readouterr().out.count("\n### ") == 3
