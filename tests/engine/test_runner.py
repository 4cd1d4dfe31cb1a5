"""What a run stores, and when it is skipped."""

from pathlib import Path

import plb_cli
from tests.helpers.files import RUN


def test_a_trace_is_thinned_and_keeps_its_ends(plb, rows):
    (row,) = rows(plb("run-gd --alpha 1 --eps 3e-5 --trace trace.csv --out -"))
    trace = rows("trace.csv")
    assert len(trace) < 600 < 300_000 < int(row["oracle_calls"])
    assert (trace[0]["calls"], trace[-1]["calls"], trace[-1]["error"]) == ("0", row["oracle_calls"], row["final_error"])


def test_a_row_depends_on_its_own_parameters_and_seed_alone(plb, rows):
    plb("run-sgd --alpha 1.5 --alpha 1.75 --eps 1e-3 --eps 2e-3 --seeds 3 --jobs 2")
    (alone,) = rows(plb("run-sgd --alpha 1.75 --eps 2e-3 --seed 2 --seeds 1 --out -"))
    assert alone in rows("results/sgd.csv")
    assert len({row["oracle_calls"] for row in rows("results/sgd.csv")}) == 12


def test_stored_runs_are_skipped_and_those_of_another_release_are_not(plb, rows):
    plb(RUN)
    assert "1 row(s) added to results/gd.csv; 3 already there" in plb(f"{RUN} --eps 1e-6").stdout
    Path("results/gd.csv").write_text(Path("results/gd.csv").read_text().replace(plb_cli.__version__, "0.0.9"))
    plb(RUN)
    assert len(rows("results/gd.csv")) == 7
