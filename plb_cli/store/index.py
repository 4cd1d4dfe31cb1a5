"""Finding planned runs among the stored rows of a file. Both are matched by the keys of `keys.py`."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from plb_cli.core import Vector
from plb_cli.store import schema
from plb_cli.store.identity import current
from plb_cli.store.keys import RunKey, run_key
from plb_cli.store.rows import normalised, numbered
from plb_cli.store.schema import RUN, Row

ALL_BUT_THE_SEED = [name for name in RUN if name != "seed"]


class _Replicates(NamedTuple):
    """What the runs share that differ only in their seed."""

    key: RunKey
    code: str | None
    release: str | None

    @classmethod
    def of(cls, row: Row) -> "_Replicates":
        return cls(run_key(row)._replace(seed=None), row["code"], row["version"])


class RunIndex:
    """The rows of one method, as a file had them when it was read. A look-up costs the same in a file of any size."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame.reset_index(drop=True)
        self.columns = {name: column.to_numpy() for name, column in self.frame.items()}

    def of_run(self, planned: Row) -> list[Row]:
        """The rows of that very run by this release, if they still count."""
        places = self._places.get(_Replicates.of(planned))
        if places is None:
            return []
        seeds = self.columns["seed"][places]
        has_the_seed = pd.isna(seeds) if planned["seed"] is None else seeds == planned["seed"]
        return [self._row(place) for place in places[has_the_seed & self._counts[places]]]

    def of_subject(self, planned: Row) -> list[Row]:
        """The last row of each finished run of that method on that instance, whatever its parameters and version."""
        subject = run_key(planned).curve.subject
        groups = [places for each, places in self._places.items() if each.key.curve.subject == subject]
        if not groups:
            return []
        places = np.sort(np.concatenate(groups))
        has_status = pd.notna(self.columns["status"][places])
        return [self._row(place) for place in places[has_status]]

    def _row(self, place: int) -> Row:
        return {name: schema.stored(column.item(place)) for name, column in self.columns.items()}

    @cached_property
    def _places(self) -> dict[_Replicates, Vector]:
        """Where the rows of each group of runs stand. A key is made only for one row of those that read alike."""
        numbers = numbered(self.frame, ALL_BUT_THE_SEED)
        parts = defaultdict(list)
        for places in self.frame.groupby(numbers).indices.values():
            parts[_Replicates.of(self._row(places[0]))].append(places)
        return {replicates: np.sort(np.concatenate(own)) for replicates, own in parts.items()}

    @cached_property
    def _counts(self) -> Vector:
        """For each row, whether no later version or search has taken its place."""
        counting, _ = current(normalised(self.frame[list(RUN)].assign(status="")))
        return self.frame.index.isin(counting.index)
