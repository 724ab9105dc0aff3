"""Reports and figures as data. How they look and behave is in test_browser."""

import html
import json
import re
from dataclasses import replace

import pytest
from support.studies import BRACKET, HOSTILE, bracket, hostile, run, sphere

import distopt as do
from distopt.report import designs

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def read(path):
    """The page's visible text, and the data of its explorer."""
    page = path.read_text()
    body = page[page.index("<body>") : page.index("<footer")]
    data = [json.loads(found) for found in re.findall(r'json">(.*?)</script>', body)]
    words = html.unescape(re.sub(r"<script.*?</script>|<[^>]*>", " ", body))
    return " ".join(words.split()), next((d["table"] for d in data if "views" in d), None)


def values(table, name):
    return next(column["values"] for column in table["columns"] if column["name"] == name)


def test_the_report_opens_with_the_answer_and_holds_exact_values():
    result = run(BRACKET, bracket, 40, "secret/wing")
    words, table = read(do.write_report("secret/wing"))
    design = result.pick()
    assert f"{len(result.front)} designs are on the front. Trial {design['id']} is" in words[:300]
    assert result.outlook.headline in words[:400]
    assert values(table, "id")[table["chosen"]] == design["id"]
    assert values(table, "thickness") == result.trials["thickness"].to_pylist()
    assert f"the web buckles at step # infeasible {result.counts['infeasible']}" in words
    assert "secret" not in words


ODD = {
    "no trials": (BRACKET, bracket, 0),
    "one trial": (BRACKET, bracket, 1),
    "nothing runs": (BRACKET, lambda x: None, 20),
    "constant": (BRACKET, lambda x: {"mass": 0, "stiffness": 0, "stress": 0}, 20),
    "reference missed": (BRACKET.replace(reference={"mass": 0.01}), bracket, 20),
    "limit on an objective": (BRACKET.replace(constraints={"mass": "<= 3"}), bracket, 20),
    "noisy, nothing runs": (BRACKET.replace(noisy=True), lambda x: None, 20),
    "ten objectives": (*sphere(10, 17), 20),
    "one variable": (
        do.Problem({"a": do.Real(1e-3, 1e3, log=True)}, {"f": "max"}),
        lambda x: None if x["a"] < 0.1 else {"f": x["a"], "id": [1], "big": 10**30, "z": 1e999},
        20,
    ),
    "undecodable text": (BRACKET, lambda x: bracket(x) | {"\udcff": "\udcff"}, 5),
    "choices only": (
        do.Problem({"k": do.Choice([1, "b", False]), "n": do.Choice(range(5))}, {"f": "min"}),
        lambda x: None if x["k"] == "b" else {"f": x["n"]},
        20,
    ),
    "fixed sum": (
        do.Problem(dict.fromkeys("abc", do.Real(0, 1)), {"f": "min"}, rules=["a + b + c == 1"]),
        lambda x: None if x["a"] > 0.6 else {"f": x["b"]},
        20,
    ),
}


@pytest.mark.parametrize("case", ODD)
def test_studies_of_odd_shapes_have_a_report_and_valid_figures(case):
    problem, simulate, count = ODD[case]
    optimizer = do.Optimizer(problem, "sobol")
    for trial in optimizer.ask(count):
        try:
            optimizer.tell(trial, simulate(trial.x))
        except (do.Infeasible, RuntimeError) as error:
            optimizer.tell(trial, error)
    result = optimizer.result()
    words, table = read(do.write_report(result))
    assert not re.search(r"\b(nan|None|inf)\b", words)
    assert len(values(table, "id") if table else []) == len(result.trials)
    assert ("front" in result.figures()) == bool(count)
    assert result.summary() in html.unescape(result._repr_html_())


def test_a_notebook_gets_every_plot_and_only_text_from_users():
    result = run(*hostile(), 40)
    figures = result.figures()
    assert list(figures) == [
        *["front", "progress", "progress_in_time", "feasibility"],
        *["influence", "quality", "timeline"],
    ]
    assert list(figures["front"].data[1].customdata) == result.front["id"].to_pylist()
    assert figures["progress"].data[0].y[-1] == pytest.approx(result.hypervolume)
    shown = result._repr_html_()
    assert html.escape(HOSTILE[0]) in shown
    assert not re.search("<(script|img|a )", shown)


def test_a_table_too_large_to_embed_keeps_the_front(monkeypatch):
    monkeypatch.setattr(designs, "MOST_BYTES", 10_000)
    result = run(BRACKET, bracket, 200)
    _, table = read(do.write_report(result))
    assert set(result.front["id"].to_pylist()) < set(values(table, "id"))
    assert len(table["studies"]) < 100 < table["total"]


def test_studies_are_compared_against_one_reference_whatever_their_order_of_objectives():
    swapped = BRACKET.replace(objectives={"stiffness": "max", "mass": "min"})
    short, long = run(BRACKET, bracket, 10, "a/run"), run(swapped, bracket, 60, "b/run")
    words, table = read(do.write_report(["a/run", "b/run"]))
    # The short study is the start of the long one, whose front is thus the joint front.
    assert f"b/run has the largest hypervolume: {long.hypervolume:.5g} in 60 trials" in words
    assert values(table, "id") == short.front["id"].to_pylist() + long.front["id"].to_pylist()
    assert values(table, "id")[table["chosen"]] == long.pick()["id"]


def test_a_comparison_recommends_within_the_studies_reference():
    free = run(BRACKET, bracket, 60).pick()["mass"]
    problem = BRACKET.replace(reference={"mass": 0.8 * free})
    short, long = run(problem, bracket, 10), run(problem, bracket, 60)
    _, table = read(do.write_report({"short": short, "long": long}))
    assert values(table, "mass")[table["chosen"]] == long.pick()["mass"] < 0.8 * free


def test_the_baseline_versions_and_excluded_trials_are_shown():
    run(BRACKET, bracket, 12, "wing")
    control = do.Control("wing")
    control.add(
        base := {"thickness": 5, "height": 30, "ribs": 2, "alloy": "2024"}, label="baseline"
    )
    control.exclude([1])
    result = run(BRACKET, bracket, 20, "wing", version="2", carry_over=True)
    words, table = read(do.write_report(result))
    gain = result.pick()["stiffness"] / bracket(base)["stiffness"] - 1
    assert f"stiffness is {100 * gain:.3g}% better" in words
    assert values(table, "thickness")[table["baseline"]] == 5
    assert re.search(r"version 1 12 \d+ 0 version 2 8 \d+ 0", words)
    assert "excluded 2 10% Retracted" in words


@pytest.mark.parametrize("true_runs", [0, 14])
def test_cheaper_levels_are_counted_and_never_recommended(true_runs):
    mesh = do.Fidelity([8, 2], costs=[1, 4])
    problem = do.Problem({"a": do.Real(0, 1), "mesh": mesh}, {"f": "min"})
    optimizer = do.Optimizer(problem)
    for level, count in ((2, true_runs), (8, 6)):
        for i in range(count):
            failure = RuntimeError("diverged") if true_runs and i > count - 3 else None
            optimizer.add({"a": i / count, "mesh": level}, failure or {"f": i - level})
    words, table = read(do.write_report(optimizer.result()))
    assert f"mesh = 8 6 0.25 mesh = 2 {true_runs} 1" in words
    assert {values(table, "mesh")[row] for row in table["candidates"]} <= {2}
    assert ("The best design is trial 0, with f = -2" in words) == bool(true_runs)


def test_a_run_with_some_outputs_shows_those_and_is_no_candidate():
    def simulate(x):
        stress = {"stress": x["ribs"]} if x["ribs"] % 3 else {}
        return {"mass": x["height"], "stiffness": x["thickness"], **stress}

    _, table = read(do.write_report(run(BRACKET, simulate, 30)))
    assert values(table, "mass") == values(table, "height")
    whole = [row for row, ribs in enumerate(values(table, "ribs")) if ribs % 3]
    assert table["candidates"] == whole
    assert 0 < values(table, "stress").count(None) == 30 - len(whole)


def test_time_in_a_queue_is_shown_and_drawn():
    ran = run(BRACKET, bracket, 4)
    attempts = [replace(a, started=a.started + 30, queued=30.0) for a in ran.ledger.attempts]
    result = do.Result(BRACKET, ran.records, ledger=replace(ran.ledger, attempts=attempts))
    words, table = read(do.write_report(result))
    assert "In the queue 2.0 min over all jobs; 30 s at most" in words
    assert table["attempts"][0][0]["queued"] == "30 s"
    (waits,) = (bars for bars in result.figures()["timeline"].data if bars.name == "in the queue")
    assert list(waits.x[:2]) == pytest.approx([0, 30], abs=1)


def test_long_names_stay_apart_in_the_plot_of_influence():
    names = [f"wing_outer_panel_lower_skin_stringer_{end}" for end in ("pitch", "height", "width")]
    problem = do.Problem(dict.fromkeys(names, do.Real(0, 1)), {"f": "min"})
    figure = run(problem, lambda x: {"f": sum(x.values())}, 20).figures()["influence"]
    assert [text.replace("<br>", "") for text in figure.layout.yaxis.ticktext] == names


def test_single_objective_studies_are_compared_by_their_best_value():
    problem = BRACKET.replace(objectives={"stiffness": "max"})
    studies = {"empty": run(problem, lambda x: None, 3), "good": run(problem, bracket, 9)}
    words, _ = read(do.write_report(studies, "both.html"))
    assert f"good has the best stiffness: {studies['good'].pick()['stiffness']:.5g}" in words


def test_studies_of_other_objectives_are_not_compared():
    with pytest.raises(do.InputError, match="same objectives"):
        do.write_report([run(BRACKET, bracket, 2), run(*sphere(2, 2), 2)])
