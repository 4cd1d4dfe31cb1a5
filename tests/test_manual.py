"""The manual's commands run, and its links lead somewhere."""

import re
import runpy
from pathlib import Path

import pytest

from tests.paths import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


followed = runpy.run_path(str(ROOT / "docs/redraw.py"))["followed"]


def follow(page, run):
    """Run a page's commands, and check the output that it shows. Returns what each has printed."""
    printed = []

    def noting(line):
        printed.append(run(line))
        return printed[-1]

    text = (ROOT / page).read_text(encoding="utf-8")
    assert followed(text, Path(), noting) == text
    return printed


@pytest.mark.slow
def test_the_page_on_refute(plb):
    printed = follow("docs/refute.md", lambda line: plb(line, int("--out" in line)).stdout)
    assert [each.partition("\n")[0] for each in printed] == ["not refuted", "refuted", "impossible"]


@pytest.mark.slow
def test_the_readme_with_every_hint_that_it_leads_to(follow_hints):
    printed = follow("README.md", follow_hints)
    assert ["Next: " in each for each in printed] == [True, True] + [False] * 6
    assert printed[-2].startswith("not refuted")
    assert " slower\n" in printed[-1]
    assert Path("results/compare/table.tex").exists()


@pytest.mark.slow
def test_the_page_on_rates(follow_hints, rows):
    follow("docs/rates.md", follow_hints)
    verdicts = [row["verdict"] for row in rows("results/rates/rates.csv")]
    assert verdicts == ["not refuted", "not refuted", "slower", "not refuted"]


@pytest.mark.libraries
@pytest.mark.slow
def test_the_tutorial_and_every_hint_that_it_leads_to(follow_hints, rows):
    pytest.importorskip("torch")
    assert "L = 1829, tau = 12000" in follow("docs/tutorial.md", follow_hints)[1]
    assert all(Path(name).stat().st_size for name in ("sweep.png", "ratio.pdf", "slopes.tex"))
    lion, adam, sgd = (row["verdict"] for row in rows("results/model/table.csv"))
    assert ({lion, adam}, sgd) == ({"best", "tie"}, "worse")


@pytest.mark.libraries
@pytest.mark.slow
def test_the_page_on_functions(plb, rows):
    pytest.importorskip("torch", minversion="2.9")
    follow("docs/functions.md", plb)
    table = rows("results/compare/table.csv")
    assert [row["method"] for row in table] == ["muon.py:muon", "torch.optim:AdamW", "torch.optim:SGD"]
    assert all(float(row["error"]) < 0.5 for row in table)  # a guess has log(2) = 0.69
    assert all(
        {"mode=training", "start=drawn"} < set(row["params"].split()) for row in rows("results/compare/runs.csv")
    )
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
