import json
import math
import shutil
import sys

import pytest

import distopt as do
from distopt.studyfile import load_study


@pytest.fixture
def example(command, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def example(name):
        assert command("init", name, "--example", name).returncode == 0
        return load_study(name)

    return example


def test_the_amplifier_runs_in_ngspice_on_ray(example, command, embedded_ray):
    if not shutil.which("ngspice"):
        pytest.skip("ngspice is not installed (Debian: ngspice)")
    example("amplifier")
    done = command("run", "amplifier", "--budget", 24, "--method", "sobol", "--json")
    answer = json.loads(done.stdout)
    assert answer["counts"]["failed"] == 0 < answer["counts"]["infeasible"]
    assert len(answer["front"]) > 1
    for row in answer["front"]:
        # The load and the transistor's own capacitance, 5 and at most 4 pF, set the corner.
        corner_mhz = 1e-6 / (2 * math.pi * row["r_collector"] * 5e-12)
        assert corner_mhz / 8 < row["bandwidth_mhz"] < corner_mhz * 1.2
        assert row["gain_db"] >= 20


def test_the_reactor_runs_away_in_part_of_its_space(example):
    study = example("reactor")
    gentle = {"jacket": 325, "feed_time": 4, "hold_time": 3, "excess": 1.2}
    outputs = study.simulator(gentle)
    assert 0.8 < outputs["product_yield"] < 1 - outputs["impurity"]
    with pytest.raises(do.Infeasible, match="runaway"):
        study.simulator(gentle | {"feed_time": 0.2})
    result = do.optimize(study.problem, study.simulator, budget=24, workers=0, method="sobol")
    assert result.counts["infeasible"] >= 4 and len(result.front) >= 2
