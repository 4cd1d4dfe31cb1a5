"""What a method written in Python pays for the oracle."""

import time
import timeit
from typing import Any

import numpy as np

import plb_cli
from benchmarks.timing import Target
from plb_cli import Instance, Oracle

FURTHER_CLASSES: dict[str, Any] = {"tapered": {"alpha": 2}, "nonconvex": {}, "nonconvex-mss": {}}


def step_over_update(instance: Instance, limit: float, repeat: int = 9) -> Target:
    """The mean time of a step over a whole run of SGD, against that of the bare update. The two are timed in turns."""
    step, batch, *_ = instance.hints()
    names = {"x": np.ones(instance.dimension), "g": np.ones(instance.dimension), "step": step}
    steps = []
    updates = []
    number = min(20_000, 10**8 // instance.dimension)
    for _ in range(repeat):
        with Oracle(instance, 10**200) as oracle:
            x = oracle.x0
            start = time.perf_counter()
            while True:
                x = x - step * oracle.gradient(x, batch)
        steps.append((time.perf_counter() - start) / (oracle.calls / batch))
        updates.append(timeit.timeit("x - step * g", globals=names, number=number) / number)
    return Target(f"A Python step on `{instance.name}`, over the bare update", min(steps), min(updates), limit)


def _worst(instances: list[Instance], limit: float, repeat: int = 9) -> Target:
    found = [step_over_update(instance, limit, repeat) for instance in instances]
    return max(found, key=lambda target: target.seconds / target.reference)


def targets() -> list[Target]:
    """The worst of N near 130 and 1,400 on the chains, and of three sweeps' last instances on `tapered`."""
    found = [
        _worst([plb_cli.build(name, alpha=1.5, eps=eps) for eps in accuracies], 4)
        for name, accuracies in {"gated": (1e-3, 1e-6), "yfl": (7e-5, 5.5e-8)}.items()
    ]
    found.append(_worst([plb_cli.build("arjevani-mss", eps=eps) for eps in (4.5e-4, 4.2e-5)], 8))
    for rotate in (False, True):
        found.append(
            _worst([plb_cli.sweep("tapered", alpha=alpha, rotate=rotate)[-1] for alpha in (1, 1.5, 1.9)], 4, 5)
        )
    for name, options in FURTHER_CLASSES.items():
        target = step_over_update(plb_cli.sweep(name, **options)[-1], 5, 5)
        found.append(target._replace(label=target.label.replace("`tapered`", "`tapered --alpha 2`")))
    return found
