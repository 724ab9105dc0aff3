from dataclasses import replace
from pathlib import Path

from support.browser import launched, opened

import distopt as do
from distopt.runtime import sweep

HOSTILE = "<img src=x onerror=alert(1)>"


def test_the_page_draws_offline_and_shows_users_text_as_text():
    def cost(x):
        return 60

    cost.__name__ = HOSTILE
    comparison = sweep(
        replace(do.problems.get("bnh"), name=HOSTILE),
        methods=["sobol", do.NSGA2(population=8)],
        workers=[1, 4],
        sim_times=[1, cost],
        seeds=1,
        budget=60,
        levels=0.5,
        directory="sweep",
        jobs=0,
        progress=False,
    )
    with launched() as browser:
        page = opened(browser, comparison.report())
        assert page.troubles == []
        assert page.inner_text("h1") == f"Effective runtime of {HOSTILE}"
        assert page.inner_text(".lead") == comparison.recommendation
        assert page.locator(".js-plotly-plot").count() == 3
        assert page.locator(".heatmap-label").count() == 4
        assert f"{HOSTILE}(x)" in page.locator(".ytick").all_text_contents()
        assert page.locator(".js-plotly-plot").first.locator(".xtick").count() >= 3
        assert f"{len(list(Path('sweep/traces').glob('*.npz')))} runs on a" in page.inner_text(
            "body"
        )
        assert page.locator("img").count() == 0
