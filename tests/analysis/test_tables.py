"""Tables that go into a paper."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

import plb_cli
from plb_cli.analysis import latex, tables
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
    tex, markdown = (Path(name).read_text(encoding="utf-8") for name in ("t.tex", "t.md"))
    assert r"deterministic chain & {[}a\_b{]} 5\% \& \textbackslash{}x\textbar{}{*} & $1.5$ &" in tex
    assert r"& $-0.30 \pm 0.11$ & $-0.33$ & $3$ & $4.11$ \\" in tex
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
    covered, uncovered = Path("t.tex").read_text(encoding="ascii").partition("\\midrule\n")[2].splitlines()[:2]
    assert ("no bound applies" in covered, "no bound applies" in uncovered) == (False, True)
    assert r"\beta" in uncovered


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning")
def test_each_kind_of_table_fits_a_page(plb, my_methods, draft_figures):
    methods = "--seeds 3 --method m.py:normalised --method 'sgd batch=4' --method 'sgd-momentum momentum=0.5,0.9'"
    plb(f"compare --alpha 1.5 --budget 300 {methods} --out one")
    methods += f" --label m.py:normalised={'long' * 20}"
    plb(f"compare --alpha 1.25,1.5 --L 1,2 --budget 10,30,100 {methods} --out many")
    plb("fit-rate many --out fits.tex")
    plb("fit-rate many/trace.csv --out traces.tex")
    plb("verify --quick --claim 2 --claim D.1 --claim ours:refute --out verify.tex")
    names = ("one/table", "many/table", "many/rates", "fits", "traces", "verify")
    page = r"\documentclass{article}\usepackage{booktabs}\textwidth=5.5in\parindent=0pt\begin{document}"
    Path("p.tex").write_text(page + "".join(rf"\input{{{name}}}\par" for name in names) + r"\end{document}")
    log = subprocess.run(["pdflatex", "-halt-on-error", "p.tex"], check=True, capture_output=True).stdout
    assert b"Overfull" not in log


def test_a_wide_table_gives_its_details_a_table_of_their_own():
    columns = {"Method": ["m"], "Error": [tables.Math("1.0")], "Step": ["wide " * 30]}
    text = latex.table(tables.Report([], columns, details=["Step"], naming=["Method"]))
    assert re.findall(r"\\toprule\n(.*) \\\\", text) == ["Method & Error", "Method & Step"]


def test_the_first_fit_says_why_its_interval_misses_the_prediction(plb):
    plb("run-gd --alpha 1.5 --sweep")
    assert "interval misses the prediction, though the slope is within 0.29%" in " ".join(
        plb("fit-rate").stderr.split()
    )
