"""A model with its loss and data, as a value, a gradient and a sample. It is checked before any run."""

import copy
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from plb_cli.core import Layout, Vector
from plb_cli.core.objective import as_array
from plb_cli.errors import InputError
from plb_cli.user import surroundings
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


class Model(ABC):
    """A loss that is a mean over the rows of some arrays. Without arrays, it is exact."""

    x0: Vector
    layout: Layout
    advice: str
    """What to tell a user whose loss fails at the start."""
    caveat = ""
    """What a reader of the results must be told."""
    make: Callable[..., Any] | None = None
    """The user's function that makes a model for each seed, if they gave one."""
    maker: Maker | None = None
    """The same, as a function of a NumPy generator."""

    def __init__(self, loss: Callable[..., Any], data: Any) -> None:
        if not callable(loss):
            raise InputError("a model's loss must be a function")
        data = getattr(data, "tensors", data)  # those of a TensorDataset
        if not isinstance(data, tuple | list):
            data = () if data is None else (data,)
        self.loss, self.data = loss, list(map(_own_copy, data))
        lengths = [len(array) for array in self.data]
        if len(set(lengths)) > 1 or 0 in lengths:
            raise InputError(f"the arrays of data must have equal lengths above 0, but theirs are {lengths}")

    @abstractmethod
    def weights_of(self, made: Any) -> Vector:
        """The trained weights of what `make` has returned, as one vector."""

    @abstractmethod
    def loss_on(self, x: Vector, rows: list[Vector] | None) -> Vector:
        """The loss on some rows of the data, or on all."""

    @abstractmethod
    def gradient_on(self, x: Vector, rows: list[Vector] | None) -> Vector:
        """Its gradient."""

    def value(self, x: Vector) -> float:
        """The loss on all rows."""
        return self.loss_on(x, None).item()

    def gradient(self, x: Vector) -> Vector:
        """Its gradient on all rows."""
        return self.gradient_on(x, None)

    def sample(self, x: Vector, rng: np.random.Generator, batch: int) -> Vector:
        """Its gradient on rows drawn with replacement."""
        if batch > MAX_BATCH:
            raise InputError(f"a batch of {batch:.3g} rows is past the limit of {MAX_BATCH:.0e}; set a smaller batch")
        return self._gradient_of(x, rng.integers(len(self.data[0]), size=batch))

    def _gradient_of(self, x: Vector, numbers: Vector) -> Vector:
        """One row alone is given twice. A mean stays as it is, and `squeeze()` cannot drop the rows' axis."""
        numbers = numbers.repeat(2) if len(numbers) == 1 else numbers
        return self.gradient_on(x, [array.take(numbers, axis=0) for array in self.data])

    def check(self) -> None:
        """Refuse a loss that fails, that is random, or whose samples would be biased."""
        try:
            with surroundings.generators_kept(), np.errstate(all="ignore"):
                self._require_own_function()
                if self.data:
                    self._require_mean()
        except InputError:
            raise
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f" in `{frame.line}`" for frame in frames if frame.line and is_users_path(frame.filename)]
            cause = str(error).strip().split("\n")[0].rstrip(".")
            raise InputError(
                f"the loss fails{''.join(lines[-1:])}: {type(error).__name__}: {cause}. {self.advice}"
            ) from None

    def _require_own_function(self) -> None:
        """A copy starts afresh, so it also shows random numbers that compiling would freeze."""
        values = self.value(self.x0), self.value(self.x0), copy.copy(self).value(self.x0)
        if not np.isfinite(values[0]):
            raise InputError(f"the loss is {values[0]} at the starting point; look for NaN in the data")
        if np.ptp(values) > TOLERANCE / 10 * abs(values[0]):
            raise InputError(
                "the loss gives different values at one point, so the model or the loss draws random numbers or keeps "
                "a count. Make it a fixed function: for dropout, use a module or pass training=self.training"
            )

    def _require_mean(self) -> None:
        """At the start and at a point nearby: some rows against each alone, and all rows against two parts of them."""
        rng, count = np.random.default_rng(0), len(self.data[0])
        size = float(np.sqrt(np.mean(self.x0**2))) or 1.0
        for x in (self.x0, self.x0 + 0.3 * size * rng.standard_normal(len(self.x0))):
            few, shuffled = rng.integers(count, size=CHECKED_ROWS), rng.permutation(count)
            for rows, parts in ((few, np.split(few, len(few))), (shuffled, np.split(shuffled, [count // 3]))):
                weighted = [len(part) / len(rows) * self._gradient_of(x, part) for part in parts if len(part)]
                whole = self.gradient(x) if rows is shuffled else self._gradient_of(x, rows)
                if rows is few:  # gradients of single rows cannot cancel, as those of many do near a minimum
                    scale = sum(map(np.linalg.norm, weighted))
                difference = np.linalg.norm(whole - sum(weighted))
                if difference > TOLERANCE * max(scale, np.linalg.norm(whole)):
                    raise InputError(NO_MEAN.format(rows=len(rows), share=difference / np.linalg.norm(sum(weighted))))

    def __getstate__(self) -> dict[str, Any]:
        """What is made for speed is made again after a copy."""
        return {name: value for name, value in vars(self).items() if name != "_working"}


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
        is_bfloat = str(getattr(part, "dtype", "")).endswith("bfloat16")  # which NumPy does not have
        array = as_array((part.double() if hasattr(part, "double") else part.astype("float32")) if is_bfloat else part)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"data must be dense arrays on the CPU: {error}") from None
    if array.ndim == 0 or array.dtype.kind not in "fiub":
        raise InputError(
            "data must be an array of real numbers with one row for each example, or a tuple of such arrays"
        )
    return np.array(array, {"f": float, "i": np.int64}.get(array.dtype.kind))
