import sys

from reproduce import jobs, panel, poster


def test_jobs_resume_past_a_line_that_was_cut_short(tmp_path):
    file = tmp_path / "runs.jsonl"
    file.write_text('[[2,3],"kept"]\n[[2,4],1')
    assert jobs.complete(file, pow, [(2, 3), (2, 4)], 1) == {(2, 3): "kept", (2, 4): 16}


def test_a_miss_is_never_dropped():
    hit, miss = {"steps": [[20, 0.1, 0.85], [30, 0.2, 0.95]]}, {"steps": [[99, 1, 0.8]]}
    assert poster.evaluations([hit, hit], 0.9) == "30 ± 0"
    assert poster.evaluations([hit, hit, miss], 0.9) == "median 30 (1 missed)"
    assert poster.evaluations([hit, miss], 0.9) == "over 99 (1 missed)"


def test_quick_modes_print_their_tables(monkeypatch, capsys):
    for script, parts, expected in [
        (poster, ["nsga2", "truncation"], ["| nsga2 | 1 |", "| exact |"]),
        (panel, ["hypervolume"], ["Table 3", "| forest | 918 |", "Tables 4 and 5"]),
    ]:
        monkeypatch.setattr(sys, "argv", ["", "--quick", "--results", "out", "--parts", *parts])
        script.main()
        printed = capsys.readouterr().out
        assert all(text in printed for text in expected)
