"""A model with its loss and data, as a value, a gradient and a sample. It is checked before any run."""

import copy
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from plb_cli.core import Layout, Vector
from plb_cli.core.objective import as_array
from plb_cli.errors import InputError
from plb_cli.user import global_state
from plb_cli.user.functions.starts import Maker
from plb_cli.user.ownership import is_users_path

MAX_BATCH = 10**7

CHECKED_ROWS = 12
TOLERANCE = 1e-5
"""The relative difference between two gradients that rounding can explain, even in single precision."""

NO_MEAN = (
    "the loss must be a mean over the rows, so that its gradient on some rows is the mean of their own. On {rows} rows "
    "the two differ by {share:.2%}, so a minibatch would be biased. The usual causes are a sum; class weights or "
    "ignored labels, by whose total torch divides (use reduction='none', and then .mean()); shapes (n, 1) and (n,) "
    "that broadcast; and statistics of the batch. For full gradients only, leave out data."
)
OTHER_FUNCTION = (
    "at the start the loss is {ours:.4g} in double precision, in which plb works, but {theirs:.4g} in your own. The "
    "usual cause is a matrix that the loss draws from a fixed key or generator, as doubles give other draws. Draw it "
    "once, outside the loss."
)


class Model(ABC):
    """A loss that is a mean over the rows of some arrays. Without arrays, it is exact."""

    library: str
    x0: Vector
    layout: Layout
    name: str
    """What the function is called by default."""
    advice: str
    """What to tell a user whose loss fails at the start."""
    make: Callable[..., Any] | None = None
    """The user's function that makes a model for each seed, if they gave one."""
    maker: Maker | None = None
    """The same, as a function of a NumPy generator."""

    why_biased = ""
    """Why a sample is no unbiased gradient of the measured loss, if it is not."""
    is_plain = True
    """Whether it has no modes that matter, and a forward pass changes nothing in it."""
    edits_weights = False
    """Whether a forward pass changes its trained weights."""
    differs_between_seeds = False
    """Whether `make` draws something that is not trained, so that each seed has a function of its own."""
    least_batch = 1
    pinned: Vector | None = None
    """Marks the weights that the loss depends on but that get no gradient, if there are any."""

    def __init__(self, loss: Callable[..., Any], data: Any) -> None:
        if not callable(loss):
            raise InputError("a model's loss must be a function")
        data = getattr(data, "tensors", data)  # those of a TensorDataset
        if not isinstance(data, tuple | list):
            data = () if data is None else (data,)
        self.loss = loss
        self.data = list(map(_own_copy, data))
        lengths = [len(array) for array in self.data]
        if len(set(lengths)) > 1 or 0 in lengths:
            raise InputError(f"the arrays of data must have equal lengths above 0, but theirs are {lengths}")

    @property
    def row_count(self) -> int:
        """How many rows the data has; 0 without data."""
        return len(self.data[0]) if self.data else 0

    @abstractmethod
    def for_run(self, rng: np.random.Generator) -> Self:
        """The model as the run of one seed meets it. With `make`, that is a model of its own."""

    @abstractmethod
    def value(self, x: Vector) -> float:
        """The measured loss, on all rows."""

    @abstractmethod
    def value_and_gradient_on(self, x: Vector, rows: list[Vector] | None) -> tuple[Any, Vector]:
        """What a training step gets on some rows of the data, or on all: the library's scalar, and a new array."""

    def measured_gradient_on(self, x: Vector, rows: list[Vector] | None) -> Vector:
        """The gradient of the measured loss."""
        return self.value_and_gradient_on(x, rows)[1]

    def untrained_state(self) -> Vector:
        """The numbers in it that are no trained weights, and that a run could change."""
        return np.zeros(0)

    def require_layout(self, layout: Layout) -> None:
        """Refuse a seed's model whose trained weights have other shapes than the first model's."""
        if layout.shapes != self.layout.shapes:
            raise InputError(
                f"the models of all seeds must have one shape, not {self.layout.shapes} and {layout.shapes}"
            )

    def gradient(self, x: Vector) -> Vector:
        """The gradient on all rows."""
        return self.measured_gradient_on(x, None)

    def draw(self, rng: np.random.Generator, batch: int) -> Any:
        """The numbers of a minibatch's rows, drawn with replacement."""
        if batch > MAX_BATCH:
            raise InputError(f"a batch of {batch:.3g} rows is past the limit of {MAX_BATCH:.0e}; set a smaller batch")
        if batch < self.least_batch:
            raise InputError(
                "in training mode this model fails on a single row, as batch normalisation does; give --batch 2 or more"
            )
        return rng.integers(self.row_count, size=batch)

    def value_and_gradient_for(self, x: Vector, draw: Any) -> tuple[Any, Vector]:
        """The loss and the gradient on a minibatch."""
        return self.value_and_gradient_on(x, self.rows(draw, may_repeat=not self.why_biased))

    def sample(self, x: Vector, rng: np.random.Generator, batch: int) -> Vector:
        """The gradient on a new minibatch."""
        return self.value_and_gradient_for(x, self.draw(rng, batch))[1]

    def rows(self, numbers: Vector, may_repeat: bool = True) -> list[Vector]:
        """One row alone is given twice. A mean stays as it is, and `squeeze()` cannot drop the rows' axis."""
        if len(numbers) == 1 and may_repeat:
            numbers = numbers.repeat(2)
        return [array.take(numbers, axis=0) for array in self.data]

    @contextmanager
    def examining(self) -> Iterator[None]:
        """The block in which the user's loss is first called. An error there becomes a refusal with advice."""
        try:
            with global_state.generators_kept(), np.errstate(all="ignore"):
                yield
        except InputError:
            raise
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f" in `{frame.line}`" for frame in frames if frame.line and is_users_path(frame.filename)]
            cause = str(error).strip().split("\n")[0].rstrip(".")
            raise InputError(
                f"the loss fails{''.join(lines[-1:])}: {type(error).__name__}: {cause}. {self.advice}"
            ) from None

    def check(self, in_users_precision: Callable[[], float], resolution: float) -> None:
        """Refuse a loss that is random, that is another function in doubles, or whose samples would be biased.

        `resolution` is the spacing of the user's own floats near 1.
        """
        value = self._require_own_function()
        try:
            theirs = in_users_precision()
        except Exception:  # the loss has been written for doubles alone, so there is no other function
            theirs = value
        if abs(theirs - value) > 3 * np.sqrt(resolution) * (abs(value) + np.sqrt(resolution)):
            raise InputError(OTHER_FUNCTION.format(ours=value, theirs=theirs))
        if self.data:
            self._require_mean()
        if self.maker:
            self.differs_between_seeds = not self._is_the_function_of(self.for_run(np.random.default_rng(1)))

    def _is_the_function_of(self, other: Self) -> bool:
        x = self.nearby(np.random.default_rng(0), 0.3)
        has_the_same_loss = np.isclose(other.value(x), self.value(x), rtol=1e-12, atol=0, equal_nan=True)
        return bool(has_the_same_loss) and np.array_equal(other.untrained_state(), self.untrained_state())

    def _require_own_function(self) -> float:
        """A copy starts afresh, so it also shows random numbers that compiling would freeze."""
        values = [self.value(self.x0), self.value(self.x0), copy.copy(self).value(self.x0)]
        if not np.isfinite(values[0]):
            raise InputError(f"the loss is {values[0]} at the starting point; look for NaN in the data")
        if np.ptp(values) > TOLERANCE / 10 * abs(values[0]):
            raise InputError(
                "the loss gives different values at one point, so the model or the loss draws random numbers or keeps "
                "a count. Make it a fixed function: for dropout, use a module or pass training=self.training"
            )
        return values[0]

    def nearby(self, rng: np.random.Generator, share: float) -> Vector:
        """A random point whose distance from the start is this share of the start's size."""
        size = float(np.sqrt(np.mean(self.x0**2))) or 1.0
        return self.x0 + share * size * rng.standard_normal(len(self.x0))

    def _require_mean(self) -> None:
        """At the start and at a point nearby: some rows against each alone, and all rows against two parts of them."""
        rng = np.random.default_rng(0)
        count = self.row_count
        for x in (self.x0, self.nearby(rng, 0.3)):
            few = rng.integers(count, size=CHECKED_ROWS)
            singles = self._weighted_gradients(x, np.split(few, len(few)))
            scale = sum(map(np.linalg.norm, singles))  # gradients of single rows cannot cancel, as those of many do
            _require_equal(self.measured_gradient_on(x, self.rows(few)), sum(singles), scale, len(few))
            parts = self._weighted_gradients(x, np.split(rng.permutation(count), [count // 3]))
            _require_equal(self.gradient(x), sum(parts), scale, count)

    def _weighted_gradients(self, x: Vector, parts: list[Vector]) -> list[Vector]:
        """The gradient on each part of some rows, times its share of them."""
        total = sum(map(len, parts))
        return [len(part) / total * self.measured_gradient_on(x, self.rows(part)) for part in parts if len(part)]

    def __getstate__(self) -> dict[str, Any]:
        """What is made for speed has a name that starts with an underscore, and is made again after a copy."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}


def _require_equal(whole: Vector, of_parts: Any, scale: Any, rows: int) -> None:
    difference = np.linalg.norm(whole - of_parts)
    if difference > TOLERANCE * max(scale, np.linalg.norm(whole)):
        raise InputError(NO_MEAN.format(rows=rows, share=difference / np.linalg.norm(of_parts)))


def require_scalar(loss: Any) -> None:
    """Refuse what a loss has returned, unless it is one real number of its library."""
    if not hasattr(loss, "shape"):
        raise InputError(
            f"the loss must be a scalar tensor that can be differentiated, but it is a {type(loss).__name__}"
        )
    if any(length != 1 for length in loss.shape):
        raise InputError(f"the loss must be a scalar, the mean over the rows, but it has the shape {tuple(loss.shape)}")


def _own_copy(part: Any) -> Vector:
    """Real numbers become doubles, and signed whole numbers get the 64 bits that torch asks of labels."""
    try:
        if str(getattr(part, "dtype", "")).endswith("bfloat16"):  # which NumPy does not have
            part = part.double() if hasattr(part, "double") else part.astype("float32")
        array = as_array(part)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"data must be dense arrays on the CPU: {error}") from None
    if array.ndim == 0 or array.dtype.kind not in "fiub":
        raise InputError(
            "data must be an array of real numbers with one row for each example, or a tuple of such arrays"
        )
    return np.array(array, {"f": float, "i": np.int64}.get(array.dtype.kind))
