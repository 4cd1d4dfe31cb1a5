"""Tables that go into a paper."""

from pathlib import Path

import pytest

import plb_cli
from plb_cli.analysis import tables
from tests.helpers.figures import YFL


@pytest.mark.parametrize(("half", "digits"), [(0.32, 2), (0.0015, 4), (0.00049, 5), (12, 1), (float("nan"), 3)])
def test_digits_match_the_interval(half, digits):
    assert tables.decimals(half) == digits


def test_tables_for_latex_and_markdown_keep_names_as_text(plb):
    def descend(oracle):
        plb_cli.METHODS["gd"].function(oracle, 1 / 37)

    plb_cli.run(YFL, descend, name=r"[a_b] 5% & \x|*", out="results/a.csv")
    for _ in range(2):  # a report replaces an earlier one
        plb("fit-rate --out t.tex")
        plb("fit-rate --out t.md")
    latex, markdown = (Path(name).read_text(encoding="utf-8") for name in ("t.tex", "t.md"))
    assert r"deterministic chain & {[}a\_b{]} 5\% \& \textbackslash{}x\textbar{}{*} & $1.5$ &" in latex
    assert r"& $-0.30 \pm 0.11$ & $-0.33$ & $3$ & $4.11$ \\" in latex
    assert r"\[a\_b\] 5% \& \\x\|\*" in markdown
    assert "−0.30 ± 0.11" in markdown
    Path("paper.tex").write_text("my paper")
    assert "would be overwritten" in plb("fit-rate --out paper.tex", 2).stderr


def test_a_table_marks_a_method_without_a_bound_and_takes_labels(plb, rows):
    def straying(oracle):
        x = oracle.x0 + 1e-12
        while True:
            x = x - oracle.gradient(x) / 37

    with pytest.warns(plb_cli.DataWarning, match="not zero-respecting"):
        runs = plb_cli.run(YFL, ["gd", straying], out="a.csv")
    ratios = (runs["oracle_calls"] / runs["lower_bound"]).dropna()
    assert [fit["ratio"] and float(fit["ratio"]) for fit in rows(plb("fit-rate a.csv --out -"))] == [
        pytest.approx(ratios.prod() ** (1 / 3)),
        "",
    ]
    plb("fit-rate a.csv --label GD --label β-GD --out t.tex")
    covered, uncovered = Path("t.tex").read_text(encoding="ascii").splitlines()[5:7]
    assert ("no bound applies" in covered, "no bound applies" in uncovered) == (False, True)
    assert r"\beta" in uncovered
