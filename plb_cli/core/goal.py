"""What a run aims at: to reach a target ε in few calls, or to leave a small error after a budget of calls."""

from enum import Enum
from typing import Any

SPENT = 0.9
"""A method that returns by itself has spent its budget if it has used this share. A last batch may not have fitted."""


class Goal(Enum):
    """The two goals, by their text in the column `goal`. Each names the columns that hold its curve."""

    TARGET = "eps"
    BUDGET = "budget"

    @property
    def given(self) -> str:
        """The column of what the user fixes. A curve has it on its x-axis."""
        return self.value

    @property
    def measured(self) -> str:
        """The column of what the run finds. A curve has it on its y-axis."""
        return "oracle_calls" if self is Goal.TARGET else "final_error"

    @property
    def bound(self) -> str:
        """The column of the proved bound on what is measured. In a run for a budget, `eps` holds the floor."""
        return "lower_bound" if self is Goal.TARGET else "eps"

    def is_finished(self, rows: Any) -> Any:
        """Whether a run did what was asked, so that its result can be fitted. It takes one row, or columns of many."""
        if self is Goal.TARGET:
            return rows["status"] == "reached"
        returned_at_the_end = (rows["status"] == "stopped") & (rows["oracle_calls"] >= SPENT * rows["budget"])
        return (rows["status"] == "budget") | returned_at_the_end

    def slope(self, of_calls: float) -> float:
        """The slope of this goal's curve, from that of log(calls) on log(ε). For a budget, the axes are swapped."""
        return 1 / of_calls if self is Goal.BUDGET and of_calls else of_calls

    def axis_labels(self, error: str, ratio: bool = False) -> tuple[str, str]:
        """What a plot calls x and y, given the name of the error. With `ratio`, y is divided by its bound."""
        if self is Goal.TARGET:
            return f"target ε ({error})", "calls / bound" if ratio else "oracle calls"
        return "budget (oracle calls)", "error / floor" if ratio else error
