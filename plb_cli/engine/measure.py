"""One run, from its plan to its outcome."""

import math
import sys
import warnings

from plb_cli import loops
from plb_cli.core import Outcome, Progress, Run
from plb_cli.core.loop import drive
from plb_cli.core.recorder import recorder_for
from plb_cli.engine.mean import mean_outcome
from plb_cli.engine.through_oracle import through_oracle
from plb_cli.errors import Failure, Rejected
from plb_cli.user import code, global_state


def measure(run: Run, progress: Progress | None = None, cutoff: int | None = None, is_trial: bool = False) -> Outcome:
    """Run the method, on a compiled loop where there is one and through the oracle otherwise.

    A search gives a `cutoff`, after which the run is of no use to it. The method does not learn of that. Of a trial
    only the final error is read, so it may have no trace.
    """
    had_torch = "torch" in sys.modules
    outcome = _measure(run, progress, cutoff, is_trial)
    if not had_torch and "torch" in sys.modules:  # the method imported it, too late for its generator to be seeded
        return _measure(run, progress, cutoff, is_trial)
    return outcome


def measure_leniently(
    run: Run, progress: Progress | None = None, cutoff: int | None = None, is_trial: bool = False
) -> Outcome:
    """The same for a setting that a tuner has chosen, and that may be absurd. A failure counts as diverged."""
    try:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            return measure(run, progress, cutoff, is_trial)
    except (Failure, Rejected) as failure:
        return Outcome(
            status="diverged",
            oracle_calls=0,
            final_error=math.nan,
            lower_bound=None,
            error_at_bound=None,
            left_sublevel=None,
            trace=[(0, math.nan)],
            failure=getattr(failure, "brief", "") or str(failure),
        )


def measure_trial(run: Run, progress: Progress | None = None, cutoff: int | None = None) -> Outcome:
    """The same for a run of which only the end is read."""
    return measure_leniently(run, progress, cutoff, is_trial=True)


def _measure(run: Run, progress: Progress | None, cutoff: int | None, is_trial: bool) -> Outcome:
    instance = run.instance
    seed = run.seed or 0
    limit = run.budget if cutoff is None else min(cutoff, run.budget)
    with global_state.one_torch_thread():
        if count := instance.mean_over():
            # A mean must go on past ε until it is clearly below.
            return mean_outcome(run, count, min(4 * limit, run.budget), progress)
        with code.around(instance.family.origin):
            recorder = recorder_for(instance.for_seed(seed), limit, progress, is_trial)
        if loop := loops.loop_for(run):
            drive(loop, recorder)
        else:
            through_oracle(run, seed, recorder)
    return recorder.outcome()
