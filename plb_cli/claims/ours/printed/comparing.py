"""Comparing a number that plb prints with the manual's, on random classes."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from plb_cli.claims.evidence import cases
from plb_cli.claims.evidence.base import CONSTRUCTION, Extreme, Scope, Section
from plb_cli.core import Instance, Request
from plb_cli.families import FAMILIES, request
from plb_cli.theory import CLASS_PARAMETERS

SECTION = Section("Ours: the numbers that plb prints")
claim = partial(SECTION.claim, evidence="sampled", basis=CONSTRUCTION, found="the largest relative difference")

AGREEMENT = 1e-10
"""The relative difference that rounding may explain."""

NUDGE = 1e-7
"""The share by which ε is moved to either side of a value at which a size changes."""


def difference(name: str, printed: Any, expected: Any, instance: Instance) -> Extreme:
    """The largest relative difference. None stands for a number that is not given."""
    where = f"{name}, {cases.label(instance)}"
    if printed is None or expected is None:
        return Extreme(0 if printed is expected else math.inf, f"{printed} for {expected} as {where}")
    printed = np.asarray(printed, float)
    expected = np.asarray(expected, float)
    if printed.shape != expected.shape:
        return Extreme(math.inf, f"the length of {where}")
    return Extreme(float(np.where(printed == expected, 0, np.abs(printed / expected - 1)).max()), where)


def random_classes(scope: Scope, name: str, **options: Any) -> Iterator[Request]:
    """For each α, the default class with every parameter moved at random. Each α is one at which doubles suffice."""
    alphas = dict.fromkeys(min(alpha, 1.75) for alpha in scope.alphas[:: scope.pick(2, 1)])
    for alpha in [None, None] if not FAMILIES[name].takes_alpha else alphas:
        usual = request(name, alpha, **options)
        given = {key: value for key in CLASS_PARAMETERS if (value := getattr(usual.problem(), key)) > 0}
        yield replace(usual, **{key: value * scope.rng.uniform(1, 1.3) for key, value in given.items()})
