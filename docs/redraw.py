"""Runs the commands in the manual's pages, and puts their tables and pictures back into those pages.

`make figures` calls it. The tutorial's network needs torch, and without that its picture stays as it is.
"""

import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path

DOCS = Path(__file__).parent

PICTURES = {
    "tutorial.md": {
        "sweep.png": "results/sgd.png",
        "compare.png": "results/compare/figure.png",
        "model.png": "results/model/figure.png",
    },
    "rates.md": {},
}
"""For each page, its pictures and the files that its commands write."""


def run(command: str, folder: Path) -> str:
    """What a `plb` command prints."""
    words = [sys.executable, "-m", "plb_cli", *shlex.split(command)]
    return subprocess.run(words, cwd=folder, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def table_in(printed: str, first_heading: str) -> str:
    """The last table that starts with this heading."""
    start = printed.rindex(f"\n  {first_heading} ") + 1
    lines = printed[start:].splitlines(keepends=True)
    return "".join(takewhile(lambda line: line.startswith("  "), lines))


def followed(page: str, folder: Path) -> str:
    """The page with new tables. Each block of Python is saved under the name in its first line."""
    printed = ""
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            if "torch" in block and not find_spec("torch"):
                print("torch is not installed, so the rest of this page stays as it is.")
                break
            (folder / block.split()[1]).write_text(block, encoding="utf-8")
        elif language == "text":
            page = page.replace(block, table_in(printed, block.split()[0]))
        else:
            for command in re.findall(r"^plb (.*)", block, re.MULTILINE):
                printed = run(command, folder)
    return page


def main() -> None:
    """Redraw every page."""
    for name, pictures in PICTURES.items():
        page = DOCS / name
        with tempfile.TemporaryDirectory() as folder:
            page.write_text(followed(page.read_text(encoding="utf-8"), Path(folder)), encoding="utf-8")
            for picture, source in pictures.items():
                if Path(folder, source).exists():
                    shutil.copyfile(Path(folder, source), DOCS / "pictures" / picture)
        print(f"Redrew docs/{name}")


if __name__ == "__main__":
    main()
