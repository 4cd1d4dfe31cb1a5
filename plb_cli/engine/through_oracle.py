"""One run of a method's Python function through the oracle."""

from contextlib import nullcontext

import numpy as np

from plb_cli.core import Evaluator, Oracle, Recorder, Run
from plb_cli.core.oracle import RANDOMISED
from plb_cli.errors import InputError, RunError, crash
from plb_cli.user import adapters, answers, code, global_state, loading


def through_oracle(run: Run, seed: int, recorder: Recorder, evaluator: Evaluator | None = None) -> None:
    """Run the method until the recorder ends the run. The method is told the run's budget, whatever the recorder's."""
    instance = recorder.instance
    if run.is_built_in:
        with np.errstate(all="ignore"):  # an overflow is reported as a status
            _call(run, seed, recorder, evaluator)
        return
    global_seed = int(instance.stream(seed, "global generators").integers(2**32))
    with code.around(instance.family.origin), global_state.seeded(global_seed, run.torch_type) as has_drawn:
        with nullcontext() if run.method.code else np.errstate(all="ignore"):  # a user's method keeps NumPy's warnings
            _call(run, seed, recorder, evaluator)
        if instance.covers == "deterministic methods" and has_drawn():
            recorder.withhold_bound(RANDOMISED)


def _call(run: Run, seed: int, recorder: Recorder, evaluator: Evaluator | None) -> None:
    instance = recorder.instance
    method = run.method
    try:
        with Oracle(instance, run.budget, seed, recorder=recorder, evaluator=evaluator) as oracle:
            answer = answers.finish(method.function(oracle, **run.arguments_with(oracle)), oracle)
            reason = getattr(answer, "message", None)
            if isinstance(reason, str):
                recorder.notes.append(f"{method.name} stopped by itself: {reason.rstrip('.')}.")
            if points := answers.points_in(answer, instance.dimension):
                oracle.submit(points[0])
            elif answer is not None and recorder.index < 0:
                raise InputError(f"{method.name} never queried the oracle; {loading.WHAT_A_METHOD_IS}")
            elif answer is not None and recorder.status is None:
                recorder.notes.append(answers.NOT_A_POINT)
    except (InputError, RunError):
        raise
    except (Exception, SystemExit) as error:
        target = f"eps = {instance.problem.eps:g}, " if instance.budget is None else ""
        failure = crash(f"method {method.name} ({target}seed {seed})", error)
        names_a_library = any(library in str(failure) for library in adapters.EXTRAS)
        if names_a_library and recorder.index < 0 and not method.library:
            raise RunError(f"{failure}\n{loading.FACTORY_HINT}") from error
        raise failure from error
