"""Rows of format 1 as rows of format 2. Only this file knows release 0.1.0, and it needs nothing of today's tunings.

A format 1 row has the step and batch that were used, but not which of them the user set. The other one changes with ε,
and must not split a sweep. The row's own numbers tell the two apart, by the rules that release 0.1.0 followed.
"""

import csv
import io
import math
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from plb_cli.core import notation
from plb_cli.store import schema
from plb_cli.store.header import column_names
from plb_cli.store.reader import Table

CLASS = ("instance", "method", "tuning", "alpha", "L", "tau", "delta0", "sigma2", "constants")
DECIDING = (*CLASS, "eps", "q", "step", "batch", "chain_length", "dimension")
"""The columns from which a row's new cells follow."""

CHANGED = ("tuning", "constants", "params", "dimension")


def migrate(frame: pd.DataFrame) -> pd.DataFrame:
    """The table with the columns of format 2. A row that has a `goal` is of that format already, and stays as it is."""
    stated = "params" in frame and "goal" not in frame  # a table from elsewhere that says what was set
    frame = frame.assign(**{name: _empty(frame, name) for name in schema.ADDED_COLUMNS if name not in frame})
    old = frame["goal"].isna().to_numpy()
    if not old.any():
        return frame
    frame["goal"] = frame["goal"].astype(object).where(~old, "eps")
    old = old & frame["params"].isna().to_numpy() & (not stated)
    if not old.any():
        return frame
    rows = frame.loc[old, [name for name in DECIDING if name in frame]]
    kinds = rows.groupby(list(rows), dropna=False, sort=False).ngroup().to_numpy()
    distinct = [_filled(row) for row in rows[~pd.Series(kinds).duplicated().to_numpy()].to_dict("records")]
    changed = pd.DataFrame(_new_cells(distinct), columns=CHANGED, dtype=object)
    for name in filter(frame.__contains__, CHANGED):
        cells = frame[name].to_numpy(object, copy=True)
        cells[old] = changed[name].to_numpy()[pd.factorize(kinds)[0]]
        frame[name] = pd.Series(cells, frame.index, object if name in schema.TEXT_COLUMNS else float)
    return frame


def _empty(frame: pd.DataFrame, name: str) -> pd.Series:
    return pd.Series(np.full(len(frame), None), frame.index, object if name in schema.TEXT_COLUMNS else float)


def _filled(row: schema.Row) -> schema.Row:
    """Missing text is empty, and a missing number is NaN."""
    filled = schema.filled({name: value for name, value in row.items() if not pd.isna(value)})
    return filled | {"instance": str(filled["instance"]).lower()}


def _new_cells(rows: list[schema.Row]) -> list[list[Any]]:
    sweeps = defaultdict(list)
    for row in rows:
        sweeps[repr([row[name] for name in CLASS])].append(row)
    for sweep in sweeps.values():
        for row, params in zip(sweep, _what_was_set(sweep), strict=True):
            row["params"] = params
    return [_cells(row) for row in rows]


def _cells(row: schema.Row) -> list[Any]:
    params = row["params"]
    length = row["chain_length"]
    tuning = row["tuning"]
    constants, _, dimension = row["constants"].partition(" d=")
    if dimension.isdigit():
        params["dimension"] = length = int(dimension)
    elif not math.isnan(row["dimension"]):  # a file from elsewhere
        length = row["dimension"]
        params |= {"dimension": length} if math.isnan(row["chain_length"]) else {}
    elif row["instance"].endswith("-rotated"):
        length = (3 * length + 1) / 2 if row["instance"] == "yfl-rotated" else 2 * length
    if tuning == "tuned" and row["method"] in ("page", "spider") and row["instance"].startswith("gated"):
        tuning = "textbook"  # which is what ran
    return [tuning or None, constants or None, notation.params_text(notation.texts(params)) or None, length]


def _what_was_set(sweep: list[schema.Row]) -> list[schema.Row]:
    """The step and batch that the user set, for each row of one method in one class."""
    if sweep[0]["tuning"] in ("tuned", "textbook"):
        return [{} for _ in sweep]
    eps_by_step = defaultdict(set)
    steps_by_point = defaultdict(set)
    batches_by_step = defaultdict(set)
    for row in sweep:
        eps_by_step[row["step"]].add(row["eps"])
        steps_by_point[row["eps"], row["batch"]].add(row["step"])
        batches_by_step[row["step"]].add(row["batch"])
    steps_with_odd_batch = {row["step"] for row in sweep if not _batch_tuning(row)}

    found = []
    for row in sweep:
        step = row["step"]
        batch = row["batch"]
        step_tuning = _step_tuning(row)
        batch_tuning = _batch_tuning(row)
        if step_tuning == "unknown":  # a tuned step of this kind changes with ε, and there is one of it at each
            repeated = len(eps_by_step[step]) > 1 or len(steps_by_point[row["eps"], batch]) > 1
            step_tuning = "" if repeated or batch_tuning else "tuned"
        if len(batches_by_step[step]) == 1 and step in steps_with_odd_batch:  # it met the tuning's batch by chance
            batch_tuning = ""
        was_set_to_its_default = row["tuning"] == "custom" and step_tuning and batch_tuning
        if was_set_to_its_default and math.isnan(batch):
            step_tuning = ""
        elif was_set_to_its_default:
            batch_tuning = ""
        params = {"step": step} if not step_tuning else {}
        params |= {"batch": batch} if not batch_tuning else {}
        found.append(params | ({"tuning": "textbook"} if params and "textbook" in (step_tuning, batch_tuning) else {}))
    return found


def _is_among(value: float, candidates: list[float]) -> bool:
    return any(math.isclose(value, candidate, rel_tol=1e-6) for candidate in candidates)


def _batch_tuning(row: schema.Row) -> str:
    """The tuning of release 0.1.0 that gives this row's batch, or nothing."""
    batch = row["batch"]
    q = np.float64(row["q"])
    with np.errstate(all="ignore"):
        eps = np.float64(row["eps"])
        for_a_gap = 2 * row["sigma2"] * (row["tau"] / eps) ** (2 / np.float64(row["alpha"]))
        for_a_gradient_norm = row["sigma2"] / eps**2
        textbook = for_a_gradient_norm if math.isnan(row["alpha"]) else for_a_gap
        if row["instance"].startswith("gated"):
            reveals_per_batch = 0.01 if row["method"] == "ideal" else 1 / 158
            tuned = [max(1, np.floor(reveals_per_batch / q))]
        elif row["instance"].startswith("arjevani"):
            by_method = {"page": np.ceil(1 / q), "spider": np.ceil(1 / q), "ideal": max(1, np.floor(0.1 / q))}
            tuned = [by_method.get(row["method"], np.ceil(0.1 / q))]
        else:
            tuned = [1] if row["instance"] else []
    if math.isnan(batch) or _is_among(batch, tuned):
        return "tuned"
    if _is_among(batch, [np.ceil(textbook), np.ceil(textbook * (1 - 1e-12))]):
        return "textbook"
    return ""


def _step_tuning(row: schema.Row) -> str:
    """The tuning of release 0.1.0 that gives this row's step, or nothing, or `unknown` where the row cannot tell."""
    if math.isnan(row["step"]):
        return "tuned"
    if row["method"] == "adam":
        return "unknown"
    relative = row["step"] * row["L"] * (10 if row["method"] == "sgd-momentum" else 1)
    if _is_among(relative, [1]):
        return "tuned" if math.isnan(row["q"]) else "textbook"
    if row["instance"].startswith("gated"):
        smoothness = 50 if row["constants"].startswith("certified") else 1829
        if _is_among(relative, [smoothness * min(1 / 79, 2 * row["q"] * row["batch"])]):
            return "tuned"
        return ""
    if row["instance"].startswith("arjevani"):
        return "tuned" if _is_among(relative, [15, 300]) else "unknown"
    return ""


def upgraded(data: bytes, table: Table) -> bytes:
    """The bytes of a format 1 file as format 2. Titles, comments and the spelling of the old cells stay as they are."""
    lines = io.StringIO(data.decode(errors="surrogateescape"), newline="").readlines()
    names = [*table.columns, *schema.ADDED_COLUMNS]
    frame = migrate(table.frame)
    new_columns = ("tuning", "constants", *schema.ADDED_COLUMNS)
    new_cells = dict(zip(frame.index.tolist(), frame[list(new_columns)].to_numpy(object).tolist(), strict=True))
    places = [names.index(name) for name in new_columns]
    result = io.StringIO(newline="")
    writer = csv.writer(result, lineterminator="\r\n" if b"\r\n" in data else "\n")
    number = 0
    while number < len(lines):
        line = lines[number]
        number += 1
        if number in new_cells:
            reader = csv.reader((lines[later] for later in range(number - 1, len(lines))), skipinitialspace=True)
            cells = (next(reader) + [""] * len(names))[: len(names)]
            for place, value in zip(places, new_cells[number], strict=True):
                is_a_count = isinstance(value, float) and value.is_integer()
                cells[place] = schema.cell(int(value) if is_a_count else value)
            writer.writerow(cells)
            number += reader.line_num - 1
        elif column_names(next(csv.reader([line.replace("\0", "?")], skipinitialspace=True), [])) == table.columns:
            result.write("\ufeff" if line.startswith("\ufeff") else "")
            writer.writerow(names)
        else:
            result.write(line)
    return result.getvalue().encode(errors="surrogateescape")
