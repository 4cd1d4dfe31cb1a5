"""What rows call the instances and methods of one command, and the labels of their code."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from plb_cli import families, labels, usercode
from plb_cli.core.instance import Instance
from plb_cli.families.own.function import Function


def told_apart(names: Iterable[str]) -> list[str]:
    """Two things in one command are never one curve: the second of a name becomes `name#2`."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return distinct


def instance_labels(instances: Sequence[Instance]) -> list[tuple[str, str]]:
    """The name and the label of each instance. The label is taken once for each family."""
    kinds = [(id(instance.family), type(instance.objective)) for instance in instances]
    codes = {kind: _code(instance) for kind, instance in dict(zip(kinds, instances, strict=True)).items()}
    versions = [(instance.name, codes[kind]) for kind, instance in zip(kinds, instances, strict=True)]
    distinct = list(dict.fromkeys(versions))
    names = dict(zip(distinct, told_apart(name for name, _ in distinct), strict=True))
    return [(names[version], version[1]) for version in versions]


def _code(instance: Instance) -> str:
    """Empty for one of ours."""
    family, kind = instance.family, type(instance.objective)
    if any(family is ours for ours in families.BUILT_IN):
        return "" if kind.__module__.startswith("plb_cli.") else labels.of_object(kind)
    code = family.origin.label if family.origin else labels.of_object(family)
    if not isinstance(family, Function):
        return code
    with usercode.undisturbed(family.origin):  # data that it has read shows in its numbers
        numbers = np.concatenate([instance.x0, [instance.value(instance.x0)], instance.gradient(instance.x0)])
    mantissas, exponents = np.frexp(numbers)
    return labels.combine(code, labels.digest((mantissas.round(10) + 0.0).tobytes() + exponents.tobytes()))
