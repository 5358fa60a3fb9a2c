"""The manual's examples run, its links lead somewhere, and its table of ops is up to date."""

import re
import runpy

import pytest

from manual import ROOT, Reader, blocks_of

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def name_of(page):
    return str(page.relative_to(ROOT))


# tests/python/cuda has the other.
@pytest.mark.parametrize(
    "page",
    [x for x in PAGES if blocks_of(x.read_text()) and x.name != "cuda.md"],
    ids=name_of,
)
def test_examples_run(page, folder):
    Reader(root=ROOT).follow(page.read_text())


@pytest.mark.parametrize(
    "text",
    [
        "```python\nassert False\n```",
        "```sh\nhlite run missing.hlo\n```",
        "```sh\nscripts/missing\n```",
        "```sh\nfalse\n```",
        "```console\n$ hlite info\nISA: none\n```",
    ],
)
def test_a_wrong_example_fails(text, folder):
    with pytest.raises(AssertionError):
        Reader(root=ROOT).follow(text)


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("examples/*/*.md"))], ids=name_of
)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_the_table_of_ops_is_current():
    page = runpy.run_path(str(ROOT / "scripts" / "ops_table.py"))["page"]()
    assert (ROOT / "docs" / "ops.md").read_text() == page + "\n", "run scripts/ops_table.py"
