"""`estimate`: is a gradient right, and which α, τ and L does a function show on the way to its minimum?

All points lie in the initial sublevel set. What is found for τ and L is attained there, after allowing for the noise
in the function's own results, so it is a lower estimate.
"""

from dataclasses import replace

import numpy as np

from plb_cli.core import Instance
from plb_cli.user import code
from plb_cli.user.estimate import checks, exponent, samples
from plb_cli.user.estimate.probe import Estimate, Probe
from plb_cli.user.functions.function import Function
from plb_cli.user.functions.given import Given

COLUMNS = ("quantity", "stated", "found")

SAMPLES = 40
"""The points of GD's path around which the function is probed."""


def estimate(instance: Instance) -> list[Estimate]:
    """The gradient's relative error, α, τ and L, and σ² for a function with its own samples.

    Without a known minimum there is no α and no τ.
    """
    if isinstance(instance.family, Function):
        instance.family.require_unbiased("estimate")
    if isinstance(instance.objective, Given):
        instance = replace(instance, objective=instance.objective.with_weights_pinned())
    with code.around(instance.family.origin), np.errstate(all="ignore"):
        probe = Probe(instance)
        path = probe.descend()
        chosen = [path[index] for index in np.unique(np.linspace(0, len(path) - 1, SAMPLES).astype(int))]
        points = chosen + [near for point in chosen for near in probe.around(point)]
        gradient = checks.gradient_error(probe, points)
        smoothness = checks.smoothness(probe, points)
        others = []
        if instance.objective.measures == "gap":
            alpha, deeper = exponent.alpha(probe, path)
            others += [alpha, checks.tau(probe, path + points + deeper, alpha)]
        others.append(smoothness)
        if instance.params.get("noise") == "sampled":
            others.append(samples.variance(probe, chosen))
    return [replace(gradient, note=f"{gradient.note} {probe.remark}".strip()), *others]


def shown_alpha(instance: Instance) -> float:
    """The α alone."""
    with np.errstate(all="ignore"):
        probe = Probe(instance)
        return exponent.alpha(probe, probe.descend())[0].found


def caveat(instance: Instance) -> str:
    """What a reader must know of the gaps."""
    if instance.objective.measures == "loss":
        return "No minimum can be trusted here, so there is no alpha and no tau."
    is_found = instance.params.get("minimum") == "found"
    return f"Gaps are measured from a minimum that was found, {instance.minimum:.12g}." if is_found else ""
