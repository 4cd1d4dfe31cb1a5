"""Families and methods from outside the package, and every pair from the two tables."""

import doctest
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import plb_cli
from plb_cli import FAMILIES, METHODS, InputError
from plb_cli.families.gated import function as gated
from plb_cli.families.yfl.function import YFL
from tests.paths import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning")

PAGE = ROOT / "docs" / "extending.md"
FORMS = {form.name: form for family in FAMILIES.values() for form in (family, family.rotated) if form}
SMALL = {
    "yfl": {"alpha": 1.5, "eps": 1e-3},
    "yfl-stack": {"alpha": 1.5, "eps": 1e-3},
    "gated": {"alpha": 1.5, "eps": 2.0**-10, "tau": 2400},
    "tapered": {"alpha": 1.5, "eps": 5e-2},
    "nonconvex": {"eps": 4e-2},
    "nonconvex-mss": {"eps": 0.1},
    "skewed": {"alpha": 1.5, "eps": 0.05},
    "gated-mss": {"alpha": 1.5, "eps": 1e-4, "L": 1e4},
    "example-2.4": {"alpha": 1, "eps": 1e-6},
    "example-A.1": {"alpha": 1, "eps": 1e-3, "sigma2": 1e-3},
    "example-B.1": {"alpha": 1.5, "eps": 1e-6},
    "arjevani-bv": {"eps": 2e-3},
    "arjevani-mss": {"eps": 2e-3},
    "arjevani-sl": {"eps": 5e-5},
    "arjevani-active": {"eps": 2e-3},
    "quadratic": {"eps": 0.025},
    "quadratic-pl": {"alpha": 1.5, "eps": 0.05},
}


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.slow
def test_every_pair_finishes_within_its_default_budget_or_is_refused(name):
    instance, ends = plb_cli.build(name, **SMALL[name.removesuffix("-rotated")]), {}
    for method in METHODS:
        try:
            ends[method] = plb_cli.run(instance, method, seeds=1)["status"].item()
        except InputError as error:
            assert method in str(error)
    assert set(ends.values()) == {"reached"}, ends
    assert {"sgd", "sgd-momentum", "page", "spider"} <= set(ends)


def test_the_documented_family_and_method_get_the_right_seeds_labels_and_counts(plb, rows):
    examples = doctest.DocTestParser().get_examples(PAGE.read_text(encoding="utf-8"))
    source = "".join(example.source for example in examples if not example.source.startswith("rows"))
    Path("outside.py").write_text(f"{source}\nbowls = Bowls()\n")
    line = "run --instance outside.py:bowls --method outside.py:clipped --method sgd --eps 0.1 --step 0.2 --jobs 2"
    plb(line)
    found = rows("results/run.csv")
    assert {(row["instance"], row["tuning"], row["params"], row["sigma2"]) for row in found} == {
        ("noisy-bowl", "custom", "step=0.2", "1.0")
    }
    counts = {int(row["seed"]): int(row["oracle_calls"]) for row in found if row["method"] == "clipped-sgd"}
    assert (sorted(counts), len(found)) == (list(range(20)), 40)
    assert len(set(counts.values())) > 1

    instance = plb_cli.build("outside.py:bowls", eps=0.1)
    for seed, count in counts.items():  # the same run, written out by hand
        rng, x, calls = instance.stream(seed, "oracle"), np.zeros(10), 0
        while (x - 1) @ (x - 1) / 2 > 0.1:
            g = x - 1 + np.sqrt(0.1) * rng.standard_normal(10)
            x, calls = x - 0.2 * g / max(1, np.linalg.norm(g)), calls + 1
        assert calls == count
    assert "40 already there" in plb(f"{line} --resume").stdout


def test_a_subclass_never_gets_its_parents_compiled_result():
    class Shallow(YFL):
        def gradient(self, y):
            return super().gradient(y) / 2

    class Shown(gated.Gated):
        def noisy_gradient(self, y, draw):
            return self.gradient(y)

    plain = plb_cli.build("yfl", alpha=1.5, eps=1e-3)
    halved = plb_cli.run(plain, "gd", step=1 / 74)["oracle_calls"].item()
    assert plb_cli.run(replace(plain, objective=Shallow(53)), "gd")["oracle_calls"].item() == halved > 119

    noisy = plb_cli.build("gated", **SMALL["gated"])
    shown = replace(noisy, objective=replace(noisy.objective, inner=Shown(16, noisy.q)))
    assert plb_cli.run(shown, "sgd", seeds=2)["oracle_calls"].nunique() == 1
    assert plb_cli.run(noisy, "sgd", seeds=2)["oracle_calls"].nunique() == 2


def test_no_family_is_named_in_shared_code():
    package = Path(plb_cli.__file__).parent
    shared = [path for part in ("core", "engine", "store") for path in (package / part).glob("*.py")]
    for path in shared:
        if path.name != "migrate.py":
            assert not [name for name in FAMILIES if f'"{name}' in path.read_text(encoding="utf-8")], path
