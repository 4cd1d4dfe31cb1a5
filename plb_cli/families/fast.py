"""The fast oracle: each query of a method written in Python is one compiled call.

A kernel is `kernel(x, weight, answer, front, work, constants)`. It writes the answer at x for a draw's weight, moves
`front[0]` past the coordinates that this reveals, and returns the error. What is out of the ordinary, such as a wrong
length or a coordinate that was not revealed, makes it return NaN, and the NumPy definition then decides. A kernel keeps
no running sum, so its result depends on x alone and not on the queries before it.

The *front* is the number of coordinates that answers have revealed. The *live* coordinates are those in which the
answer at x can be non-zero: up to the last non-zero one of x, and one more.
"""

from typing import Any

import numpy as np
from numba.core.errors import NumbaError
from numpy.typing import ArrayLike

from plb_cli.core import Evaluator, Instance, Vector, sampling
from plb_cli.core.recorder import DIVERGED_ABOVE
from plb_cli.families.jit import compiled

SIGNATURE = "float64(float64[::1], float64, float64[::1], int64[::1], float64[:, ::1], float64[::1])"
WRONG_TYPE = (TypeError, NumbaError)


@compiled
def support(x: Vector) -> int:
    """prog_0(x): the length of x without its trailing zeros."""
    count = len(x)
    while count >= 64:  # a block is tested in vector instructions, which is far quicker over a long tail
        block = x[count - 64 : count]
        moved = 0
        for i in range(len(block)):
            moved += block[i] != 0
        if moved:
            break
        count -= 64
    while count > 0 and x[count - 1] == 0:
        count -= 1
    return count


@compiled
def enter(x: Vector, front: Vector, radius: float, y: Vector) -> int:
    """Write y = x/r as far as an answer can be non-zero, and return that length. 0 means that x is not ordinary."""
    used = support(x)
    if used > front[0]:
        return 0
    live = min(used + 1, len(x))
    for i in range(live):
        y[i] = x[i] / radius
    return live


@compiled
def leave(answer: Vector, live: int, unit: float, front: Vector) -> None:
    """Note what an answer in chain units reveals, and turn it into the user's units."""
    front[0] = max(front[0], support(answer[:live]))
    for i in range(live):
        answer[i] *= unit
    rest = answer[live:]
    for i in range(len(rest)):
        rest[i] = 0.0


@compiled
def total(terms: Vector, squared: bool) -> float:
    """The sum of the terms or of their squares. It is kept in four parts, so that no addition waits for the last."""
    first = second = third = fourth = 0.0
    whole = len(terms) // 4
    for block in range(whole):
        a = terms[4 * block]
        b = terms[4 * block + 1]
        c = terms[4 * block + 2]
        d = terms[4 * block + 3]
        if squared:
            a = a * a
            b = b * b
            c = c * c
            d = d * d
        first = first + a
        second = second + b
        third = third + c
        fourth = fourth + d
    for term in terms[4 * whole :]:
        first += term * term if squared else term
    return (first + second) + (third + fourth)


def fix_signature(kernel: Any, signature: str) -> None:
    """Compile a kernel for these types alone. A point of any other type then raises one of `WRONG_TYPE`."""
    if not kernel.signatures:
        kernel.compile(signature)
        kernel.disable_compile()


class FastEvaluator(Evaluator):
    """Answers through a kernel. Its `constants` start with r and the gradient unit S/r."""

    def __init__(self, instance: Instance, seed: int, kernel: Any, work: Vector, constants: ArrayLike = ()) -> None:
        super().__init__(instance, seed)
        fix_signature(kernel, SIGNATURE)
        self.kernel = kernel
        self.work = work
        self.length = instance.dimension
        self.constants = np.concatenate([[instance.radius, instance.gradient_unit], constants])
        self.draw = sampling.Weights(instance.stream(seed, "oracle"), instance.q or 1).next

    def query(self, x: ArrayLike, draw: Any) -> tuple[float, Vector]:
        answer = np.empty(self.length)
        if type(x) is not np.ndarray:
            x = self.instance.point(x)
        try:
            error = self.kernel(x, draw, answer, self.fronts, self.work, self.constants)
        except WRONG_TYPE:
            x = self.instance.point(x)
            if np.ndim(draw):  # a sample picked by index
                return super().query(x, draw)
            error = self.kernel(x, draw, answer, self.fronts, self.work, self.constants)
        return (error, answer) if error < DIVERGED_ABOVE else super().query(x, draw)

    def error(self, x: ArrayLike) -> float:
        x = self.instance.point(x)
        unseen = np.empty(self.length)
        error = self.kernel(x, 1.0, unseen, self.fronts.copy(), self.work, self.constants)
        return error if error < DIVERGED_ABOVE else super().error(x)
