"""What a reader of a command's results must be told."""

from collections.abc import Iterator, Sequence

from plb_cli.core import Goal, Run
from plb_cli.store.schema import Row

UNFINISHED = {
    (Goal.TARGET, "budget"): "Some runs spent their budget before they reached eps; --budget raises it.",
    (Goal.TARGET, "stopped"): "In some runs the method returned before it reached eps.",
    (Goal.BUDGET, "stopped"): "In some runs the method returned before it had spent the budget.",
    (Goal.BUDGET, "reached"): "Some runs ended early, as near to the minimum as doubles can tell.",
}
DIVERGED = "Some runs diverged: a queried point or its error was NaN, infinite or astronomically large."
NO_CALLS = "Some runs made no call at all: the method never queried the oracle, or its first batch is above the budget."


class Notes:
    """The notes of one command, in their order. An empty one, or a repeat, is dropped."""

    def __init__(self) -> None:
        self._texts: dict[str, None] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._texts)

    def add(self, *texts: str) -> None:
        """Add those that are new."""
        for text in texts:
            if text:
                self._texts[text] = None

    def add_failure(self, method: str, failures: Sequence[str]) -> None:
        """Show the first of the errors that a method's runs have met."""
        if failures:
            self.add(f"{method}: {len(failures)} run(s) failed, and count as diverged. The first error: {failures[0]}.")

    def add_caveats(self, runs: Sequence[Run]) -> None:
        """Add the caveat of the first instance of each family and α."""
        seen = set()
        for run in runs:
            instance = run.instance
            family_and_alpha = run.names.instance, str(instance.problem.alpha)  # as text, so that NaN equals itself
            if family_and_alpha in seen:
                continue
            seen.add(family_and_alpha)
            self.add(instance.caveat)
            if instance.goal is Goal.BUDGET:
                self.add(instance.family.no_ranking)

    def add_unfinished(self, rows: Sequence[Row]) -> None:
        """Say which runs did not finish, and what to try."""
        ends = set()
        for row in rows:
            goal = Goal(row["goal"])
            if not goal.is_finished(row):
                ends.add((goal, row["status"]))
        self.add(*(text for end, text in UNFINISHED.items() if end in ends))
        if any(row["status"] == "diverged" for row in rows):
            self.add(DIVERGED)
        if any(row["oracle_calls"] == 0 and row["status"] in ("stopped", "budget") for row in rows):
            self.add(NO_CALLS)
