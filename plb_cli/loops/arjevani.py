"""SGD, PAGE and SPIDER on the chain of Arjevani et al., compiled.

Old coordinates keep drifting and the gradient norm depends on all of them, so there is no window: a step costs
O(prog_0), and a run O(T²).
"""

from typing import NamedTuple

import numpy as np

from plb_cli.core import Run, Steps, Vector
from plb_cli.families.arjevani import tables
from plb_cli.families.arjevani.kernel import ORACLES, split_answer
from plb_cli.families.jit import entry_point
from plb_cli.loops.sampled import WORK, Draws, SampledLoop


class RunState(NamedTuple):
    """The state of a run: y, the gradient estimate, and the split answers at y and at the point before it."""

    y: Vector
    estimate: Vector
    steady: Vector
    noisy: Vector
    old_steady: Vector
    old_noisy: Vector
    live: Vector
    """One number: how many coordinates an answer can touch."""
    oracle: int
    table: Vector


@entry_point
def _advance(state: RunState, step: float, draws: Draws, steps: Steps) -> int:
    y, estimate, steady, noisy, old_steady, old_noisy = state[:6]
    live = state.live[0]
    k = steps.start
    work = 0
    split_answer(y, live, state.oracle, state.table, steady, noisy)
    while k < steps.stop and work < WORK:
        weight = draws.weights[k]
        refresh = draws.refresh[k]
        for i in range(live):
            new = steady[i] + weight * noisy[i]
            old = old_steady[i] + weight * old_noisy[i]
            estimate[i] = new if refresh else estimate[i] + (new - old)
            y[i] -= step * estimate[i]
            old_steady[i], old_noisy[i] = steady[i], noisy[i]
        if live < len(y) and y[live - 1] != 0:
            live += 1
        error = steps.errors[k] = split_answer(y, live, state.oracle, state.table, steady, noisy)
        k = k + 1
        work = work + live
        if not steps.target < error < steps.diverged:
            break
    state.live[0] = live
    return k


class Recursive(SampledLoop):
    """y ← y − step·v, where v is refreshed on some steps. SGD refreshes on every step."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        chain = run.instance.objective
        self.y, estimate, steady, noisy, old_steady, old_noisy = np.zeros((6, chain.length))
        answers = steady, noisy, old_steady, old_noisy
        self.state = RunState(self.y, estimate, *answers, np.array([1]), ORACLES[type(chain)], tables.table())

    def advance(self, steps: Steps) -> int:
        return _advance(self.state, self.step, self.draws, steps)
