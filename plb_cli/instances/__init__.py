"""The table of instances, and the step from a user's options to one of them."""

import math
from dataclasses import dataclass

from plb_cli.errors import InputError, require_count, require_positive, unknown
from plb_cli.instances import examples, gated, quadratic, yfl
from plb_cli.instances.arjevani_scaling import ACTIVE, BV, MSS, ROTATED_BV, ROTATED_MSS, SL, table_line
from plb_cli.instances.base import Family, Instance, Variant
from plb_cli.theory import Problem

INSTANCES: dict[str, Family] = {
    "yfl": yfl.FAMILY,
    "gated": gated.FAMILY,
    "example-2.4": examples.CONVEX,
    "example-A.1": examples.NONCONVEX,
    "example-B.1": examples.POWER,
    "arjevani-bv": table_line(BV, ROTATED_BV),
    "arjevani-mss": table_line(MSS, ROTATED_MSS),
    "arjevani-sl": table_line(SL),
    "arjevani-active": table_line(ACTIVE),
    "quadratic": quadratic.FAMILY,
}


def find_family(name: str) -> Family | None:
    """The table line behind an instance's name, rotated or not, in any letter case."""
    plain = name.lower().removesuffix("-rotated")
    return next((family for key, family in INSTANCES.items() if key.lower() == plain), None)


def require_alpha(alpha: float) -> None:
    """Refuse an exponent outside the range of Theorems 3.1 and 4.1."""
    if not 1 <= alpha < 2:
        raise InputError(f"alpha must lie in [1, 2), not {alpha}")


@dataclass(frozen=True)
class Request:
    """An instance's name and options, without ε. None asks for the default."""

    name: str
    alpha: float | None = None
    L: float | None = None
    tau: float | None = None
    delta0: float | None = None
    sigma2: float | None = None
    constants: str = "paper"
    rotate: bool = False
    dimension: int | None = None

    @property
    def family(self) -> Family:
        """The table line."""
        if (family := find_family(self.name)) is None:
            raise unknown("instance", self.name, INSTANCES)
        return family

    def build(self, eps: float) -> Instance:
        """The instance for one target accuracy."""
        require_positive("eps", eps)
        variant, rotate = self._variant(), self.family.rotate
        instance = self.family.build(self._problem(float(eps)), variant)
        if not (variant.rotate and rotate):
            return instance
        return rotate(instance, None if self.dimension is None else require_count("dimension", self.dimension))

    def sweep(self, long: bool) -> list[float]:
        """The ε of `--sweep`, largest first."""
        variant = self._variant()
        return self.family.sweep(self._problem(math.nan), variant, long)

    def _variant(self) -> Variant:
        rotate = self.rotate or self.name.lower().endswith("-rotated")
        if self.constants not in self.family.constants:
            raise InputError(f"{self.name} has no {self.constants!r} constants, only {self.family.constants}")
        if rotate and self.family.rotate is None:
            raise InputError(f"{self.name} has no rotated form")
        if self.dimension is not None and not rotate:
            raise InputError("dimension applies only together with rotate")
        return Variant(self.constants, rotate)

    def _problem(self, eps: float) -> Problem:
        if self.alpha is not None:
            require_alpha(self.alpha)
        alpha = math.nan if self.alpha is None else float(self.alpha)
        if self.alpha is None and self.family.takes_alpha:
            raise InputError(f"{self.name} needs alpha, a number in [1, 2)")
        if self.alpha is not None and not self.family.takes_alpha:
            raise InputError(f"alpha does not apply to {self.name}, whose class has no PŁ condition")
        values = self.family.defaults(alpha, self.constants)
        for option in ("L", "tau", "delta0", "sigma2"):
            if (value := getattr(self, option)) is None:
                continue
            if option not in values:
                raise InputError(f"{option} does not apply to {self.name}, which takes {', '.join(values)}")
            if (option, value) != ("sigma2", 0):
                require_positive(option, value)
            values[option] = abs(value)
        return Problem(alpha, eps, **{"tau": math.nan} | {option: float(value) for option, value in values.items()})
