"""The report of `verify`."""

import re
from pathlib import Path

import pytest


def test_reports_are_for_readers(plb):
    assert not re.search(r"[1-9]\d{6}", plb("describe --instance gated --alpha 1.5 --eps 1e-3 --method sgd").stdout)
    shown = plb("verify --quick --claim C.8 --out r.md").stdout
    assert "| C.8(3)" in Path("r.md").read_text(encoding="utf-8")
    assert all(
        "we have not seen" in " ".join(text.split()) for text in (shown, Path("r.md").read_text(encoding="utf-8"))
    )


@pytest.mark.slow
def test_the_last_line_on_a_theorem_names_what_was_checked(plb):
    text = " ".join(plb("verify --quick --claim arjevani:Thm3").stdout.split())
    assert all(words in text for words in ("see only gradients; it is ours, and not peer reviewed", "function values"))
