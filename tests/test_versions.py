"""An old number never stands for new code, and unlike runs never share a curve."""

import random
import re
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import plb_cli

pytestmark = pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning")

R = "run --instance yfl --alpha 1.5 --eps 1e-3"
YFL = [plb_cli.build("yfl", alpha=1.5, eps=eps) for eps in (1e-3, 1e-4)]
METHOD = "def it(oracle):\n    x = oracle.x0\n    while True:\n        x = x - oracle.gradient(x) / divisor()\n"
FUNCTION = "import plb_cli\nit = plb_cli.Function(lambda x: x * x, lambda x: 2 * x * 37 / divisor(), [1.0], L=8)\n"

# Each is a way for a number, written @, to reach `divisor()`: the start of the file, and other files.
EDITS = {
    "a literal": ("def divisor(): return @", {}),
    "a global": ("D = @\ndef divisor(): return D", {}),
    "a default": ("def divisor(d=@): return d", {}),
    "a closure": ("divisor = (lambda d: lambda: d)(@)", {}),
    "a dict": ("TABLE = {'d': [@]}\ndef divisor(): return TABLE['d'][0]", {}),
    "__getitem__": ("class T:\n    def __getitem__(self, key): return @\nt = T()\ndef divisor(): return t[0]", {}),
    "a property": ("class T:\n    d = property(lambda self: @)\ndef divisor(): return T().d", {}),
    "a cache": ("import functools\n@functools.cache\ndef divisor(): return @", {}),
    "an array": ("import numpy\nA = numpy.full(3, @)\ndef divisor(): return A[1]", {}),
    "a sparse matrix": ("from scipy import sparse\nA = sparse.eye(1) * @\ndef divisor(): return A.sum()", {}),
    "a library's object": ("import fractions\nF = fractions.Fraction(@)\ndef divisor(): return float(F)", {}),
    "a helper": ("from helper import divisor", {"helper.py": "def divisor(): return @"}),
    "a helper's helper": ("from helper import *", {"helper.py": "from b import *", "b.py": "divisor = lambda: @"}),
    "a late import": ("def divisor():\n    import helper\n    return helper.D", {"helper.py": "D = @"}),
    "a package": ("from p.a import divisor", {"p/a.py": "from .b import *", "p/b.py": "divisor = lambda: @"}),
    "a data file": ("import numpy\nD = numpy.loadtxt('d')\ndef divisor(): return D", {"d": "@"}),
    "a file read late": ("import pathlib\ndef divisor(): return float(pathlib.Path('d').read_text())", {"d": "@"}),
}


def save(edit, rest, number):
    start, others = EDITS[edit]
    for name, text in (others | {"m.py": f"{start}\n{rest}"}).items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(re.sub("@(?!f)", number, text))


@pytest.fixture(autouse=True)
def no_module_is_left(plb):
    yield
    for name in ("m", "helper", "b", "p", "p.a", "p.b"):
        sys.modules.pop(name, None)


def as_in_a_notebook():
    """The file's text as a cell, run again after each edit. A notebook's user reloads helpers by hand."""
    for name in ("helper", "b", "p", "p.a", "p.b"):
        sys.modules.pop(name, None)
    sys.path.insert(0, str(Path.cwd()))
    exec(Path("m.py").read_text(), cell := {"__name__": "__main__"})
    return cell["it"]


@pytest.mark.parametrize("way", ["command", "file", "module", "notebook"])
@pytest.mark.parametrize("subject", ["method", "function"])
@pytest.mark.parametrize("edit", EDITS)
def test_a_rerun_gives_the_number_of_the_new_code(plb, edit, subject, way, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", way == "notebook")
    for number in ("037.", "370."):  # of one length, which is what Python's own cache goes by
        save(edit, METHOD if subject == "method" else FUNCTION, number)
        it = as_in_a_notebook() if way == "notebook" else "m:it" if way == "module" else "m.py:it"
        if way == "command":
            chosen = "yfl --alpha 1.5 --method m.py:it" if subject == "method" else "m.py:it --method gd"
            plb(f"run --instance {chosen} --eps 1e-3 --out r.csv")
        elif subject == "method":
            plb_cli.run(YFL[0], it, out="r.csv")
        else:
            plb_cli.run(plb_cli.build(it, eps=1e-3), "gd", out="r.csv")
    expected = [119, 863] if subject == "method" else [np.ceil(np.log(1e-3) / np.log(r * r)) for r in (0.75, 0.975)]
    stored = plb_cli.read("r.csv")
    assert stored["oracle_calls"].tolist() == expected
    is_unseen = subject == "method" and "d" in EDITS[edit][1]  # the rerun's result tells those versions apart
    assert is_unseen or stored["code"].nunique() == 2


def test_comments_and_layout_leave_the_label_alone(plb, rows):
    save("a helper", METHOD, "37")
    plb(f"{R} --method m.py:it")
    for name in ("m.py", "helper.py"):
        Path(name).write_text("# a remark\n\n" + Path(name).read_text().replace(" / ", "/").replace("    ", "\t"))
    plb(f"{R} --method m.py:it --eps 1e-4")
    assert len({row["code"] for row in rows("results/run.csv")}) == 1


def test_evidence_beats_the_label(plb, rows):
    line = "run --instance yfl --alpha 1.5 --method m.py:it --trace t.csv --eps 1e-3 --eps 1e-4"
    save("a file read late", METHOD, "37")
    plb(f"{line} --eps 1e-5")
    Path("d").write_text("370")
    plb(line)
    result = plb("fit-rate --out -")
    assert [fit["points"] for fit in rows(result)] == ["2"]
    assert "3 row(s) of m.py:it on yfl are left out" in result.stderr
    assert len(plb_cli.plot(plb_cli.read("t.csv")).axes) == 2
    assert "1 row(s) added to results/run.csv; 2 already there" in plb(f"{line} --eps 1e-5 --resume").stdout


def test_a_function_that_counts_its_calls_is_one_curve_and_an_edited_matrix_is_not(plb, rows):
    Path("m.py").write_text(f"calls = []\ndef divisor():\n    calls.append(1)\n    return 37\n{FUNCTION}")
    for eps in (1e-3, 1e-4):
        plb(f"run --instance m.py:it --method gd --eps {eps}")
    assert [fit["points"] for fit in rows(plb("fit-rate --out -"))] == ["2"]

    weights = np.ones(2)
    function = plb_cli.Function(lambda x: weights @ x**4, lambda x: 4 * weights * x**3, [1.0, 0.0], L=12)
    tables = [plb_cli.run([plb_cli.build(function, eps=eps) for eps in (1e-2, 1e-3)], "gd")]
    weights[1] /= 2
    tables.append(plb_cli.run([plb_cli.build(function, eps=eps) for eps in (1e-4, 1e-5, 1e-6)], "gd"))
    with pytest.warns(plb_cli.DataWarning, match="earlier version.*--resume"):
        assert plb_cli.fit(pd.concat(tables))["points"].tolist() == [3]


@pytest.mark.parametrize("options", ["--seeds 2", "--seeds 2 --param gain=0.5,1,2 --best"])
def test_after_ctrl_c_resume_repeats_nothing_and_gives_the_rows_of_an_unbroken_command(plb, options):
    Path("m.py").write_text(
        "import os\ndef it(oracle, gain=1.0):\n"
        "    if oracle.problem.eps < 1e-3 and os.path.exists('stop'): raise KeyboardInterrupt\n"
        "    with open('log', 'a') as log: print(oracle.problem.eps, file=log)\n"
        "    x = oracle.x0\n    while True:\n        x = x - gain * oracle.gradient(x) / 37\n"
    )
    line = f"{R} --eps 1e-4 --method m.py:it {options} --out"
    plb(f"{line} unbroken.csv")
    whole, _ = Path("log").read_text(), Path("log").unlink()
    Path("stop").touch()
    assert "--resume" in plb(f"{line} broken.csv", 130).stderr
    Path("stop").unlink()
    plb(f"{line} broken.csv --resume")
    assert Path("broken.csv").read_text() == Path("unbroken.csv").read_text()
    assert Path("log").read_text() == whole


def test_resume_continues_the_stored_version_where_the_label_has_drifted(plb):
    log = []

    def descend(oracle):
        log.append(oracle.problem.eps)
        plb_cli.METHODS["gd"].function(oracle, 1 / 37)

    plb_cli.run(YFL[0], descend, out="r.csv")
    with pytest.warns(plb_cli.DataWarning, match="on your word"):
        plb_cli.run(YFL, descend, out="r.csv", resume=True)
    assert log == [1e-3, 1e-4]
    assert plb_cli.fit(plb_cli.read("r.csv"))["points"].tolist() == [2]


def scaled(divisors):
    def descend(oracle):
        plb_cli.METHODS["gd"].function(oracle, 1 / divisors[0])

    return descend


def test_two_things_in_one_command_are_two_curves():
    fits = plb_cli.fit(plb_cli.run(YFL, [scaled([37]), scaled([370])]))
    assert fits["method"].tolist() == ["descend", "descend#2"]

    bowls = [plb_cli.Function(lambda x: x @ x, lambda x, c=c: c * x, [1.0], L=8, name="bowl") for c in (2, 1)]
    instances = [plb_cli.build(bowl, eps=eps) for bowl in bowls for eps in (1e-2, 1e-3)]
    assert plb_cli.fit(plb_cli.run(instances, "gd"))["instance"].tolist() == ["user:bowl", "user:bowl#2"]


def test_optax_transformations_and_schedules_are_told_apart(plb, rows):
    optax = pytest.importorskip("optax")
    assert plb_cli.run(YFL[0], [optax.sgd(1 / 37), optax.sgd(1 / 370)])["oracle_calls"].tolist() == [119, 863]
    schedules = [optax.constant_schedule(1 / divisor) for divisor in (37, 370)]
    assert plb_cli.run(YFL[0], optax.sgd, params={"learning_rate": schedules})["oracle_calls"].tolist() == [119, 863]
    for divisor in (37, 370):
        Path("o.py").write_text(f"import optax\nopt = optax.sgd(1 / {divisor})")
        plb(f"{R} --method o.py:opt")
    assert [row["oracle_calls"] for row in rows("results/run.csv")] == ["119", "863"]


def test_what_cannot_be_pickled_is_a_version_of_its_own():
    held = (number for number in ())

    def descend(oracle):
        return held and None

    assert len({plb_cli.run(YFL[0], descend)["code"].item() for _ in range(2)}) == 2


def test_labelling_runs_none_of_the_code_that_a_method_never_reaches(plb, rows):
    Path("helper.py").write_text("import sys\nsys.exit(0)")
    Path("m.py").write_text(f"def divisor():\n    if not divisor:\n        import helper\n    return 37\n{METHOD}")
    assert rows(plb(f"{R} --method m.py:it --out -"))[0]["oracle_calls"] == "119"


def test_global_generators_are_seeded_for_each_run_and_put_back():
    def jittery(oracle):
        plb_cli.METHODS["gd"].function(oracle, (1 + random.random() + np.random.rand()) / 100)

    before = random.getstate(), np.random.get_state()[1].tolist()
    first, again = (plb_cli.run(YFL[0], jittery, seeds=3)["final_error"].tolist() for _ in range(2))
    assert first == again
    assert len(set(first)) == 3
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before
    assert plb_cli.run(plb_cli.build("yfl", alpha=1.5, eps=1e-3, rotate=True), jittery)["lower_bound"].item() is None


def test_files_that_name_no_method_are_a_curve_each(plb, rows):
    Path("A.csv").write_text("eps,oracle_calls\n0.1,10\n0.01,100\n0.001,1000\n")
    Path("B.csv").write_text("eps,oracle_calls\n0.1,5\n0.01,5\n0.001,5\n")
    fits = rows(plb("fit-rate A.csv B.csv --out -"))
    assert [(fit["method"], round(float(fit["slope"]), 9)) for fit in fits] == [("A.csv", -1), ("B.csv", 0)]


def test_the_rows_of_a_family_from_a_file_carry_its_prediction(plb, rows):
    Path("m.py").write_text(
        "import plb_cli\nclass Mine(type(plb_cli.FAMILIES['yfl'])):\n    name = 'mine'\n"
        "    def regime(self, row): return plb_cli.Regime(-0.25 - row['eps'] / 1e3)\nit = Mine()"
    )
    plb("run --instance m.py:it --alpha 1.5 --method gd --eps 1e-3 --eps 1e-4")
    Path("m.py").unlink()
    (fit,) = rows(plb("fit-rate --out -"))
    assert (float(fit["predicted"]), fit["points"]) == (pytest.approx(-0.25, rel=1e-5), "2")


@pytest.mark.parametrize(
    ("name", "method", "class_options", "run_options"),
    [
        ("yfl", "gd", {"alpha": 1.5, "eps": 1e-3}, {}),
        ("yfl", "gd", {"alpha": 1.5, "eps": 1e-3}, {"step": 30}),
        ("yfl", "gd", {"alpha": 1.5, "eps": 1e-3}, {"budget": 10}),
        ("yfl", "gd", {"alpha": 1.5, "eps": 1e-3}, {"step": [0.01, 0.02], "best": True}),
        ("yfl", "gd", {"alpha": 1.5, "budget": 100}, {}),
        ("yfl", "nesterov", {"alpha": 1.5, "eps": 1e-3, "rotate": True}, {}),
        ("yfl", "m.py:it", {"alpha": 1.5, "eps": 1e-3}, {"seed": 3, "seeds": 2}),
        ("gated", "sgd", {"alpha": 1.5, "eps": 1e-3, "constants": "certified"}, {"batch": [10, 20], "seeds": 2}),
        ("gated", "sgd", {"alpha": 1.5, "eps": 1e-3}, {"tuning": "textbook", "budget": 10}),
        ("gated", "sgd", {"alpha": 1.9, "eps": 1e-3, "rotate": True, "dimension": 30}, {"seeds": 1}),
        ("quadratic", "sgd", {"eps": 0.1}, {}),
        ("example-2.4", "gd", {"eps": 1e-3}, {}),
    ],
)
def test_the_command_and_the_function_give_the_same_rows_and_notes(plb, name, method, class_options, run_options):
    def typed(key, value):
        return f"--{key}" if value is True else f"--{key} {','.join(map(str, np.atleast_1d(value)))}"

    save("a literal", METHOD, "37")
    options = " ".join(typed(*option) for option in (class_options | run_options).items())
    printed = plb(f"run --instance {name} --method {method} {options} --out command.csv").stderr
    with warnings.catch_warnings(record=True, action="always") as caught:
        plb_cli.run(plb_cli.build(name, **class_options), method, out="function.csv", **run_options)
    assert Path("function.csv").read_text() == Path("command.csv").read_text()
    assert " ".join(f"Note: {warning.message}" for warning in caught) == " ".join(printed.split())
