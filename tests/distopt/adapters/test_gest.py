import json
import math
from types import SimpleNamespace

import pytest
from gest_api.generator import Generator
from gest_api.vocs import VOCS, ContinuousVariable
from pydantic_core import to_json

import distopt as do
from distopt.adapters.gest import DistoptGenerator, problem_of

LINE = VOCS(variables={"x": [0, 1]}, objectives={"f": "MAXIMIZE"})


def test_it_optimises_a_vocs_with_results_in_any_order():
    vocs = VOCS(
        variables={"x": [0, 1], "kind": {"a", "b"}},
        objectives={"f": "MAXIMIZE"},
        constraints={"c": ["LESS_THAN", 0.8]},
        constants={"gain": 2.0},
        observables={"note"},
    )
    generator = DistoptGenerator(vocs)
    assert isinstance(generator, Generator)
    for _ in range(8):
        points = generator.suggest(3)
        assert [set(point) for point in points] == [{"x", "kind", "gain", "_id"}] * 3
        for p in points:
            value = math.nan if p["x"] < 0.2 else p["gain"] * p["x"] + (p["kind"] == "b")
            p |= {"f": value, "c": p["x"], "note": "fine"}
        generator.ingest(points[::-1])
    generator.finalize()
    result = generator.result()
    assert 2.57 < result.pick()["f"] < 2.6
    assert result.pick()["note"] == "fine"
    assert result.counts["infeasible"] > 0


def test_each_kind_of_field_is_translated():
    vocs = VOCS(
        variables={
            "n": ContinuousVariable(domain=[1, 5], dtype=int),
            "even": {2, 4, 6},
            "tenths": {0.1, 0.2, 0.3},
            "uneven": {1, 2, 5},
        },
        objectives={"f": "MINIMIZE"},
        constraints={"a": ["GREATER_THAN", 1e-7], "b": ["BOUNDS", -1, 2]},
    )
    assert problem_of(vocs) == do.Problem(
        {
            "n": do.Integer(1, 5),
            "even": do.Integer(2, 6, step=2),
            "tenths": do.Real(0.1, 0.3, step=0.1),
            "uneven": do.Choice([1, 2, 5]),
        },
        {"f": "min"},
        {"a": "> 1e-07", "b": ">= -1.0, <= 2.0"},
    )


def test_results_without_an_id_close_a_suggestion_or_are_added():
    generator = DistoptGenerator(LINE)
    first, second = generator.suggest(2)
    generator.ingest([{"x": first["x"], "f": 1}, {"x": 0.25, "f": 2}, second | {"x": 0.5, "f": 3}])
    assert not generator.optimizer.pending
    assert generator.result().trials["x"].to_pylist() == [first["x"], 0.5, 0.25]
    assert generator.suggest()[0]["_id"] == 2


def test_one_wrong_result_leaves_the_whole_list_to_be_sent_again():
    generator = DistoptGenerator(LINE)
    good = generator.suggest()[0] | {"f": 1.0}
    for bad, message in [(good, "_id 0"), (good | {"_id": 7}, "_id 7"), ({"x": 0.5}, "lack 'f'")]:
        with pytest.raises(ValueError, match=message):
            generator.ingest([good, bad])
    generator.ingest([good, {"x": 0.5, "xopt_error": True}])
    assert generator.result().trials["status"].to_pylist() == ["feasible", "failed"]


def test_too_many_points_is_an_error_that_loses_none():
    generator = DistoptGenerator(VOCS(variables={"k": {1, 2, 3}}, objectives={"f": "MINIMIZE"}))
    with pytest.raises(ValueError, match="Only 3 of 4"):
        generator.suggest(4)
    assert sorted(point["k"] for point in generator.suggest(3)) == [1, 2, 3]
    assert generator.suggest() == []


@pytest.mark.parametrize(
    ("variable", "goal"), [([0, 1], "EXPLORE"), ("CONTEXTUAL", "MINIMIZE")], ids=str
)
def test_what_it_cannot_do_is_refused(variable, goal):
    with pytest.raises(ValueError, match="must be"):
        DistoptGenerator(VOCS(variables={"x": variable}, objectives={"f": goal}))


# What Xopt asks of a generator. scripts/reliability/adapters runs the real one, which needs torch.


def frame(rows):
    return SimpleNamespace(to_dict=lambda orient: rows)


def test_earlier_data_is_learnt_whatever_its_ids_and_can_be_replaced():
    generator = DistoptGenerator(LINE)
    running = generator.suggest()[0]
    rows = [{"x": 0.1, "f": 1, "_id": running["_id"]}, {"x": 0.2, "f": 2, "_id": 9}]
    generator.add_data(frame(rows))
    assert generator.result().trials["f"].to_pylist() == [1, 2]
    generator.data = frame(rows[1:])
    generator.ingest([running | {"f": 3}])
    assert generator.result().trials["f"].to_pylist() == [2, 3]


def test_generate_gives_what_there_is_and_fails_only_when_nothing_more_can_come():
    generator = DistoptGenerator(VOCS(variables={"k": {1, 2, 3}}, objectives={"f": "MINIMIZE"}))
    points = generator.generate(4)
    assert (len(points), generator.generate(1)) == (3, [])
    generator.ingest([point | {"f": 0} for point in points])
    with pytest.raises(ValueError, match="exhausted"):
        generator.generate(1)


@pytest.mark.parametrize("method", ["sobol", do.Adaptive(weights=(1, 0, 2))])
def test_a_dump_holds_every_option(method):
    options = {"seed": 3, "initial": 4, "rules": ["x > 0.5"], "reference": {"f": 0}, "noisy": True}
    generator = DistoptGenerator(LINE, method=method, **options)
    again = DistoptGenerator.model_validate(json.loads(to_json(generator)))
    assert again.optimizer.problem == generator.optimizer.problem
    assert again.optimizer.method == generator.optimizer.method
    assert again.suggest(4) == generator.suggest(4)
