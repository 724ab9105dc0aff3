import openpyxl
import pytest

import distopt as do
from distopt.tables import read_results

HEADER = ["Width (mm)", "Ribs", "Mass", "Sag", "Run"]
ROWS = [[10, 2, 1.5, 9.25, 1], [20.5, 3, 3, 1.2, 2]]


def book(**sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    workbook.save("book.xlsx")
    return "book.xlsx"


def test_the_sheet_with_the_results_is_found_and_read_like_a_csv_file(beam):
    rows = [[], ["March runs"], HEADER, *ROWS, [], [5, 1, "#DIV/0!", 2, 3], [6, 1, "=A1", 2, 4]]
    source = book(notes=[["mass", "is in kg"]], runs=rows, hidden=[HEADER, [3, 3, 0, 0, 1]])
    found = read_results(source, beam)
    assert [(design, outcome.outputs) for design, outcome in found.results] == [
        ({"width": 10, "ribs": 2}, {"mass": 1.5, "sag": 9.25, "Run": 1}),
        ({"width": 20.5, "ribs": 3}, {"mass": 3, "sag": 1.2, "Run": 2}),
        ({"width": 5, "ribs": 1}, {"sag": 2, "Run": 3}),
        ({"width": 6, "ribs": 1}, {"sag": 2, "Run": 4}),
    ]
    (note,) = found.notes
    assert "sheet 'runs'" in note and "blank output" in note and note.endswith("rows 7, 8.")


def test_a_status_whose_title_spans_two_rows_is_kept(beam):
    rows = [["Inputs", None, "Outputs", None, "Status"], HEADER[:4], [4, 1, 0, 0, "failed"]]
    assert read_results(book(runs=rows), beam).results[0][1].verdict == "failed"


def test_two_sheets_of_results_are_refused(beam):
    with pytest.raises(do.InputError, match="on the sheets 'old', 'new'"):
        read_results(book(old=[HEADER, *ROWS], new=[HEADER, *ROWS]), beam)


def test_a_stray_cell_in_the_far_corner_is_an_error_and_no_crash(beam):
    workbook = openpyxl.load_workbook(book(runs=[HEADER, *ROWS]))
    workbook["runs"]["XFD1048576"] = 1
    workbook.save("book.xlsx")
    with pytest.raises(do.InputError, match="limit"):
        read_results("book.xlsx", beam)
