"""The report printed to a PDF, and read back."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from support.studies import run, sphere

pytestmark = pytest.mark.skipif(not shutil.which("pdftotext"), reason="It needs poppler-utils.")


def printed(page, *options):
    page.pdf(path="report.pdf", prefer_css_page_size=True)
    return read(*options)


def read(*options):
    command = ["pdftotext", *options, "report.pdf", "-"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_the_print_has_every_front_design_whole_and_every_plot(show):
    result = run(*sphere(3, 14), 150)
    page = show(result, color_scheme="dark", width=500)
    text, front = printed(page, "-layout"), result.front.to_pylist()
    assert len(front) > 30
    assert f"Trial {result.pick()['id']}, " in text[: text.index("\f")]

    found, titles = {}, []
    for words in map(str.split, text[text.index("Front: ") : text.index("Progress")].splitlines()):
        if words[:1] == ["id"]:
            titles = words
        elif len(words) == len(titles) > 0 and all(re.fullmatch(r"[\d.e-]+", w) for w in words):
            found.setdefault(int(words[0]), {}).update(zip(titles, map(float, words), strict=True))
    names = ["id", *result.problem.objectives, *result.problem.variables]
    assert found == {
        row["id"]: pytest.approx({name: row[name] for name in names}, rel=1e-4) for row in front
    }
    for title in ("f2 against f1", "f3 against f1", "f3 against f2", "parallel axes", "Influence"):
        assert title in text
    assert text.count("(lower is better)") == 6

    for sheet in ElementTree.fromstring(read("-bbox")).findall(".//{*}page"):
        assert float(sheet.get("width")) == pytest.approx(595, abs=1)
        assert all(30 < float(w.get("xMin")) < float(w.get("xMax")) < 565 for w in sheet)
        assert not any(word.text in ("Failures", "Models", "Workers") for word in sheet[-4:])
    # The screen is as it was.
    page.locator(".view canvas").first.wait_for()
    assert page.evaluate("document.documentElement.scrollWidth") == 500


def test_the_print_says_which_limits_its_front_is_within(show):
    result = run(*sphere(2, 2), 14, "study")
    page = show(result)
    page.get_by_label("f1 at most").fill("0.5")
    text = printed(page)
    assert "distopt pick . --where 'f1 <= 0.5'" in text
    assert f"Trial {result.pick(where='f1 <= 0.5')['id']}, the best in f2 within" in text
    count = sum(value <= 0.5 for value in result.front["f1"].to_pylist())
    assert f"Front within the limits: {count} designs" in text
