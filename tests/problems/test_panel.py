import math
from dataclasses import replace

import numpy as np
import pytest

from distopt.errors import InputError
from distopt.problems import Material, Panel


def loads(angles, **options):
    return Panel(len(angles), **options)({f"ply{i}": a for i, a in enumerate(angles, 1)})


@pytest.mark.parametrize(
    ("angles", "tension", "buckling"),
    [
        ([0] * 8, 1500.0, 9.8488),
        ([90] * 8, 60.0, 26.873),
        ([0, 90, 0, 90, 90, 0, 90, 0], 770.03, 26.873),
        ([40, -40, 40, -40, -40, 40, -40, 40], 273.21, 46.861),
        ([-40, 40, 0, 0, 0, 0, 40, -40], 781.60, 45.278),
        ([40] * 8, 114.32, 16.501),
        ([0, 0, 0, 0, 90, 90, 90, 90], 163.31, 9.4712),
        ([30, -50, 0, 10, -20, 70, -40, 20], 606.26, 40.894),
    ],
)
def test_known_layups(angles, tension, buckling):
    assert loads(angles) == pytest.approx({"tension": tension, "buckling": buckling}, rel=1e-4)


@pytest.mark.parametrize(("length", "width"), [(1, 1), (2, 3), (3, 1)])
def test_an_isotropic_plate_buckles_at_the_closed_form_load(length, width):
    e, nu, thickness = 70e3, 0.3, 0.05
    metal = Material(e, e, nu, e / (2 + 2 * nu), 300, 300, 300, 300, 300 / math.sqrt(3))
    rigidity = e * thickness**3 / (12 * (1 - nu**2))
    factor = min((waves * length / width + width / (waves * length)) ** 2 for waves in (1, 2, 3))
    got = loads([20, -70, 5], material=metal, length=length, width=width, thickness=thickness)
    assert got["buckling"] == pytest.approx(factor * math.pi**2 * rigidity / length**2, rel=1e-6)
    assert got["tension"] == pytest.approx(300 * thickness)


def test_mirroring_or_turning_the_plate_over_changes_nothing():
    for angles in np.random.default_rng(0).uniform(-90, 90, (10, 6)):
        for same in (-angles, angles[::-1], angles + 180):
            assert loads(same) == pytest.approx(loads(angles))


def test_the_problem_has_an_angle_for_each_ply():
    assert list(Panel(plies=3).problem(step=45).variables) == ["ply1", "ply2", "ply3"]


@pytest.mark.parametrize("wrong", [{"plies": 0}, {"plies": 2.5}, {"width": -1}])
def test_an_impossible_panel_is_refused(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        Panel(**wrong)


@pytest.mark.parametrize("wrong", [{"compression1": -100e3}, {"nu12": 25}])
def test_an_impossible_material_is_refused(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        replace(Panel().material, **wrong)
