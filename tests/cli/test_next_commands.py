"""Every command that a user is offered works."""

from pathlib import Path

import pytest


@pytest.mark.parametrize(
    "line",
    [
        "run-sgd --alpha 1.5 --budget 1e5",
        "run-gd --alpha 1.5 --budget 300",
        "run-gd --alpha 1.5 --eps 1e-3,1e-4 --budget 10",
        "run --instance yfl --alpha 1.5 --budget 100 --method 'heavy-ball momentum=0.5' --method gd --param step=1/37",
        "run --instance arjevani-bv --budget 1e4 --method sgd",
        "run --instance example-B.1 --alpha 1.9 --eps 1e-3 --method gd",
    ],
)
def test_hints_can_be_followed_to_the_end(follow_hints, line):
    follow_hints(line)


def test_the_hint_for_a_budget_leads_to_the_rate(plb, rows):
    plb(plb("run-sgd --alpha 1.5 --budget 1e7").stdout.partition("Next: plb ")[2])
    (fit,) = rows(plb("fit-rate results/trace.csv --out -"))
    assert float(fit["slope"]) == pytest.approx(-0.6, abs=0.05)


@pytest.mark.slow
def test_the_obvious_next_commands_work(plb):
    assert "no results in results/" in plb("plot", 2).stderr
    assert "Next: plb run-gd --alpha 1.5 --sweep" in plb("run-gd --alpha 1.5 --eps 1e-3").stdout
    plb("run-gd --alpha 1.5 --sweep --trace results/trace.csv")
    plb("fit-rate --out results/fits.csv")
    assert "gd" in plb("fit-rate").stdout
    for _ in range(2):
        assert "Wrote results/gd.png" in plb("plot").stdout
    assert "Wrote results/gd-ratio.png" in plb("plot --ratio --size 3.25x2.5").stdout
    Path("results/gd.png").write_text("a picture of my own")
    assert "would be overwritten" in plb("plot", 2).stderr
    assert "not a width and a height" in plb("plot --size large", 2).stderr
    plb("figures blocks --format pdf")
    assert Path("figures/blocks.pdf").read_bytes().startswith(b"%PDF")
