"""SGD, PAGE and SPIDER on the gated chain, compiled.

SGD works on a moving window. It holds every coordinate that moved in the last step, its neighbours, and the one hidden
coordinate that the oracle can reveal. Outside the clipping ball every coordinate feels every other, and the window
opens to all of them.
"""

from typing import NamedTuple

import numpy as np

from plb_cli.core import Run, Steps, Vector
from plb_cli.families.clipping import Clipped
from plb_cli.families.gated import kernel
from plb_cli.families.gated.kernel import Shape
from plb_cli.families.jit import compiled, entry_point
from plb_cli.loops.sampled import WORK, Draws, SampledLoop

VALUE, SQUARES = range(2)


class Window(NamedTuple):
    """The state of SGD."""

    y: Vector
    gradient: Vector
    """∇F_N on the window, from index 0."""
    bounds: Vector
    """The window's first coordinate, and the one after its last."""
    behind: Vector
    """The VALUE of F_N's terms, and the SQUARES of the coordinates, to the left of the window."""


class Measured(NamedTuple):
    """What is known of the iterate once it has been measured."""

    error: float
    squared: float
    shrink: float
    radial: float
    noisy: int
    """The coordinate that a draw can change."""
    hidden: float
    """The share of it that is hidden."""


@compiled
def _evaluate(window: Window, low: int, high: int, shrink: float) -> float:
    """The terms of F_N(shrink·y) that belong to coordinates low to high − 1. Writes ∇F_N there."""
    y = window.y
    gradient = window.gradient
    opened, opening = kernel.gate(shrink * y[low - 1]) if low > 0 else (1.0, 0.0)
    total = 0.0
    for i in range(high - low):
        t = shrink * y[low + i]
        height = kernel.bell(t)
        if i > 0:
            gradient[i - 1] += opening * (1 - height)
        value, gradient[i] = kernel.term(opened, t, height)
        total += value
        opened, opening = kernel.gate(t)
    return total


@compiled
def _squares(y: Vector, low: int, high: int) -> float:
    total = 0.0
    for i in range(low, high):
        total += y[i] * y[i]
    return total


@compiled
def _slide(window: Window, new_low: int) -> None:
    """Move the window's left end, and keep `behind` true."""
    low = window.bounds[0]
    behind = window.behind
    if new_low == 0:
        behind[VALUE] = behind[SQUARES] = 0.0
    elif new_low != low:
        left, right, sign = (low, new_low, 1) if low < new_low else (new_low, low, -1)
        behind[VALUE] += sign * _evaluate(window, left, right, 1.0)
        behind[SQUARES] += sign * _squares(window.y, left, right)
    window.bounds[0] = new_low


@compiled
def _measure(window: Window, shape: Shape, new_low: int) -> Measured:
    """Measure y, and move the window's left end to `new_low`, or as much further left as the next step needs."""
    y = window.y
    high = window.bounds[1]
    squared = window.behind[SQUARES] + _squares(y, window.bounds[0], high)
    shrink, radial = kernel.clip(squared, shape.radius)
    noisy, hidden = kernel.noisy_coordinate(y, high, shrink, shape.smooth)
    _slide(window, 0 if squared > shape.radius * shape.radius else min(new_low, noisy))
    terms = window.behind[VALUE] + _evaluate(window, window.bounds[0], high, shrink)
    value = terms + 2 * (len(y) - high) + shape.eta / 2 * squared
    return Measured(
        error=value - shape.minimum, squared=squared, shrink=shrink, radial=radial, noisy=noisy, hidden=hidden
    )


@compiled
def _step(window: Window, point: Measured, eta: float, step: float, weight: float) -> int:
    """Take one step along equation (15). Returns the first coordinate that moved, or the window's end."""
    y = window.y
    gradient = window.gradient
    low = window.bounds[0]
    high = window.bounds[1]
    factor = (1 - point.hidden) + point.hidden * weight
    along = 0.0
    if point.radial != point.shrink:  # outside the ball, where the window starts at 0
        for i in range(high):
            along += y[i] * gradient[i] * (factor if i == point.noisy else 1.0)
        along *= (point.radial - point.shrink) / point.squared
    first = high
    for i in range(high - 1, low - 1, -1):
        sample = gradient[i - low] * factor if i == point.noisy else gradient[i - low]
        moved = y[i] - step * (point.shrink * sample + along * y[i] + eta * y[i])
        if moved != y[i]:
            y[i] = moved
            first = i
    return first


@entry_point
def _advance_sgd(window: Window, shape: Shape, step: float, weights: Vector, steps: Steps) -> int:
    bounds = window.bounds
    point = _measure(window, shape, bounds[0])
    k = steps.start
    work = 0
    while k < steps.stop and work < WORK:
        first = _step(window, point, shape.eta, step, weights[k])
        if first < bounds[1]:  # while it waits for a reveal, SGD often moves nothing
            was_outside = point.squared > shape.radius * shape.radius
            if bounds[1] < len(window.y) and window.y[bounds[1] - 1] != 0:
                bounds[1] += 1
            point = _measure(window, shape, 0 if was_outside else max(0, min(first - 1, point.noisy)))
        steps.errors[k] = point.error
        k = k + 1
        work = work + bounds[1] - bounds[0]
        if not steps.target < point.error < steps.diverged:
            break
    return k


class SGD(SampledLoop):
    """y ← y − step·ĝ(y), with ĝ the mean of a minibatch of equation (15)."""

    def __init__(self, run: Run, chain: Clipped) -> None:
        super().__init__(run)
        self.y = np.zeros(chain.length)
        self.shape = kernel.shape_of(chain)
        self.window = Window(y=self.y, gradient=np.empty(chain.length), bounds=np.array([0, 1]), behind=np.zeros(2))

    def advance(self, steps: Steps) -> int:
        return _advance_sgd(self.window, self.shape, self.step, self.draws.weights, steps)


class RecursiveState(NamedTuple):
    """The state of PAGE and SPIDER."""

    y: Vector
    previous: Vector
    estimate: Vector
    new: Vector
    """Room for the answer at y."""
    old: Vector
    """Room for the answer at the previous point."""
    work: Vector
    old_work: Vector
    live: Vector
    """One number: how many coordinates an answer can touch."""


@entry_point
def _advance_recursive(state: RecursiveState, shape: Shape, step: float, draws: Draws, steps: Steps) -> int:
    y = state.y
    previous = state.previous
    estimate = state.estimate
    new = state.new
    old = state.old
    live = state.live[0]
    k = steps.start
    work = 0
    kernel.answer_at(y, live, draws.weights[k], shape, state.work, new)
    while k < steps.stop and work < WORK:
        if not draws.refresh[k]:
            kernel.answer_at(previous, live, draws.weights[k], shape, state.old_work, old)
        for i in range(live):
            estimate[i] = new[i] if draws.refresh[k] else estimate[i] + (new[i] - old[i])
            previous[i] = y[i]
            y[i] -= step * estimate[i]
        if live < len(y) and y[live - 1] != 0:
            live += 1
        next_weight = draws.weights[min(k + 1, len(draws.weights) - 1)]
        error = steps.errors[k] = kernel.answer_at(y, live, next_weight, shape, state.work, new)
        k = k + 1
        work = work + live
        if not steps.target < error < steps.diverged:
            break
    state.live[0] = live
    return k


class Recursive(SampledLoop):
    """y ← y − step·v, where v is refreshed on some steps and updated by a difference on the others."""

    def __init__(self, run: Run, chain: Clipped) -> None:
        super().__init__(run)
        y, previous, estimate, new, old = np.zeros((5, chain.length))
        work = kernel.new_work(chain.length)
        old_work = kernel.new_work(chain.length)
        self.state = RecursiveState(
            y=y,
            previous=previous,
            estimate=estimate,
            new=new,
            old=old,
            work=work,
            old_work=old_work,
            live=np.array([1]),
        )
        self.y = y
        self.shape = kernel.shape_of(chain)

    def advance(self, steps: Steps) -> int:
        return _advance_recursive(self.state, self.shape, self.step, self.draws, steps)
