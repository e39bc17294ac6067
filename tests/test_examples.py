"""The examples and the code in the docs run as they are."""

import re
import runpy
from pathlib import Path

import pytest

import posterity as po

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")
    printed = capsys.readouterr().out
    assert printed
    assert not re.search(r"\bnan\b", printed)


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    exec(compile("\n".join(BLOCK.findall(text)), page.name, "exec"), {"__name__": "__main__"})
    for target in re.findall(r"\]\(([^):#]+)[)#]", BLOCK.sub("", text)):
        assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_the_reference_names_everything_public():
    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    modules = (po, po.plot, po.special, po.models, po.datasets)
    assert [
        name
        for module in modules
        for name in module.__all__
        if not re.search(rf"[`.]{name}\b", reference)
    ] == []
