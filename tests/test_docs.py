import re
import sys
import types
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
CODE = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [p for p in PAGES if CODE.search(p.read_text())], ids=name)
def test_the_code_on_a_page_runs(page, embedded_ray, monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", script := types.ModuleType("__main__"))
    for block in CODE.findall(page.read_text()):
        exec(compile(block, name(page), "exec"), vars(script))


def test_every_link_leads_somewhere_and_every_page_is_linked():
    linked = {
        (page.parent / target).resolve()
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:)([^)#\s]+)", page.read_text())
    }
    assert [path for path in linked if not path.exists()] == []
    assert set(PAGES[1:]) - linked == set()
