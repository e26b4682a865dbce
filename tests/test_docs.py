import inspect
import re
import shlex
from pathlib import Path

import pytest

import rcrank
import theory

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def text(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(text(p))], ids=lambda p: p.name
)
def test_the_examples_run(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for kind, code in EXAMPLE.findall(text(page)):
        if kind == "python":
            exec(compile(code, page.name, "exec"), names)
        for command in re.findall(r"^\$ rcrank (.*)", code, re.MULTILINE):
            result = cli(*shlex.split(command, comments=True))
            assert result.code == 0, result.err


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", text(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", text(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize("package", [rcrank, theory], ids=lambda package: package.__name__)
def test_public_signatures_can_be_inspected(package):
    """scikit-learn and notebooks read them, which evaluates their annotations."""
    public = [getattr(package, name) for name in package.__all__]
    public += [method for one in public if inspect.isclass(one) for method in vars(one).values()]
    assert [inspect.signature(one) for one in public if inspect.isfunction(one)]
