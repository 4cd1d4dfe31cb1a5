"""What happens when a run goes below the minimum that gaps are measured from.

The rows that were measured from it are wrong, so they move to a file of their own. If the minimum was only found by a
search, the command then starts again and measures the loss itself.
"""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Protocol, Self, TypeVar

from plb_cli.engine.plan import NamedInstance
from plb_cli.engine.session import Session
from plb_cli.errors import RunError
from plb_cli.store import aside
from plb_cli.store.aside import Refutation
from plb_cli.store.schema import Row
from plb_cli.user import versions
from plb_cli.user.functions.function import Function
from plb_cli.user.functions.given import BelowMinimum


class Work(Protocol):
    """What `attempts` needs of an experiment."""

    @property
    def built(self) -> list[NamedInstance]: ...

    def distrusting(self, name: str) -> Self: ...


Asked = TypeVar("Asked", bound=Work)
Result = TypeVar("Result")


def attempts(asked: Asked, work: Callable[[Asked], Result], paths: Sequence[Path], session: Session) -> Result:
    """Do the work. If it refutes a minimum that was found, do it again without that minimum."""
    while True:
        places = asked.built
        try:
            _require_unrefuted(places, paths)
            return work(asked)
        except BelowMinimum as refuted:
            told = [str(refuted)]
            for place in places:
                if place.instance.name == refuted.name:
                    told += _set_aside(place, paths, session.superseded)
            if refuted.source == "stated":
                raise RunError(" ".join(told)) from None
            session.notes.add(*told)
            asked = asked.distrusting(refuted.name)


def _refutation(place: NamedInstance) -> Refutation | None:
    """What would be noted of a function if a run went below its minimum."""
    instance = place.instance
    if not isinstance(instance.family, Function) or instance.objective.measures != "gap":
        return None
    return Refutation(instance.name, instance.family.initial_gap, place.label)


def _require_unrefuted(places: Sequence[NamedInstance], paths: Sequence[Path]) -> None:
    """What an earlier command has refuted stays so. A found minimum is given up for every version, which is safe."""
    for place in places:
        refutation = _refutation(place)
        if refutation is None:
            continue
        source = place.instance.params.get("minimum", "stated")
        for path in paths:
            if aside.has(path, refutation, any_version=source == "found"):
                message = f"An earlier run went below the {source} minimum of {refutation.function}."
                if source == "stated":
                    message += f" State a lower one or, if your data has changed since, remove {aside.file_of(path)}."
                raise BelowMinimum(message, refutation.function, source)


def _set_aside(place: NamedInstance, paths: Sequence[Path], superseded: Collection[str]) -> list[str]:
    refutation = _refutation(place)
    if refutation is None:
        return []
    told = []
    for path in paths:
        count = aside.move(path, refutation, partial(_is_wrong, place, superseded))
        if count:
            told.append(f"{count} row(s) that were measured from it have moved to {aside.file_of(path)}.")
    return told


def _is_wrong(place: NamedInstance, superseded: Collection[str], row: Row) -> bool:
    """Whether a row, in the form of `schema.filled`, was measured from this minimum of this version of a function."""
    instance = place.instance
    if row["instance"] != place.name or row["minimum"] != instance.params.get("minimum", ""):
        return False
    if abs(row["delta0"] / instance.problem.delta0 - 1) > 1e-9:
        return False
    return versions.Version.parse(row["code"]).instance_label == place.label and row["code"] not in superseded
