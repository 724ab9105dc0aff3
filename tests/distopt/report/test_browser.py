"""The report in headless Chromium, used as a reader would."""

import csv
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from support.browser import click_on, listed
from support.studies import BRACKET, HOSTILE, bracket, hostile, run, sphere

import distopt as do
from distopt.tables.cells import unguarded

MARKED = "document.querySelector('.view').data.at(-1)"
SOLVER = """
if awk "BEGIN { exit !($1 > 0.6) }"; then echo "singular matrix at $1" >&2; exit 3; fi
echo "{\\"f\\": $1}" > results.json
"""


def saved(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save CSV").click()
    with Path(download.value.path()).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_plot_the_table_and_the_design_follow_each_other(show):
    result = run(BRACKET, bracket, 40)
    front, page = result.front.to_pylist(), show(result)
    assert page.locator(".why").inner_text().startswith(f"Trial {result.pick()['id']},")
    assert page.locator(".plot .main-svg:first-child").count() == 6
    assert listed(page) == [str(row["id"]) for row in front[:10]]

    page.locator(".designs th button", has_text="height").click()
    by_height = sorted(front, key=lambda row: row["height"])
    assert listed(page) == [str(row["id"]) for row in by_height[:10]]
    page.locator(".designs tbody tr").first.click()
    page.wait_for_function(f"{MARKED}.x[0] === {by_height[0]['mass']}")

    click_on(page, page.locator(".view .trace").nth(-2).locator(".point").last)
    page.locator(".why", has_text=f"Trial {front[-1]['id']},").wait_for()
    assert page.locator("tr[aria-selected=true] td").first.inner_text() == str(front[-1]["id"])
    page.locator(".axes select").first.select_option(label="thickness")
    page.wait_for_function(f"{MARKED}.x[0] === {front[-1]['thickness']}")

    click_on(page, page.locator("#failures .trace").last.locator(".point").first)
    page.locator(".attempts li", has_text="inverted elements").first.wait_for()
    assert listed(page, "status") == ["failed"]

    page.emulate_media(color_scheme="dark")
    card = "getComputedStyle(document.querySelector('.card')).backgroundColor"
    plots = "[...document.querySelectorAll('.plot .main-svg:first-child')]"
    page.wait_for_function(f"{plots}.every((plot) => plot.style.backgroundColor === {card})")
    assert page.evaluate(card) == "rgb(26, 32, 41)"


def test_a_design_is_taken_away_with_every_digit(show):
    problem = do.Problem({"gap": do.Real(1550, 1550.04)}, {"f": "min", "g": "max"})
    result = run(problem, lambda x: {"f": x["gap"] / 3, "g": 1e-9 * x["gap"]}, 14)
    page, design = show(result), result.pick()
    assert len(set(listed(page, "gap"))) == len(set(listed(page, "f"))) == 10
    page.locator(".chosen").get_by_role("button", name="Copy").click()
    page.get_by_role("button", name="Copied").wait_for()
    copied = dict(map(str.split, page.evaluate("navigator.clipboard.readText()").splitlines()))
    assert {name: float(text) for name, text in copied.items()} == {
        name: design[name] for name in ("id", "gap", "f", "g")
    }
    page.get_by_label("gap at least").fill("1550.005")
    wanted = [(r["gap"], r["g"]) for r in result.front.to_pylist() if r["gap"] >= 1550.005]
    assert [(float(row["gap"]), float(row["g"])) for row in saved(page)] == wanted
    assert 10 < len(wanted) < 14


def test_a_traceback_is_linked_and_stays_off_the_page(show):
    def secret_routine(x):
        if x["a"] > 0.5:
            raise ValueError("<b>diverged</b>")
        return {"f": x["a"]}

    problem = do.Problem({"a": do.Real(0, 1)}, {"f": "min"})
    options = {"method": "sobol", "workers": 0, "progress": False}
    page = show(do.optimize(problem, secret_routine, budget=4, **options), "my report.html")
    assert "secret_routine" not in Path("my report.html").read_text()
    page.locator("#failures button", has_text="diverged").click()
    with page.expect_popup() as opened:
        page.locator(".attempts a").first.click()
    log = opened.value.locator(":target + p + pre").inner_text()
    assert "in secret_routine" in log and "<b>diverged</b>" in log


def test_a_failure_leads_to_each_attempts_log(show):
    Path("solve.sh").write_text(SOLVER)
    solver = do.Program(["sh", "solve.sh", "{{ a }}"], files=["solve.sh"])
    problem = do.Problem({"a": do.Real(0, 1)}, {"f": "min"})
    options = {"method": "sobol", "workers": 0, "retries": 1, "progress": False}
    result = do.optimize(problem, solver, budget=8, directory="wing #1: 50%", **options)
    failed = {r["id"]: r["a"] for r in result.trials.to_pylist() if r["status"] == "failed"}
    Path("reviews").mkdir()
    page = show(result, "reviews/wing.html")
    assert str(Path.cwd()) not in Path("reviews/wing.html").read_text()

    page.locator("#failures button", has_text="singular matrix").click()
    assert listed(page) == list(map(str, failed))
    assert set(listed(page, "attempts")) == {"2"}
    last = max(failed)
    page.get_by_label("Search").fill(str(last))
    assert listed(page) == [str(last)]
    links = page.locator(".attempts a").evaluate_all("links => links.map((link) => link.href)")
    paths = [Path(url2pathname(urlparse(link).path)) for link in links]
    runs = [result.directory / "simulations" / f"{last:05d}{end}" for end in ("", ".1")]
    assert paths == [path for directory in runs for path in (directory, directory / "stderr.log")]
    assert str(failed[last])[:6] in paths[-1].read_text()
    assert not Path("reviews/wing.logs.html").exists()

    page.get_by_label("Search").fill("")
    page.get_by_label("Status").select_option("failed")
    assert "crashed" in page.locator(".meaning").inner_text()
    assert [row["trial_directory"] for row in saved(page)] == [
        f"simulations/{trial:05d}.1" for trial in failed
    ]


def test_users_text_stays_text_in_every_view_and_in_a_spreadsheet(show):
    result = run(*hostile(), 40)
    page = show(result)
    assert page.locator(".view canvas").count()
    page.get_by_role("button", name="All trials").click()
    page.get_by_role("button", name="Parallel").click()
    page.locator(".view .xtick").first.wait_for()
    axes = page.locator(".view .xtick").all_text_contents()
    assert axes == [HOSTILE[i] for i in (2, 4, 5, 1, 0, 3)]
    page.get_by_role("button", name="2-D").click()
    page.locator(".axes select").first.select_option(label=HOSTILE[0])
    page.locator(".view .xtitle", has_text=HOSTILE[0]).wait_for()
    assert page.locator(".view .ytitle").text_content() == f"{HOSTILE[4]} (lower is better)"
    page.locator("#failures button", has_text="RuntimeError").click()
    words = page.locator("main").inner_text()
    assert all(text in words for text in HOSTILE[:6])
    assert HOSTILE[5] in page.locator("#influence .plot svg").first.text_content()
    foreign = "main a:not([href^='./report.logs.html#run-']), main img, main script:not([type])"
    assert page.locator(foreign).count() == 0

    page.get_by_role("button", name="All trials").click()
    rows = saved(page)
    assert not any(text.startswith("=") for row in rows for text in (*row, *row.values()))
    choices = {int(row["id"]): unguarded(row[f"'{HOSTILE[3]}"]) for row in rows}
    assert choices == dict(enumerate(result.trials[HOSTILE[3]].to_pylist()))


def test_a_comparison_needs_no_webgl_and_its_card_has_all_of_a_design(show):
    few, simulate = sphere(3, 3)
    more = sphere(3, 4)[0].replace(constraints={"load": "<= 9"})
    studies = {
        HOSTILE[1]: run(few, simulate, 12),
        HOSTILE[2]: run(more, lambda x: simulate(x) | {"load": x["x1"]}, 12, seed=1),
    }
    page = show(studies, before="HTMLCanvasElement.prototype.getContext = () => null")
    assert page.locator(".view .legendtext").all_text_contents() == [*studies, "recommended"]
    page.get_by_role("button", name="Each study's front").click()
    total = sum(len(result.front) for result in studies.values())
    assert page.locator(".count").inner_text().endswith(f"of {total}")
    page.locator(".designs tbody tr", has_text=HOSTILE[2]).first.click()
    names = page.locator(".chosen td:first-child").all_text_contents()
    assert names == [*more.outputs, *more.variables]
    assert "<= 9" in page.locator(".chosen").inner_text()


def test_with_nothing_feasible_the_nearest_design_is_shown(show):
    result = run(BRACKET.replace(constraints={"stress": "<= 1"}), bracket, 5)
    page = show(result, width=400)
    worked = [row for row in result.trials.to_pylist() if row["stress"]]
    nearest = min(worked, key=lambda row: row["stress"])
    assert page.locator(".lead").inner_text().startswith("No feasible design")
    assert page.locator(".why").inner_text().startswith(f"Trial {nearest['id']},")
    assert page.evaluate("document.documentElement.scrollWidth") == 400
