"""The failures that a user is told about in words."""

import math
from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Real
from pathlib import Path
from traceback import StackSummary, TracebackException
from typing import Any

PACKAGE = Path(__file__).parent
OF_A_BAD_STEP = (ArithmeticError, ValueError, RuntimeError)
"""The only errors of a user's code that can mean that a setting has diverged."""

EASIER_GOAL = "a larger eps (or a smaller budget, where that sets eps)"
"""What a refusal advises when the instance asked for is too large."""


class InputError(ValueError):
    """A request that cannot be served. The message names the cause; the command exits with status 2."""


class Rejected(InputError):
    """A library has raised an error on what it was given. In a tuning, that may be no more than an absurd step."""


class NoInstance(InputError):
    """A family has no instance for this class and this ε. The message says so in full."""

    def __init__(self, message: str, largest_eps: object) -> None:
        super().__init__(message)
        self.largest_eps = largest_eps


class RunError(RuntimeError):
    """Work that began and could not finish. The command exits with status 1."""


class Failure(RunError):
    """A user's code has failed in a way that a bad step can cause, such as a NaN or the logarithm of 0."""

    brief = ""
    """The cause in one line, where the message has a traceback."""


class Interruption(RunError):
    """Something outside the user's code has ended the work, so that the same command can take it up again."""


class DataWarning(UserWarning):
    """What a command prints as a note: a censored point, a row left out, a bound withheld."""


def require_number(name: str, value: Any) -> float:
    """Refuse anything but a real number. NumPy's array without axes is one."""
    if getattr(value, "shape", None) == ():
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, Real):
        raise InputError(f"{name} must be a number, not {value!r}")
    return float(value)


def require_positive(name: str, value: Any) -> float:
    """Refuse zero, negative, NaN and infinite values."""
    if not 0 < require_number(name, value) < math.inf:
        raise InputError(f"{name} must be a positive finite number, not {value}")
    return float(value)


def require_fraction(name: str, value: Any) -> float:
    """Refuse a value outside [0, 1), the range of a moving average's weight."""
    if not 0 <= require_number(name, value) < 1:
        raise InputError(f"{name} must lie in [0, 1), not {value}")
    return float(value)


def require_count(name: str, value: Any, least: int = 1) -> int:
    """A whole number as an int. Floats such as 1e9 pass, since that is how large counts are typed."""
    if not (least <= require_number(name, value) < 1e300 and value == int(value)):
        raise InputError(f"{name} must be a whole number from {least} to below 1e300, not {value}")
    return int(value)


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is in no table: it lists a short table whole, and a long one's near matches."""
    names = list(known)
    if len(names) <= 24:
        return InputError(f"unknown {kind} {name!r}; choose from {', '.join(names)}")
    return InputError(f"unknown {kind} {name!r}; near matches: {', '.join(get_close_matches(name, names, 6, 0))}")


def crash(what: str, error: BaseException) -> RunError:
    """An error that carries the traceback through the user's code, without our own frames."""
    report = TracebackException.from_exception(error)
    frames = [f for f in report.stack if PACKAGE not in Path(f.filename).parents and "<frozen" not in f.filename]
    report.stack = StackSummary.from_list(frames)
    message = f"{what} failed:\n{''.join(report.format()).rstrip()}"
    if not isinstance(error, OF_A_BAD_STEP):
        return RunError(message)
    failure = Failure(message)
    failure.brief = f"{type(error).__name__}: {error}"
    if frames:
        failure.brief += f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})"
    return failure
