"""The slope of a trace."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import plb_cli
from tests.helpers.figures import legend


def test_a_trace_is_fitted_over_its_later_half_or_from_a_count(plb, rows):
    Path("t.csv").write_text("calls,error\n" + "".join(f"{2**k},{max(4.0**-k, 2.0 ** (-k - 10))}\n" for k in range(21)))
    (late,), (whole,) = (rows(plb(f"fit-rate t.csv --out - {option}")) for option in ("", "--from 1"))
    assert (float(late["slope"]), float(whole["slope"])) == pytest.approx((-1, -1.5))
    assert late["slope_low"] == ""
    assert ("no power law" in late["settings"], "no power law" in whole["settings"]) == (False, True)
    assert any("no power law" in label for label in legend(plb_cli.plot(plb_cli.read("t.csv"), start=1)))


def noisy_traces(rng, seeds=5):
    """Their expected error is exactly 1.5/calls. It is the squared error of a running mean, which wanders slowly."""
    calls, frames = np.unique(np.geomspace(1, 3000, 80).astype(int)), []
    for seed in range(seeds):
        means = np.cumsum(rng.standard_normal((3000, 3)), axis=0)[calls - 1] / calls[:, None]
        errors = [9, *(means**2).sum(axis=1) / 2]
        frames.append(pd.DataFrame({"calls": [0, *calls], "error": errors, "seed": seed, "sigma2": 1}))
    return pd.concat(frames)


@pytest.mark.filterwarnings("ignore::plb_cli.DataWarning")
def test_noise_alone_is_not_called_a_bend():
    rng = np.random.default_rng(0)
    assert sum("no power law" in plb_cli.fit(noisy_traces(rng))["settings"].item() for _ in range(40)) <= 2


def test_a_slope_that_looks_better_than_the_bound_is_explained(plb):
    plb("run-gd --alpha 1.5 --eps 1e-1,1e-2,1e-3,1e-4")
    assert "ratio to the bound is still falling" in " ".join(plb("fit-rate").stderr.split())
    plb("run-gd --alpha 1.5 --sweep --out sweep.csv")
    assert "still falling" not in plb("fit-rate sweep.csv").stderr
