"""What a reader calls each series, in a legend or a table. A series is one method with one set of parameters."""

from collections.abc import Collection, Mapping, Sequence
from itertools import takewhile

from plb_cli import methods
from plb_cli.analysis.curves import distinctions
from plb_cli.analysis.tables import joined
from plb_cli.core import notation
from plb_cli.errors import InputError
from plb_cli.store.schema import FACTS, Row

PANEL_SETTINGS = ("instance", "alpha", "L", "tau", "delta0", "sigma2", "constants", "goal", *FACTS)
"""Runs that share these meet the same instances, and so share a panel and its bounds."""

Labels = Sequence[str] | Mapping[str, str]
"""A user's names: one for each series in order, or for some by their method."""


def of_series(settings: Sequence[Row], labels: Labels) -> tuple[list[int], list[str], list[str]]:
    """The number of each curve's series; each series' own name; and its name after the user's labels."""
    not_its_own = (*PANEL_SETTINGS, "regime", "eps", "budget")
    own = []
    for each in _brief(settings):
        own.append({key: value for key, value in each.items() if key not in not_its_own})
    distinct = list({repr(each): each for each in own}.values())
    extras = distinctions(distinct, ("method", "tuning", "params"))
    names = [_name(each, extra) for each, extra in zip(distinct, extras, strict=True)]
    return [distinct.index(each) for each in own], names, _relabelled(distinct, names, labels)


def of_entrants(method_names: Sequence[str], details: Sequence[str], labels: Labels) -> list[str]:
    """The names of the methods in a comparison. The details tell apart those that appear twice."""
    names = [joined(methods.title(name), more) for name, more in zip(method_names, details, strict=True)]
    return _relabelled([{"method": name} for name in method_names], names, labels)


def _brief(settings: Sequence[Row]) -> Sequence[Row]:
    """The word `tuned` covers a row's batch and schedule. They stay only if two curves differ in nothing else."""
    brief = [each | {"params": None} if each["tuning"] == "tuned" else each for each in settings]
    if len(set(map(repr, brief))) == len(set(map(repr, settings))):
        return brief
    return settings


def _name(settings: Row, extra: str) -> str:
    tuning = settings["tuning"]
    params = settings["params"]
    if tuning == "best":
        searched = takewhile(lambda word: "=" not in word, (params or "").split())
        tuning = f"best {' and '.join(searched)}".strip()
        params = notation.params_text(notation.parse(params).given)
    elif tuning == "custom" and params:
        tuning = None
    return joined(methods.title(settings["method"]), tuning, params, extra) or "measured"


def _by_method(labels: Labels, known: Collection[str]) -> Labels:
    """Labels that are written `METHOD=TEXT`, as a mapping. A label such as `β=0.9` names no method, and stays."""
    if isinstance(labels, Mapping):
        return labels
    labels = [labels] if isinstance(labels, str) else labels
    spellings = set()
    for name in known:
        short_name = name.rpartition(":")[2]
        spellings |= {name.lower(), short_name.lower(), methods.title(name).lower()}
    named = {label.partition("=")[0].lower() for label in labels if "=" in label}
    if not named & spellings:
        return labels
    plain = [label for label in labels if "=" not in label]
    if plain:
        raise InputError(f"some labels are written METHOD=TEXT, but {plain[0]!r} is not; write all in one way")
    return dict(label.split("=", 1) for label in labels)


def _in_full(name: str, known: Collection[str]) -> str:
    """`lion` stands for `mine.py:lion`, if no other method has that name."""
    matches = [each for each in known if name in (each, each.rpartition(":")[2])]
    return matches[0] if len(matches) == 1 else name


def _relabelled(series: list[Row], names: list[str], labels: Labels) -> list[str]:
    """Labels replace the names in their order. `METHOD=TEXT`, or a mapping, renames a method wherever it appears."""
    known = {each["method"] for each in series if each["method"]}
    labels = _by_method(labels, known)
    if not isinstance(labels, Mapping):
        if labels and len(labels) != len(names):
            raise InputError(f"give one label for each of these {len(names)}, in this order: {'; '.join(names)}")
        return list(labels or names)
    labels = {_in_full(name, known): label for name, label in labels.items()}
    if strange := labels.keys() - known:
        raise InputError(f"no method {min(strange)!r} is in these rows; they have {', '.join(sorted(known))}")
    renamed = []
    for each, name in zip(series, names, strict=True):
        method = each["method"]
        alone = sum(other["method"] == method for other in series) == 1
        rest = "" if alone else name.removeprefix(methods.title(method))
        renamed.append(labels[method] + rest if method in labels else name)
    return renamed
