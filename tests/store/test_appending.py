"""Adding rows to a file, which may be half written."""

from pathlib import Path

import pytest

import plb_cli
from tests.helpers.files import RUN


@pytest.mark.parametrize(
    "line",
    [
        "run-gd --alpha 1.5 --eps 1e-3 --out",
        "run-gd --alpha 1.5 --eps 1e-3 --trace",
        "verify --quick --claim 3.2 --out",
    ],
)
@pytest.mark.parametrize("target", ["real.csv", "new/real.csv"])
def test_an_output_may_be_a_link_to_a_file_that_does_not_exist_yet(plb, line, target):
    Path("link.csv").symlink_to(target)
    plb(f"{line} link.csv")
    assert Path("link.csv").is_symlink() and Path(target).stat().st_size


@pytest.mark.slow
def test_a_row_cut_anywhere_is_never_read_and_never_blocks_resuming(plb):
    plb(f"{RUN} --out whole.csv")
    whole = Path("whole.csv").read_bytes()
    last_row = whole.rindex(b"\n", 0, -1) + 1
    for size in [
        *range(last_row + 1, len(whole) - 20, 7),
        *range(len(whole) - 20, len(whole) - 1),
        0,
        1,
        30,
        whole.index(b"\n") - 1,
        whole.index(b"\n"),
    ]:
        Path("cut.csv").write_bytes(whole[:size])
        if size > last_row:
            with pytest.warns(plb_cli.DataWarning, match="half written"):
                assert len(plb_cli.read("cut.csv")) == 2
        plb(f"{RUN} --out cut.csv")
        assert Path("cut.csv").read_bytes() == whole


def test_a_half_written_trace_is_made_again(plb):
    plb(f"{RUN} --trace trace.csv")
    results = Path("results/gd.csv").read_bytes()
    Path("trace.csv").write_bytes(Path("trace.csv").read_bytes()[:-1000])
    assert "not written to the end" in plb("plot trace.csv -o a.png").stderr
    plb(f"{RUN} --trace trace.csv")
    assert plb_cli.read("trace.csv")["status"].count() == 3
    assert Path("results/gd.csv").read_bytes() == results


def test_a_file_system_without_locks_is_refused_before_the_run(plb, monkeypatch):
    def refuse(*arguments):
        raise OSError("No locks available")

    monkeypatch.setattr("portalocker.lock", refuse)
    assert "cannot lock" in plb("run-gd --alpha 1.5 --eps 1e-3", 2).stderr
