"""The searches of `--best` that have been finished. A winner's row does not say against what it won."""

from pathlib import Path


class SearchLog:
    """A file beside the results, with one digest a line. Losing it only makes `--resume` search again."""

    def __init__(self, results: Path | None) -> None:
        self.path = results and results.with_name(f".{results.name}.searches")
        self.records: set[str] = set()
        if self.path and self.path.is_file():
            self.records = set(self.path.read_text(errors="replace").split())

    def __contains__(self, record: str) -> bool:
        return record in self.records

    def add(self, record: str) -> None:
        """Note one more search."""
        if self.path is None or record in self.records:
            return
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a") as file:
            file.write(f"{record}\n")
