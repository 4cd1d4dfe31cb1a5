"""The manual's commands run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def follow(page, plb):
    """Save each Python block under the name in its first line, and run each command. Returns what they printed."""
    printed = []
    for language, block in re.findall(
        r"```(\w+)\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL
    ):
        if language == "python":
            Path(block.split()[1]).write_text(block, encoding="utf-8")
        else:
            printed += [plb(line.removeprefix("plb ")).stdout for line in block.splitlines()]
    return printed


@pytest.mark.slow
def test_the_tutorial(plb, rows):
    pytest.importorskip("torch")
    assert "135,013" in follow("tutorial.md", plb)[1]
    assert all(
        Path(name).stat().st_size for name in ("results/sgd.png", "ratio.pdf", "slopes.tex", "trace.png", "model.png")
    )
    for fit in rows(plb("fit-rate trace.csv --out -")):
        assert (float(fit["slope"]), float(fit["ratio"])) == pytest.approx((-1 / 3, 1), rel=0.05)
    slopes = [float(fit["slope"]) for fit in rows(plb("fit-rate model.csv --from 1000 --out -"))]
    assert slopes == pytest.approx([0, -1], abs=0.15)


@pytest.mark.slow
def test_the_page_on_functions(plb, rows):
    follow("functions.md", plb)
    slow, best, *_, noisy = (float(row["final_error"]) for row in rows("results/run.csv"))
    assert min(slow, noisy) > 10 * best
    assert [round(float(rows(name)[1]["found"]), 2) for name in ("one.csv", "zero.csv")] == [2, 1.2]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists()
        assert not anchor or anchor in anchors(linked)
