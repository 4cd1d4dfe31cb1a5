"""The proved schedule, and restarted PAGE."""

import math

import numpy as np
import pytest

import plb_cli
from plb_cli import InputError, Problem, build
from plb_cli.methods import proved

pytestmark = pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning")


def test_the_schedules_reference_values():
    schedule = proved.Batches.of(Problem(1.5, 1e-3, 1, 1, 1, 1))
    batches = schedule(np.arange(1, schedule.steps + 1))
    assert (schedule.kappa, schedule.calls) == pytest.approx((25.198421, 38026435.04), rel=1e-8)
    assert (schedule.steps, batches[0], batches[-1], batches.sum()) == (76, 1016985, 297760, 27007298)
    assert proved.Batches.of(Problem(1, 1e-3, 1, 1, 1, 1)).steps == 4000


def test_proved_rows_carry_the_theorems_bound_and_others_do_not(plb, rows):
    line = "run-sgd --alpha 1.5 --eps 1e-3 --seeds 1 --tuning proved --out -"
    (row,) = rows(plb(line))
    assert (row["tuning"], row["status"], row["left_sublevel"], float(row["step"])) == (
        "proved",
        "reached",
        "false",
        1 / 1829,
    )
    assert float(row["lower_bound"]) < float(row["oracle_calls"]) < float(row["upper_bound"])
    assert float(row["upper_bound"]) == proved.Batches.of(build("gated", alpha=1.5, eps=1e-3).problem).calls
    for option in ("--step 1e-3", "--batch 1e6"):
        (other,) = rows(plb(f"{line} {option}"))
        assert (other["upper_bound"], other["params"].split()[-1]) == ("", "tuning=proved")
    with pytest.raises(InputError, match="no tuning 'proved'"):
        plb_cli.run(build("arjevani-bv", eps=2e-3), "sgd", tuning="proved")


def test_the_stages_of_restarted_page_and_their_cost():
    problem = Problem(1.5, 0.1, 1, 1, 0.5, 0.25)
    levels = proved.stages(problem)
    assert [stage.small_batch for stage in levels] == [math.ceil(4.5 / level ** (2 / 3)) for level in (0.8, 0.4, 0.2)]
    assert all(stage.step * problem.L <= 1 / 3 for stage in levels)
    expected_calls = sum(n * n + (steps - 1) * (n + 2 * (n - 1)) for n, steps, _ in levels)
    assert expected_calls < proved.restarted_calls(problem)
    with pytest.raises(InputError, match="mean-squared-smooth"):
        plb_cli.run(build("gated", alpha=1.5, eps=1e-3), "page-restarted")
