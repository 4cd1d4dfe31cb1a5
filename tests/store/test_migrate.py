"""Stored results of every format open whole, and an upgrade loses nothing."""

import shutil
import threading
from pathlib import Path

import pandas as pd
import pytest

import plb_cli
from plb_cli.families.gated import family as gated
from plb_cli.store import files, migrate, schema
from plb_cli.store.appending import Store
from tests.paths import DATA

pytestmark = pytest.mark.filterwarnings("ignore::plb_cli.DataWarning")

OLD = DATA / "format-1"
ADD = "run-gd --alpha 1.9 --eps 1e-3"


def slopes(path):
    fits = plb_cli.fit(plb_cli.read(path))
    return fits[fits["alpha"] != 1.9][["slope", "slope_low", "slope_high", "predicted", "points"]].to_numpy()


@pytest.mark.parametrize("folder", ["format-1", "format-2", "release-0.3.0", "release-0.4.0", "release-0.5.0"])
def test_stored_results_give_their_slopes_before_and_after_more_are_added(plb, folder, monkeypatch):
    monkeypatch.setattr(gated, "STEPS_PER_REVEAL", 150)  # today's tunings must not matter
    stored = pd.read_csv(DATA / folder / "fits.csv")[["slope", "slope_low", "slope_high", "predicted", "points"]]
    for name in ("results.csv", "trace.csv"):
        shutil.copy(DATA / folder / name, name)
    before = [plb_cli.read(name) for name in ("results.csv", "trace.csv")]
    assert len(before[0]) == len(Path("results.csv").read_text().splitlines()) - 1
    assert slopes("results.csv") == pytest.approx(stored.to_numpy(), rel=1e-9, nan_ok=True)
    plb(f"{ADD} --out results.csv --trace trace.csv")
    assert slopes("results.csv") == pytest.approx(stored.to_numpy(), rel=1e-9, nan_ok=True)
    for name, old in zip(("results.csv", "trace.csv"), before, strict=True):
        assert Path(name).read_text().partition("\n")[0].endswith("version,params,code,dimension,goal")
        pd.testing.assert_frame_equal(plb_cli.read(name).head(len(old)), old)
        plb(f"plot {name}")


def test_format_1_rows_get_the_parameters_that_were_typed():
    frame = plb_cli.read(OLD / "overrides.csv")
    on_gated = ["step=0.1", "batch=3", "batch=1", "batch=5 step=0.1", "step=0.002 tuning=textbook"]
    on_gated += ["batch=7 tuning=textbook", "batch=3", "step=0.001", "batch=3", "batch=2"]
    typed = on_gated + ["batch=40", "batch=80", "step=9", "batch=90"] * 2
    assert frame["params"].tolist() == [params for params in typed for _ in range(3)]
    rotated = plb_cli.read(OLD / "results.csv").query("instance == 'gated-rotated'")
    assert rotated[["constants", "params", "dimension"]].drop_duplicates().values.tolist() == [
        ["paper", "dimension=100", 100]
    ]


def test_old_and_new_rows_of_one_sweep_are_one_curve(plb):
    shutil.copy(OLD / "results.csv", "r.csv")
    plb("run-sgd --alpha 1.5 --eps 3e-3 --step 0.005 --seeds 2 --out r.csv")
    result = plb("fit-rate r.csv")
    assert plb_cli.fit(plb_cli.read("r.csv")).query("settings == 'step=0.005'")["points"].item() == 4
    assert "differ in version" in " ".join(result.stderr.split())


def test_the_counts_of_release_0_1_0_come_back_seed_for_seed():
    stored = plb_cli.read(OLD / "results.csv", OLD / "headline.csv").query(
        "instance in ('yfl', 'gated') and method in ('gd', 'sgd')"
    )
    stored = stored[stored["oracle_calls"] < 3e6 * stored["batch"].fillna(1)]  # a few take 1e8 steps
    assert len(stored) > 25
    for row in stored.to_dict("records"):
        params = {name: float(value) for name, value in (item.split("=") for item in (row["params"] or "").split())}
        instance = plb_cli.build(row["instance"], alpha=row["alpha"], eps=row["eps"])
        seed = 0 if pd.isna(row["seed"]) else int(row["seed"])
        again = plb_cli.run(
            instance,
            row["method"],
            tuning=row["tuning"] if row["tuning"] == "textbook" else None,
            params=params,
            seed=seed,
            seeds=1,
        )
        assert again["oracle_calls"].item() == row["oracle_calls"]


def test_an_upgrade_keeps_comments_links_permissions_and_line_ends(plb):
    header, *body = (OLD / "headline.csv").read_text().splitlines()
    Path("real.csv").write_bytes("\r\n".join(["Résultats", header, "# a remark", *body]).encode("cp1252"))
    Path("real.csv").chmod(0o640)
    Path("link.csv").symlink_to("real.csv")
    plb(f"{ADD} --out link.csv")
    lines = Path("real.csv").read_bytes().decode("cp1252").split("\r\n")
    assert (lines[0], lines[2], len(lines)) == ("Résultats", "# a remark", len(body) + 5)
    assert all(new.startswith(old) for old, new in zip(body, lines[3:], strict=False))
    assert Path("link.csv").is_symlink()
    assert Path("real.csv").stat().st_mode & 0o777 == 0o640


def test_an_upgrade_that_is_cut_off_leaves_the_old_file(plb, monkeypatch):
    shutil.copy(OLD / "results.csv", "r.csv")

    def interrupt(descriptor):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(files.os, "fsync", interrupt)
        plb(f"{ADD} --out r.csv", 130)
    plb(f"{ADD} --eps 7 --out r.csv", 2)
    assert [path.read_bytes() for path in Path().iterdir()] == [(OLD / "results.csv").read_bytes()]


def test_writers_that_wait_for_an_upgrade_lose_nothing(plb, monkeypatch):
    shutil.copy(OLD / "results.csv", "r.csv")
    before = len(plb_cli.read("r.csv"))
    row = plb_cli.run(plb_cli.build("yfl", alpha=1.9, eps=1e-3), "gd").to_dict("records")
    first, second = (Store(Path("r.csv"), schema.RESULT_COLUMNS) for _ in range(2))

    def upgrade_while_others_wait(*arguments, upgraded=migrate.upgraded):
        for writer in writers:
            writer.start()
        return upgraded(*arguments)

    writers = [threading.Thread(target=second.add, args=([row[0] | {"seed": 1}],))]
    monkeypatch.setattr(migrate, "upgraded", upgrade_while_others_wait)
    first.add(row)
    for writer in writers:
        writer.join()
    assert sorted(plb_cli.read("r.csv")["oracle_calls"][before:]) == [40, 40]
