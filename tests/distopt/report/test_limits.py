"""The page's limits and recommendation, with `pick` as the oracle."""

import json
import random
import shlex
import subprocess
from dataclasses import replace

import pytest
from support.browser import drag, listed
from support.studies import BRACKET, HOSTILE, bracket, hostile, run, sphere

import distopt as do
from distopt.analysis.pick import pick

# Fills in the form as a reader would, and reads the page, for each set of limits.
TRY_ALL = """(cases) => cases.map((limits) => {
  const text = (selector) => document.querySelector(selector).textContent;
  const fields = [...document.querySelectorAll(".fields > div")];
  document.querySelector(".clear").click();
  for (const [name, limit] of Object.entries(limits)) {
    const inputs = fields.find((f) => f.firstChild.textContent === name).querySelectorAll("input");
    limit.forEach((value, i) => {
      if (value === true) inputs[i].click();
      if (typeof value !== "number") return;
      inputs[i].value = value;
      inputs[i].dispatchEvent(new Event("input"));
    });
  }
  return [text(".why"), text(".met"), text(".command code")];
})"""

MIXED = do.Problem(
    {
        "shape": do.Choice(["plain", "it's tapered"]),
        "tip": do.Real(4, 20, when='shape != "plain"'),
        "coat": do.Choice([1, "b", False], when='shape == "plain"'),
        "welded": do.Choice([True, False]),
        "area": do.Choice([1.6, 2.1, 3.5]),
        "ribs": do.Integer(1, 4),
    },
    {"yield": "max", "cost": "min"},
)


def mixed(x):
    """Many designs tie."""
    gain = x["area"] * x["ribs"] ** 0.5 + round(x.get("tip", 0) / 8)
    return {"yield": gain, "cost": x["ribs"] ** 2 + x["area"] - x["welded"], "max load": -gain}


def noisy(x, rng=random.Random(0)):  # noqa: B008
    return {name: value * rng.gauss(1, 0.05) for name, value in bracket(x).items()}


STUDIES = {
    "reference": (BRACKET.replace(reference={"mass": 3}), bracket, 60),
    "one objective": (BRACKET.replace(objectives={"stiffness": "max"}), bracket, 14),
    "five objectives": (*sphere(5, 6), 60),
    "noisy": (BRACKET.replace(noisy=True, formulas={"ratio": "stiffness / mass"}), noisy, 40),
    "ties and inactive variables": (MIXED, mixed, 50),
    "hostile": (*hostile(), 30),
}


def random_limits(result, names, rng):
    """What is put into the form, and the feasible rows that meet it."""
    limits, met = {}, result.feasible.to_pylist()
    for name in rng.sample(names, rng.randint(1, 3)):
        values = [value for value in result.feasible[name].to_pylist() if value is not None]
        if isinstance(values[0], str | bool):
            choices = result.problem.variables[name].choices
            ticked = rng.sample(choices, rng.randint(1, len(choices)))
            limits[name] = [choice in ticked or None for choice in choices]
            cells = [*ticked, *(json.dumps(one) for one in ticked if not isinstance(one, str))]
            met = [row for row in met if row[name] in cells]
            continue
        # Half of the limits fall exactly on a design.
        low, high = sorted(rng.choice([v, round(v, 1)]) for v in rng.choices(values, k=2))
        limits[name] = low, high = rng.choice([(low, None), (None, high), (low, high)])
        met = [row for row in met if row[name] is not None]
        met = [row for row in met if low is None or row[name] >= low]
        met = [row for row in met if high is None or row[name] <= high]
    return limits, met


@pytest.mark.parametrize("case", STUDIES)
def test_the_page_recommends_what_its_command_picks(show, case):
    result, rng = run(*STUDIES[case], "study"), random.Random(case)
    page = show(result)
    names = page.locator(".fields > div > span").all_text_contents()
    assert set(names) >= {*result.problem.variables, *result.problem.outputs}
    cases = [random_limits(result, names, rng) for _ in range(100)]
    seen = page.evaluate(TRY_ALL, [limits for limits, _ in cases])
    # A real shell splits the commands into words.
    script = 'distopt() { printf "%s\\0" "$@"; printf "\\1"; }\n' + "\n".join(s[2] for s in seen)
    calls = subprocess.run(["sh"], input=script, capture_output=True, text=True, check=True).stdout
    picks = set()
    for (_, met), (why, count, _), call in zip(cases, seen, calls.split("\1")[:-1], strict=True):
        assert f"met by {len(met)} of {len(result.feasible)} " in count
        where = call.split("\0")[3::2]
        if not met:
            assert why.startswith("No feasible design")
            with pytest.raises(do.InputError, match="No feasible design meets"):
                result.pick(where=where)
            continue
        picked = pick(result.feasible, result.judged, where=where)
        picks.add(trial := picked.designs["id"][0].as_py())
        assert why == f"Trial {trial}, {picked.why} within the limits.", where
    assert len(picks) > 4


def test_limits_are_dragged_typed_and_lifted_whatever_the_axes(show, command):
    result = run(BRACKET, bracket, 60, "my wing")
    page = show(result, "report.html", height=1400)
    field, said = page.get_by_label("mass at most"), page.locator(".command code")
    drag(page, page.locator(".view .nsewdrag").bounding_box(), (0.005, 0.005), (0.4, 0.995))
    page.locator(".met", has_text="mass <=").wait_for()
    most = float(field.input_value())
    assert said.text_content() == f"distopt pick 'my wing' --where 'mass <= {most:g}'"
    inside = [str(row["id"]) for row in result.front.to_pylist() if row["mass"] <= most]
    assert listed(page) == inside[:10]
    assert 0 < len(inside) < len(result.front)

    page.locator(".axes select").first.select_option(label="alloy")
    page.locator(".view .xtick", has_text="Ti-6Al-4V").wait_for()
    drag(page, page.locator(".view .nsewdrag").bounding_box(), (0.35, 0.005), (0.65, 0.995))
    page.locator(".met", has_text="alloy == '7075'").wait_for()
    page.get_by_role("button", name="Parallel").click()
    page.locator(".view .xtick", has_text="ribs").wait_for()
    axes = ["mass", "stiffness", "stress", *BRACKET.variables]
    assert page.locator(".view .xtick").all_text_contents() == axes
    x = (axes.index("ribs") + 0.8) / (len(axes) + 0.3)
    drag(page, page.locator(".view .nsewdrag").bounding_box(), (x, 0.005), (x, 0.7))
    page.locator(".met", has_text="ribs >=").wait_for()
    words = shlex.split(said.text_content())
    assert (words.count("--where"), float(field.input_value())) == (3, most)
    assert command(*words[1:]).stderr.replace(":", ",").strip() == page.locator(".why").inner_text()

    field.fill("2,5")
    assert page.locator("input:invalid").count() == 1
    assert "mass" not in said.text_content()
    page.locator(".view .nsewdrag").dblclick(force=True)
    page.locator(".clear:disabled").wait_for()
    assert page.locator(".why").inner_text().startswith(f"Trial {result.pick()['id']},")


def test_a_result_without_a_directory_shows_python_and_the_baseline_sets_limits(show):
    stored = run(*hostile(2), 20)
    records = [replace(r, trial=replace(r.trial, label="baseline")) for r in stored.records]
    result = do.Result(stored.problem, records)
    base = [row for row in result.trials.to_pylist() if row[HOSTILE[2]] is not None][-1]
    page = show(result)
    page.get_by_role("button", name="No worse than the baseline").click()
    code = page.locator(".command code").text_content()
    assert all(repr(base[name]) in code for name in result.problem.objectives)
    assert page.locator(".why").inner_text().startswith(f"Trial {eval(code)['id']},")
