"""What `--help` shows."""

import re

import plb_cli
from tests.paths import ROOT


def test_help_has_the_readmes_three_jobs_and_lists_every_instance(plb):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    commands = re.findall(r"^ +((?:plb|make) .*)", plb("--help").stdout, re.MULTILINE)
    assert (len(commands), [command for command in commands if command not in readme]) == (9, [])
    listed = re.findall(r"^  (\S+) +\w", plb("run --help").stdout.partition("Instances to start")[2], re.MULTILINE)
    assert set(listed) >= {*plb_cli.FAMILIES, "file.py:name"}
    assert re.search(r"The goal:\n +--eps.*Instances to start with.*\n +tapered", plb("run --help").stdout, re.DOTALL)
