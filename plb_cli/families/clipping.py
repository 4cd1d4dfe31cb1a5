"""Clipping, rotation and the regulariser around a probabilistic zero-chain: equations (14) and (15)."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from plb_cli.core import Objective, Vector
from plb_cli.families.chains import BernoulliChain

Profile = Callable[[Any], tuple[Any, Any]]
"""A radial map ρ(x) = a·x, given as t = ‖x‖/R ↦ (a, the derivative of ‖ρ‖ in ‖x‖)."""


def exponential_profile(t: Any) -> tuple[Any, Any]:
    """ρ_m of Section D.6: the identity up to radius R, then ‖ρ‖ = R·(2 − exp(1 − t))."""
    if t <= 1:
        return 1, 1
    decay = np.exp(1 - t)
    return (2 - decay) / t, decay


def soft_profile(t: Any) -> tuple[Any, Any]:
    """ρ(x) = x/√(1 + t²) of Arjevani et al., Section B.2."""
    shrink = 1 / np.sqrt(1 + t * t)
    return shrink, shrink**3


def random_rotation(rng: np.random.Generator, rows: int, columns: int) -> Vector:
    """Uniform on Ortho(rows, columns): the QR factor of a Gaussian matrix, with R's diagonal made positive."""
    basis, triangle = np.linalg.qr(rng.standard_normal((rows, columns)))
    return basis * np.sign(np.diag(triangle))


@dataclass(frozen=True)
class Clip:
    """A radial clipping map ρ."""

    profile: Profile
    radius: float

    def __call__(self, x: Vector) -> Vector:
        return self.profile(math.sqrt(x @ x) / self.radius)[0] * x

    def jacobian(self, x: Vector, vector: Vector) -> Vector:
        """Jρ(x)·vector, where Jρ = a·I + b·eeᵀ as in Lemma D.15. It is symmetric."""
        norm = math.sqrt(x @ x)
        tangential, radial = self.profile(norm / self.radius)
        if radial == tangential:
            return vector
        direction = x / norm
        return tangential * vector + (radial - tangential) * (direction @ vector) * direction


@dataclass(frozen=True)
class Clipped(Objective):
    """F(Uᵀρ(x)) + (η/2)‖x‖², equation (14). U is the identity unless an ambient dimension is given."""

    inner: BernoulliChain
    clip: Clip
    eta: float
    known_minimum: float = np.nan
    ambient: int | None = None
    rotation_seed: int = 0
    random = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "length", self.inner.length)
        object.__setattr__(self, "measures", self.inner.measures)

    @property
    def dimension(self) -> int:
        return self.ambient or self.length

    @property
    def minimum(self) -> float:
        return self.known_minimum

    @property
    def optimum(self) -> Vector | None:
        return self.inner.optimum if self.ambient is None else None

    @cached_property
    def rotation(self) -> Vector | None:
        """U, or None for the identity."""
        rng = np.random.default_rng(self.rotation_seed)
        return None if self.ambient is None else random_rotation(rng, self.ambient, self.length)

    def fresh(self, rng: np.random.Generator) -> Self:
        return replace(self, rotation_seed=int(rng.integers(2**63)))

    def chain_point(self, y: Vector) -> Vector:
        """Uᵀρ(y)."""
        return self.clip(y) if self.rotation is None else self.clip(y) @ self.rotation

    def value(self, y: Vector) -> float:
        return self.inner.value(self.chain_point(y)) + self.eta / 2 * (y @ y)

    def gradient(self, y: Vector) -> Vector:
        return self._pull_back(y, self.inner.gradient(self.chain_point(y)))

    def draw(self, rng: np.random.Generator, batch: int) -> Any:
        return self.inner.draw(rng, batch)

    def noisy_gradient(self, y: Vector, draw: Any) -> Vector:
        return self._pull_back(y, self.inner.noisy_gradient(self.chain_point(y), draw))

    def _pull_back(self, y: Vector, gradient: Vector) -> Vector:
        """Jρ(y)ᵀ·U·gradient + ηy, equation (15)."""
        return self.clip.jacobian(y, gradient if self.rotation is None else self.rotation @ gradient) + self.eta * y
