import math

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import distopt as do
from distopt.core.trials import Verdict
from distopt.tables import read_results, sheet

PROBLEM = do.Problem(
    {
        "thickness": do.Real(0.5, 4.0, step=0.1),
        "ribs": do.Integer(2, 12),
        "alloy": do.Choice(["2024", "007", "Ti"]),
    },
    {"mass": "min"},
    {"stress": "<= 2500"},
    ["ribs * thickness <= 30"],
)
HEADER = "thickness,ribs,alloy,mass,stress"
CLEAN = f"{HEADER}\n1.5,3,2024,10.25,1200\n0.7,12,007,-0.003,2600.5\n"
EXPECTED = [
    ({"thickness": 1.5, "ribs": 3, "alloy": "2024"}, {"mass": 10.25, "stress": 1200.0}),
    ({"thickness": 0.7, "ribs": 12, "alloy": "007"}, {"mass": -0.003, "stress": 2600.5}),
]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(text, name="earlier.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_results(tmp_path / name, PROBLEM)

    return read


def pairs(imported):
    return [(design, outcome.outputs) for design, outcome in imported.results]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        GERMAN,
        "\ufeff" + GERMAN.replace("\n", "\r\n"),
        "sep=;\n" + GERMAN.replace("1200", "1.200").replace("2600,5", "2.600,5"),
        GERMAN.replace("2600", "2\u202f600").replace("-", "\u2212"),
        CLEAN.replace("1200", '"1,200"').replace("2600.5", '"2,600.50"'),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n,,,,\n\n"),
        CLEAN.replace(HEADER, "Thickness (mm),RIBS,Alloy,Mass [kg], stress "),
        'Study of mass and stress\n"Wing" runs, March,,\n\n' + CLEAN,
        CLEAN.replace(HEADER, HEADER + "\nmm,-,,kg,MPa"),
        CLEAN + HEADER + "\n# checked, twice\nTotal,15,,10.247,3800.5\n",
        CLEAN.replace("2024", "2024.0").replace("007", "7").replace(",3,", ",3.0,"),
        CLEAN.replace("10.25", "1.025D+01").replace("0.7", "0.7000000000000001"),
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(read, text):
    imported = read(text)
    assert pairs(imported) == EXPECTED
    assert type(imported.results[0][0]["ribs"]) is int


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (CLEAN.replace("stress", "stres"), "no column for 'stress'.*Did you mean 'stres'"),
        (CLEAN.replace("stress", "stress,Mass,MASS").replace("mass,", ""), "two columns"),
        (CLEAN.replace("10.25", "10 kg"), "line 2, column 'mass': '10 kg' is not a number"),
        (CLEAN.replace("10.25", "10,25"), "line 2, has 6 cells under 5 titles"),
        (CLEAN.replace("007", '"007'), "line 3: check the quotes"),
        (f'{HEADER}\n1,3,Ti,"1,234",7\n', "'1,234' could have a decimal mark or a thousands"),
        (GERMAN + "1;3;Ti;1.5;7\n1;4;Ti;1.234;7\n", "line 5.*could have a decimal mark"),
        (f"{HEADER},status\n1,3,Ti,1,7,0\n", "line 2, column 'status': '0' is no status"),
        (CLEAN.encode() + b"1,3,\xe4,1,1", "line 4, is not UTF-8"),
        (b"PK\x03\x04", "cannot be read as a workbook"),
        (b"PAR1 cut short", "not a readable Parquet file"),
    ],
)
def test_a_file_that_is_wrong_or_ambiguous_is_refused_with_the_cause(read, text, message):
    with pytest.raises(do.InputError, match=message):
        read(text)


def test_a_status_marks_failures_and_blank_outputs_without_one_are_unknown(read):
    imported = read(
        f"{HEADER},Status\n1,2,Ti,,,FAILED\n1,3,Ti,0,0,Timed out\n1,4,Ti,,,infeasible\n"
        "1,5,Ti,,,\n1,6,Ti,1,#N/A,ok\n1,7,Ti,,,running\n1,8,Ti,NaN,1,\n1,9,Ti,crashed,,\n"
        "1,10,Ti,1,9000,infeasible\n,11,Ti,1,1,ok\n"
    )
    assert {design["ribs"]: outcome.verdict for design, outcome in imported.results} == {
        2: Verdict.FAILED,
        3: Verdict.FAILED,
        4: Verdict.INFEASIBLE,
        6: Verdict.OK,
        8: Verdict.OK,
        9: Verdict.FAILED,
        10: Verdict.OK,
    }
    assert imported.results[3][1].outputs == {"mass": 1}
    assert math.isnan(imported.results[4][1].outputs["mass"])
    blank, partial, unfinished, variable = imported.notes
    assert "skipped for blank outputs" in blank and blank.endswith("line 5.")
    assert partial.endswith("kept off the front but learnt from: line 6.")
    assert unfinished.endswith("not finished: line 7.")
    assert variable.endswith("blank variable: line 11.")


def test_rows_off_the_grid_stay_put_and_rows_outside_the_problem_miss_the_front(read):
    imported = read(f"{HEADER}\n1.234,3,ti,5,1\n9,3,Ti,1,1\n4,12,Ti,1,1\n1,3,steel,1,1\n")
    assert "3 rows excluded" in imported.notes[0] and "lines 3, 4, 5" in imported.notes[0]
    optimizer = do.Optimizer(PROBLEM, "sobol")
    optimizer.add_all(imported.results)
    assert optimizer.result().counts["excluded"] == 3
    assert optimizer.result().front["thickness"].to_pylist() == [1.234]


def test_notes_stay_short(read):
    (note,) = read(CLEAN + "1,3,Ti,,\n" * 5000).notes
    assert "5,000 rows" in note and len(note.partition(": ")[2]) < 200


def test_extra_columns_are_kept_with_their_types(read):
    imported = read(f"{HEADER},ID,part,cost,checked\n1,3,Ti,5,1,17,007,2.5,TRUE\n")
    assert pairs(imported)[0][1] == {
        "mass": 5,
        "stress": 1,
        "ID": 17,
        "part": "007",
        "cost": 2.5,
        "checked": True,
    }


def test_tables_and_parquet_files_with_any_column_types(tmp_path):
    table = pa.table(
        {
            "Thickness": pa.array([1.5, 0.7], pa.float32()),
            "ribs": [3.0, 12.0],
            "alloy": [2024, 7],
            "mass": ["10.25", "-0.003"],
            "stress": [1200, 2600.5],
        }
    )
    pq.write_table(table, tmp_path / "earlier.parquet")
    for source in (table, table.to_reader(), tmp_path / "earlier.parquet"):
        assert pairs(read_results(source, PROBLEM)) == EXPECTED
    with pytest.raises(do.InputError, match="This float is not"):
        read_results(1.5, PROBLEM)


def test_missing_and_oversized_files_are_refused(read, tmp_path):
    with pytest.raises(do.InputError, match="No such file"):
        read_results(tmp_path / "absent.csv", PROBLEM)
    with pytest.raises(do.InputError, match="the limit is 2,000,000 rows"):
        read(HEADER + "\n" + "1,3,Ti,1,1\n" * (sheet.MAX_ROWS + 1))
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(sheet.MAX_BYTES + 1)
    with pytest.raises(do.InputError, match="the limit is 1 GiB"):
        read_results(tmp_path / "huge.csv", PROBLEM)
