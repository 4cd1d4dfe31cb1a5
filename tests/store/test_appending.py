"""Adding rows to a file, which may be half written."""

from pathlib import Path

import pytest

import plb_cli
from plb_cli.engine.notes import Notes
from plb_cli.engine.plan import Options, plan
from plb_cli.engine.runner import Runner
from plb_cli.engine.tasks import complete
from plb_cli.engine.workers import Workers
from plb_cli.store import files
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


def test_two_equal_commands_at_once_write_each_row_and_each_trace_once(plb):
    runs = plan([plb_cli.build("skewed", alpha=1.5, budget=5)], [plb_cli.METHODS["sgd"]], Options(seeds=3))
    runners = [Runner(Notes(), Path("r.csv"), Path("t.csv")) for _ in range(2)]
    for runner, own in zip([*runners, runners[0]], [runs[:1], runs, runs[1:]], strict=True):
        complete(runner.run(own), Workers())
    assert plb_cli.read("r.csv")["seed"].tolist() == [0, 1, 2]
    assert len(plb_cli.read("t.csv")) == 3 * 6


def test_whatever_is_written_can_be_read(plb, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 60_000)
    line = "run --instance skewed --alpha 1.5 --method sgd --budget 1000 --seeds 10 --trace t.csv"
    plb(line)
    assert "10 already there" in plb(line).stdout
    ends = plb_cli.read("t.csv").dropna(subset="status")
    assert ends["error"].tolist() == plb_cli.read("results/run.csv")["final_error"].tolist()
    plb(f"{line} --seed 10")
    assert "has reached the limit" in plb(f"{line} --seed 20", 1).stderr
    plb("plot t.csv")
