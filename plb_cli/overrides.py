"""Which `--step` and `--batch` lie behind a row, so that different overrides are never fitted together.

A row holds the step and batch that were used, not which of them the user fixed. The other one follows a tuning and
changes with ε, so it must not split a sweep. Recomputing the tunings tells the two apart.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress

from plb_cli.errors import InputError
from plb_cli.instances import Request
from plb_cli.methods import METHODS
from plb_cli.methods.tunings import TUNINGS, Choice
from plb_cli.results.schema import Row


def label_overrides(rows: Sequence[Row], curves: Sequence[Hashable]) -> list[str]:
    """For each row, the explanation that accounts for the most ε among the rows of its curve."""
    known: dict[object, list[str]] = {}
    covered = defaultdict(set)
    candidates = []
    for row, curve in zip(rows, curves, strict=True):
        key = curve, row["eps"], row.get("step"), row.get("batch")
        candidates.append(known.get(key) or known.setdefault(key, _explanations(row)))
        for label in candidates[-1]:
            covered[curve, label].add(row["eps"])
    return [
        max(labels, key=lambda label: len(covered[curve, label]))
        for labels, curve in zip(candidates, curves, strict=True)
    ]


def _explanations(row: Row) -> list[str]:
    if row.get("tuning") in TUNINGS:
        return [""]
    used = {name: row[name] for name in ("step", "batch") if row.get(name) is not None}
    labels = [_label(used)]
    method = METHODS.get(row.get("method") or "")
    if not (used and method and method.tune and row.get("instance")):
        return labels
    with suppress(InputError, ArithmeticError):
        options: Row = {name: row.get(name) for name in ("alpha", "L", "tau", "delta0", "sigma2")}
        constants = (row.get("constants") or "paper").split()[0]
        instance = Request(row["instance"], constants=constants, **options).build(row["eps"])
        for tuning in TUNINGS if method.tunable else ["tuned"]:
            for fixed in [{}, *({name: value} for name, value in used.items())]:
                settings = method.tune(instance, Choice(tuning, **fixed))
                if all(math.isclose(settings.get(name, math.nan), value, rel_tol=1e-6) for name, value in used.items()):
                    label = _label(fixed) + ("" if tuning == "tuned" else f" on {tuning}")
                    labels.insert(len(labels) if fixed or row.get("tuning") else 0, label.strip())
    return labels


def _label(values: Row) -> str:
    return ", ".join(f"{name} {value:.12g}" for name, value in values.items())
