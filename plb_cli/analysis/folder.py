"""The tables and the figure of a comparison, and the folder that they are written to."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from plb_cli.analysis import comparison_table, evidence, rates, rule, table_files
from plb_cli.analysis.plots import comparison as drawing
from plb_cli.analysis.plots import style
from plb_cli.analysis.plots.layout import PlotOptions
from plb_cli.analysis.rates import Rate
from plb_cli.analysis.results import Comparison
from plb_cli.analysis.tables import Report
from plb_cli.errors import InputError
from plb_cli.store import files, schema

FIGURES = ("figure.png", "figure.pdf")

TABLES = {
    "table": (comparison_table.OF_A_METHOD, table_files.OF_COMPARISON),
    "rates": (rates.COLUMNS, table_files.OF_RATES),
}
"""By a table's name: the columns with which its CSV starts, and what its other files say of themselves."""

FEW_BUDGETS = f"Two budgets give no table of rates; give {rates.LEAST_BUDGETS} or more, as in --budget 1e3,1e4,1e5."


@dataclass(frozen=True)
class Summary:
    """All that is shown of a comparison."""

    comparison: Comparison
    table: pd.DataFrame
    rates: list[Rate]
    """Empty where there is only one budget."""
    reports: dict[str, Report]
    """The tables for a reader, by their names."""
    notes: list[str]

    @property
    def smaller_steps(self) -> list[str]:
        """What the tables for a reader mark, and `table` has no column for."""
        return evidence.smaller_steps(self.comparison, comparison_table.problem_names(self.comparison))

    @classmethod
    def of(cls, comparison: Comparison) -> "Summary":
        """There is a table of rates only if there are enough budgets."""
        table = comparison_table.table(comparison)
        reports = {"table": comparison_table.for_readers(comparison)}
        if all(len(contests) == 1 for contests in comparison):
            return cls(comparison, table, rates=[], reports=reports, notes=[])
        found = rates.rates(table)
        if not rates.has_enough_budgets(table):
            return cls(comparison, table, rates=found, reports=reports, notes=[FEW_BUDGETS])
        problems = comparison_table.problem_names(comparison)
        names = []
        for problem, contests in zip(problems, comparison, strict=True):
            names += [(problem, result.name) for result in contests[0].results]
        reports["rates"] = rates.for_readers(found, names, rule.lines(comparison, problems, with_verdicts=False))
        notes = [note for each in found for note in each.notes]
        return cls(comparison, table, rates=found, reports=reports, notes=notes)


def require_replaceable(folder: Path) -> None:
    """Refuse a folder in which `write` would replace a file that it did not write."""
    for name, (columns, what) in TABLES.items():
        files.require_replaceable(folder / f"{name}.csv", ",".join(columns))
        for suffix, kind in table_files.FORMATS.items():
            files.require_replaceable(folder / f"{name}{suffix}", kind.opening(what))
    require_replaceable_figures(folder)


def require_replaceable_figures(folder: Path) -> None:
    """The same for the files that `save_figure` writes."""
    for name in FIGURES:
        figure = folder / name
        files.require_writable(figure)
        if figure.exists() and not style.is_ours(figure):
            raise InputError(f"{figure} was not drawn by plb and would be overwritten; choose another folder")


def write(summary: Summary, folder: Path, plot: PlotOptions) -> tuple[Figure, list[str]]:
    """Write the tables and the figure. Returns the figure, and notes."""
    numbers = {"table": summary.table, "rates": rates.as_table(summary.rates)}
    for name, report in summary.reports.items():
        frame = numbers[name]
        files.replace_file(folder / f"{name}.csv", schema.to_csv(frame.to_dict("records"), list(frame)).encode())
        for suffix, kind in table_files.FORMATS.items():
            text = kind.write(TABLES[name][1], report)
            files.replace_file(folder / f"{name}{suffix}", text.encode())

    notes = []
    if "rates" not in summary.reports and (folder / "rates.csv").exists():
        notes.append(f"The table of rates in {folder} is that of an earlier command.")
    is_for_a_page = plot.size is None or plot.size[0] < 8
    with style.context(compact=is_for_a_page), style.missing_letters(notes):
        figure = drawing.comparison_plot(summary.comparison, summary.rates, plot)
        save_figure(figure, folder)
    return figure, notes


def save_figure(figure: Figure, folder: Path) -> None:
    """In each format."""
    for name in FIGURES:
        style.save(figure, folder / name)
        figure.set_layout_engine("none")  # the layout is costly, and serves the other format too
