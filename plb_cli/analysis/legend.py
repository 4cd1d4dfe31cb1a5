"""What a reader calls each series, in a legend or a table. A series is one method with one set of parameters."""

from collections.abc import Mapping, Sequence

from plb_cli import methods
from plb_cli.analysis.curves import distinctions
from plb_cli.errors import InputError
from plb_cli.store.schema import FACTS, Row

PANEL_SETTINGS = ("instance", "alpha", "L", "tau", "delta0", "sigma2", "constants", "goal", *FACTS)
"""Runs that share these meet the same instances, and so share a panel and its bounds."""

Labels = Sequence[str] | Mapping[str, str]
"""A user's names: one for each series in order, or for some by their method."""


def of_series(settings: Sequence[Row], labels: Labels) -> tuple[list[int], list[str], list[str]]:
    """The number of each curve's series; each series' own name; and its name after the user's labels."""
    not_its_own = (*PANEL_SETTINGS, "regime", "eps", "budget")
    own = [{key: value for key, value in each.items() if key not in not_its_own} for each in _brief(settings)]
    distinct = list({repr(each): each for each in own}.values())
    extras = distinctions(distinct, ("method", "tuning", "params"))
    names = [_name(each, extra) for each, extra in zip(distinct, extras, strict=True)]
    return [distinct.index(each) for each in own], names, _relabelled(distinct, names, labels)


def of_entrants(method_names: Sequence[str], details: Sequence[str], labels: Labels) -> list[str]:
    """The names of the methods in a comparison. The details tell apart those that appear twice."""
    names = [
        ", ".join(filter(None, [methods.title(name), more])) for name, more in zip(method_names, details, strict=True)
    ]
    return _relabelled([{"method": name} for name in method_names], names, labels)


def _brief(settings: Sequence[Row]) -> Sequence[Row]:
    """The word `tuned` covers a row's batch and schedule. They stay only if two curves differ in nothing else."""
    brief = [each | {"params": None} if each["tuning"] == "tuned" else each for each in settings]
    return brief if len(set(map(repr, brief))) == len(set(map(repr, settings))) else settings


def _name(settings: Row, extra: str) -> str:
    tuning, params = settings["tuning"], settings["params"]
    if tuning == "best":
        tuning, params = f"best {(params or '').replace(' ', ' and ')}".strip(), None
    words = [methods.title(settings["method"]), None if tuning == "custom" and params else tuning, params, extra]
    return ", ".join(word for word in words if word) or "measured"


def _relabelled(series: list[Row], names: list[str], labels: Labels) -> list[str]:
    """Labels replace the names in their order. `METHOD=TEXT`, or a mapping, renames a method wherever it appears."""
    labels = [labels] if isinstance(labels, str) else labels
    known = {each["method"] for each in series}
    if (
        not isinstance(labels, Mapping)
        and labels
        and all(label.partition("=")[0] in known and "=" in label for label in labels)
    ):
        labels = dict(label.split("=", 1) for label in labels)
    if not isinstance(labels, Mapping):
        if labels and len(labels) != len(names):
            raise InputError(f"give one label for each of these {len(names)}, in this order: {'; '.join(names)}")
        return list(labels or names)
    if strange := labels.keys() - known:
        raise InputError(
            f"no method {min(strange)!r} is in these rows; they have {', '.join(sorted(filter(None, known)))}"
        )
    renamed = []
    for each, name in zip(series, names, strict=True):
        method = each["method"]
        alone = sum(other["method"] == method for other in series) == 1
        rest = "" if alone else name.removeprefix(methods.title(method))
        renamed.append(labels[method] + rest if method in labels else name)
    return renamed
