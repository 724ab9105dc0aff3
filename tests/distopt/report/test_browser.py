"""The report in headless Chromium, used as a reader would."""

import pytest
from support.browser import chromium, launched, opened
from support.studies import BRACKET, HOSTILE, bracket, hostile, run, sphere

import distopt as do


@pytest.fixture(scope="module")
def browser():
    if not chromium():
        pytest.skip("Chromium is not on the PATH (on Debian: apt-get install chromium).")
    with launched() as browser:
        yield browser


@pytest.fixture
def show(browser):
    pages = []

    def show(studies, **options):
        pages.append(opened(browser, do.write_report(studies), **options))
        pages[-1].set_default_timeout(120_000)
        return pages[-1]

    yield show
    troubles = [trouble for page in pages for trouble in page.troubles]
    for page in pages:
        page.close()
    assert not troubles


def listed(page, column=1):
    return page.locator(f".designs tbody td:nth-child({column})").all_inner_texts()


def drag(page, box, start, end):
    for (x, y), act in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=2)
        act()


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
    marked = "document.querySelector('.view').data.at(-1)"
    assert page.evaluate(f"{marked}.x") == [by_height[0]["mass"]]

    page.locator(".view").scroll_into_view_if_needed()
    box = page.locator(".view .trace").nth(-2).locator(".point").last.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.locator(".why", has_text=f"Trial {front[-1]['id']},").wait_for()
    assert page.locator("tr[aria-selected=true] td").first.inner_text() == str(front[-1]["id"])

    drag(page, page.locator(".view .nsewdrag").bounding_box(), (0.01, 0.01), (0.4, 0.99))
    page.locator(".count", has_text="selection").wait_for()
    low, high = page.evaluate("document.querySelector('.view').layout.xaxis.range")
    inside = [str(row["id"]) for row in by_height if low <= row["mass"] <= high]
    assert listed(page) == inside[:10]
    assert 0 < len(inside) < len(front)

    page.locator(".axes select").first.select_option(label="thickness")
    page.wait_for_function(f"{marked}.x[0] === {front[-1]['thickness']}")


def test_users_text_stays_text_in_every_view(show):
    page = show(run(*hostile(), 40))
    assert page.locator(".view canvas").count()
    page.get_by_role("button", name="All trials").click()
    page.get_by_role("button", name="Parallel").click()
    page.locator(".view .axis-title").first.wait_for()
    assert page.locator(".view .axis-title").all_text_contents() == [HOSTILE[i] for i in (2, 4, 5)]
    page.get_by_role("button", name="2-D").click()
    page.locator(".axes select").first.select_option(label=HOSTILE[0])
    page.locator(".view .xtitle", has_text=HOSTILE[0]).wait_for()
    assert page.locator(".view .ytitle").text_content() == f"{HOSTILE[4]} (lower is better)"
    words = page.locator("main").inner_text()
    assert all(text in words for text in HOSTILE[:6])
    assert HOSTILE[5] in page.locator("#influence .plot svg").first.text_content()
    assert page.locator("main a, main img, main script:not([type])").count() == 0


def test_six_objectives_are_filtered_along_an_axis(show):
    result = run(*sphere(6, 6), 7)
    page = show(result)
    before = page.evaluate("document.querySelector('.view').layout.shapes[0].path")
    drag(
        page,
        page.locator(".view .axis-brush .background").first.bounding_box(),
        (0.5, 0.9),
        (0.5, 0.3),
    )
    page.locator(".count", has_text="selection").wait_for()
    low, high = page.evaluate(
        "document.querySelector('.view').data[0].dimensions[0].constraintrange"
    )
    inside = [str(row["id"]) for row in result.front.to_pylist() if low <= row["f1"] <= high]
    assert listed(page) == inside
    assert 0 < len(inside) < len(result.front)
    page.locator(".designs tbody tr[aria-selected=false]").first.click()
    page.wait_for_function(f"document.querySelector('.view').layout.shapes[0].path !== '{before}'")


def test_a_comparison_without_webgl_falls_back_to_the_plane(show):
    studies = {HOSTILE[i]: run(*sphere(3, 3), 12, seed=i) for i in (1, 2)}
    page = show(studies, before="HTMLCanvasElement.prototype.getContext = () => null")
    assert page.locator(".view .legendtext").all_text_contents() == [*studies, "recommended"]
    page.get_by_role("button", name="Each study's front").click()
    total = sum(len(result.front) for result in studies.values())
    assert page.locator(".count").inner_text().endswith(f"of {total}")


def test_with_nothing_feasible_the_nearest_design_is_shown(show):
    result = run(BRACKET.replace(constraints={"stress": "<= 1"}), bracket, 5)
    page = show(result, width=400)
    worked = [row for row in result.trials.to_pylist() if row["stress"]]
    nearest = min(worked, key=lambda row: row["stress"])
    assert page.locator(".lead").inner_text().startswith("No feasible design")
    assert page.locator(".why").inner_text().startswith(f"Trial {nearest['id']},")
    assert page.evaluate("document.documentElement.scrollWidth") == 400
