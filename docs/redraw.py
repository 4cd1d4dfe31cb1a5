"""Runs the commands in the manual's pages, and puts their output and pictures back into those pages.

`make figures` calls it. The tutorial's network needs torch, and without that its picture stays as it is.
"""

import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path

DOCS = Path(__file__).parent

PICTURES = {
    "tutorial.md": {
        "sweep.png": "sweep.png",
        "compare.png": "results/compare/figure.png",
        "model.png": "results/model/figure.png",
    },
    "rates.md": {},
    "refute.md": {"refute.png": "results/sign/figure.png"},
}
"""For each page, its pictures and the files that its commands write."""


def run(folder: Path, command: str) -> str:
    """What a `plb` command prints. `refute` ends with the status 1 where it finds a witness."""
    words = [sys.executable, "-m", "plb_cli", *shlex.split(command)]
    result = subprocess.run(words, cwd=folder, stdout=subprocess.PIPE, encoding="utf-8")
    if not result.stdout:
        result.check_returncode()
    return result.stdout


def shown_of(printed: str, block: str) -> str:
    """If a block shows a table, the last table with its first heading. Otherwise all but the last line."""
    if not block.startswith("  "):
        return "".join(printed.splitlines(keepends=True)[:-1])
    start = printed.rindex(f"\n  {block.split()[0]} ") + 1
    lines = printed[start:].splitlines(keepends=True)
    return "".join(takewhile(lambda line: line.startswith("  "), lines))


def followed(page: str, folder: Path, run: Callable[[str], str]) -> str:
    """The page with new output. Each block of Python is saved under the name in its first line."""
    printed = ""
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            if "torch" in block and not find_spec("torch"):
                print("torch is not installed, so the rest of this page stays as it is.")
                break
            (folder / block.split()[1]).write_text(block, encoding="utf-8")
        elif language == "text":
            page = page.replace(f"```text\n{block}```", f"```text\n{shown_of(printed, block)}```")
        else:
            for command in re.findall(r"^plb ([^#\n]*)", block, re.MULTILINE):
                printed = run(command)
    return page


def main() -> None:
    """Redraw every page, or those that are named."""
    for name in sys.argv[1:] or PICTURES:
        page = DOCS / name
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            page.write_text(followed(page.read_text(encoding="utf-8"), folder, partial(run, folder)), encoding="utf-8")
            for picture, source in PICTURES[name].items():
                if (folder / source).exists():
                    shutil.copyfile(folder / source, DOCS / "pictures" / picture)
        print(f"Redrew docs/{name}")


if __name__ == "__main__":
    main()
