"""An old number never stands for new code, and unlike runs never share a curve."""

import os
import random
import re
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

import plb_cli
from plb_cli.analysis.curves import curves
from plb_cli.analysis.traces import traces
from plb_cli.user.ownership import imported_files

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
    "a package's member": ("from p import a\ndef divisor(): return a.D", {"p/a.py": "D = @"}),
    "a data file": ("import numpy\nD = numpy.loadtxt('d')\ndef divisor(): return D", {"d": "@"}),
    "the environment": ("import os\ndef divisor(): return float(os.environ['PLB_TEST_NUMBER'])", {}),
    "a file read late": ("import pathlib\ndef divisor(): return float(pathlib.Path('d').read_text())", {"d": "@"}),
}


def save(edit, rest, number):
    os.environ["PLB_TEST_NUMBER"] = number
    start, others = EDITS[edit]
    for name, text in (others | {"m.py": f"{start}\n{rest}"}).items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(re.sub("@(?!f)", number, text))


@pytest.fixture(autouse=True)
def no_module_is_left(plb):
    yield
    os.environ.pop("PLB_TEST_NUMBER", None)
    for name in ("m", "helper", "b", "p", "p.a", "p.b"):
        sys.modules.pop(name, None)


def as_in_a_notebook():
    """The file's text as a cell, run again after each edit. A notebook's user reloads helpers by hand."""
    for name in ("helper", "b", "p", "p.a", "p.b"):
        sys.modules.pop(name, None)
    sys.path.insert(0, str(Path.cwd()))
    exec(Path("m.py").read_text(), cell := {"__name__": "__main__"})
    return cell["it"]


def run_saved(plb, subject, way, targets, **options):
    """Run what `save` has written, in one of the ways in which users do."""
    if way == "command":
        chosen = "yfl --alpha 1.5 --method m.py:it" if subject == "method" else "m.py:it --method gd"
        typed = [f"--{key}" if value is True else f"--{key} {value}" for key, value in options.items() if value]
        plb(
            f"run --instance {chosen} --out r.csv --trace t.csv " + " ".join([*(f"--eps {e}" for e in targets), *typed])
        )
        return
    it = as_in_a_notebook() if way == "notebook" else "m:it" if way == "module" else "m.py:it"
    name, method, more = ("yfl", it, {"alpha": 1.5}) if subject == "method" else (it, "gd", {})
    instances = [plb_cli.build(name, eps=eps, **more) for eps in targets]
    plb_cli.run(instances, method, out="r.csv", trace="t.csv", **options)


def counted():
    """The calls at each ε of the one curve that a fit sees. The traces must show the same runs."""
    (curve,), _ = curves(plb_cli.read("r.csv"))
    found = dict(zip(curve.points["x"], curve.points["y"], strict=True))
    assert {trace.end["eps"]: trace.calls[-1] for trace in traces(plb_cli.read("t.csv"))[0]} == found
    return found


def expected(subject, divisor, targets):
    if subject == "function":
        return {eps: np.ceil(np.log(eps) / np.log((1 - 2 * 37 / divisor / 8) ** 2)) for eps in targets}
    runs = plb_cli.run([plb_cli.build("yfl", alpha=1.5, eps=eps) for eps in targets], "gd", step=1 / divisor)
    return dict(zip(targets, runs["oracle_calls"], strict=True))


def ways(quick):
    """Each way with one job, and two of them with two jobs. Code from a file and from a cell each meet resume too."""
    cases = [(way, 1, resume) for way in ("command", "notebook") for resume in (False, True)]
    cases += [("file", 1, False), ("module", 1, True)]
    cases += [("command", 2, True), ("notebook", 2, False)]
    marked = [pytest.param(*case, marks=() if case in quick else pytest.mark.slow) for case in cases]
    return pytest.mark.parametrize(("way", "jobs", "resume"), marked)


@ways(quick=[("command", 1, True)])
@pytest.mark.parametrize("subject", ["method", "function"])
@pytest.mark.parametrize("edit", EDITS)
def test_no_curve_joins_old_code_and_new(plb, edit, subject, way, jobs, resume, monkeypatch):
    if jobs == 2 and edit not in ("a global", "a helper", "a data file", "the environment", "a library's object"):
        pytest.skip("workers take a second to start, so they get one edit of each kind")
    monkeypatch.setattr(sys, "dont_write_bytecode", way == "notebook")
    # The two numbers are of one length, which is what Python's own cache goes by.
    for number, targets in (("037.", (1e-2, 2e-3)), ("370.", (5e-3, 1e-3))):
        save(edit, METHOD if subject == "method" else FUNCTION, number)
        run_saved(plb, subject, way, targets, jobs=jobs if number == "370." else 1, resume=resume)
    assert counted() == expected(subject, 370, targets)


def add_comments():
    for name in ("m.py", "helper.py"):
        Path(name).write_text("# a remark\n\n" + Path(name).read_text().replace(" / ", "/").replace("    ", "\t"))


@ways(quick=[("command", 1, False), ("notebook", 1, False)])
@pytest.mark.parametrize("subject", ["method", "function"])
def test_comments_and_loops_over_eps_or_seeds_drop_no_row(plb, subject, way, jobs, resume, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", way == "notebook")
    save("a helper", "calls = []\n" + (METHOD if subject == "method" else FUNCTION), "37")
    Path("m.py").write_text(Path("m.py").read_text().replace("divisor()", "(calls.append(1) or divisor())"))
    for seed, eps in enumerate((1e-2, 5e-3, 1e-3)):
        run_saved(plb, subject, way, [eps], seed=seed, seeds=2, jobs=jobs, resume=resume)
        add_comments()
    assert counted() == expected(subject, 37, (1e-2, 5e-3, 1e-3))
    assert plb_cli.read("r.csv")["code"].nunique() == 1


SCRIPT = """
import sys, optax, torch, plb_cli
torch.manual_seed(0)
X, model = torch.randn(50, 3), torch.nn.utils.parametrizations.weight_norm(torch.nn.Linear(3, 1))
def loss(model, X):
    return ((model(X) - 1) ** 2).mean()
def mine(oracle):
    plb_cli.METHODS["sgd"].function(oracle, 0.1, 4)
function = plb_cli.Function.from_torch(model, loss, X, minimum=0)
decaying = optax.sgd(optax.linear_schedule(0.1, 0.01, 10))
plb_cli.run(function, [mine, decaying], budget=40, seed=int(sys.argv[1]), seeds=1, out="r.csv")
"""


@pytest.mark.libraries
@pytest.mark.slow
def test_an_unchanged_script_continues_its_curves_in_further_processes_side_by_side(plb):
    pytest.importorskip("torch"), pytest.importorskip("optax")
    Path("s.py").write_text(SCRIPT)
    subprocess.run([sys.executable, "s.py", "0"], check=True)
    Path("s.py").write_text(SCRIPT.replace("def ", "# a remark\ndef "))
    processes = [subprocess.Popen([sys.executable, "s.py", seed]) for seed in "12"]
    assert [process.wait() for process in processes] == [0, 0]
    assert plb_cli.read("r.csv").groupby(["method", "code"]).size().tolist() == [3, 3]


def test_changing_back_is_a_third_version_and_commands_that_see_the_same_rows_agree(plb, rows):
    for number, eps in (("37", 1e-2), ("370", 5e-3)):
        save("a literal", METHOD, number)
        run_saved(plb, "method", "command", [eps])
    Path("copy.csv").write_text(Path("r.csv").read_text())
    save("a literal", METHOD, "37")
    plb(f"{R} --method m.py:it --out r.csv")
    plb(f"{R} --eps 2e-3 --method m.py:it --out copy.csv")
    assert len({row["code"] for row in rows("r.csv")}) == 3
    assert rows("r.csv")[-1]["code"] == rows("copy.csv")[-1]["code"]


def test_a_method_with_a_generator_of_its_own_keeps_all_its_new_rows(plb, rows):
    Path("m.py").write_text(f"import numpy\ndef divisor(): return 37 + numpy.random.default_rng().random()\n{METHOD}")
    plb(f"{R} --method m.py:it")
    assert "oracle.rng" in plb(f"{R} --eps 2e-3 --eps 5e-3 --eps 5e-4 --eps 1e-2 --method m.py:it --resume").stderr
    assert [fit["points"] for fit in rows(plb("fit-rate --out -"))] == ["5"]


@pytest.mark.parametrize("form", ["numpy", pytest.param("jax", marks=[pytest.mark.slow, pytest.mark.libraries])])
@pytest.mark.parametrize("jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_no_found_minimum_or_compiled_loss_outlives_its_call(form, jobs):
    weight = [0.01]

    def ridge(x):
        return ((x - 1) ** 2).sum() + weight[0] * (x**2).sum()

    if form == "jax":
        pytest.importorskip("jax")
        function = plb_cli.Function.from_jax(ridge, np.zeros(3))
    else:
        function = plb_cli.Function(ridge, lambda x: 2 * (x - 1) + 2 * weight[0] * x, np.zeros(3), "find")
    built_before = plb_cli.build(function, budget=10)
    for weight[0] in (0.01, 1):
        gap = 3 / (1 + weight[0]) * (1 - 0.2 * (1 + weight[0])) ** 20
        for it in (function, built_before):
            errors = plb_cli.run(it, "sgd", step=[0.1, 0.2], budget=10, jobs=jobs)["final_error"]
            assert errors[0] == pytest.approx(gap, rel=1e-6)


@pytest.mark.parametrize("jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
@pytest.mark.parametrize("edit", ["a helper", "a late import"])
def test_an_edit_during_a_command_reaches_none_of_its_runs(plb, rows, edit, jobs):
    editing = (
        "def it(oracle):\n    with open('helper.py', 'w') as file: file.write('D = 370\\ndivisor = lambda: 370')\n"
    )
    save(edit, METHOD.replace("def it(oracle):\n", editing), "37")
    assert [row["oracle_calls"] for row in rows(plb(f"{R} --method m.py:it --seeds 3 --jobs {jobs} --out -"))] == [
        "119"
    ] * 3


@pytest.mark.parametrize("options", ["--seeds 2", "--seeds 2 --param gain=0.5,1,2 --best"])
def test_after_ctrl_c_resume_repeats_one_run_and_gives_the_rows_of_an_unbroken_command(plb, options):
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
    assert Path("log").read_text() == "0.001\n" + whole


def test_resume_after_an_edit_runs_the_method_that_ctrl_c_never_reached(plb, rows):
    second = METHOD.replace("def it", "def other")
    save("a literal", METHOD + second, "37")
    plb(line := f"{R} --method m.py:it --method m.py:other")
    save("a literal", f"def it(oracle): raise KeyboardInterrupt\n{second}", "370")
    plb(line, 130)
    save("a literal", METHOD + second, "370")
    plb(f"{line} --resume")
    assert [row["oracle_calls"] for row in rows("results/run.csv")] == ["119", "119", "863", "863"]


def test_resume_never_waives_the_label_and_a_planned_run_serves_as_the_repeat(plb, rows):
    logging = METHOD.replace("    x = oracle.x0", "    print(oracle.problem.eps)\n    x = oracle.x0")
    save("a literal", logging, "37")
    plb(f"{R} --method m.py:it")
    assert plb(f"{R} --eps 2e-3 --method m.py:it").stdout.startswith("0.001\n0.002\nm.py")
    assert "2 already there" in plb(f"{R} --eps 2e-3 --eps 1e-4 --method m.py:it --resume").stdout
    save("a global", logging, "37")
    assert "already there" not in plb(f"{R} --eps 2e-3 --method m.py:it --resume").stdout
    assert len({row["code"] for row in rows("results/run.csv")}) == 2


def test_an_installed_package_is_not_the_users_however_it_is_reached(plb):
    for name in ("libs/big/__init__.py", "libs/mine.py", "libs/big-1.dist-info/RECORD"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("big/__init__.py,,\n" if "RECORD" in name else "")
    assert imported_files(b"import big, mine, numpy", Path("libs").resolve()) == [Path("libs/mine.py").resolve()]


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


@pytest.mark.libraries
def test_optax_transformations_and_schedules_are_told_apart(plb, rows):
    optax = pytest.importorskip("optax")
    assert plb_cli.run(YFL[0], [optax.sgd(1 / 37), optax.sgd(1 / 370)])["oracle_calls"].tolist() == [119, 863]
    schedules = [optax.constant_schedule(1 / divisor) for divisor in (37, 370)]
    assert plb_cli.run(YFL[0], optax.sgd, params={"learning_rate": schedules})["oracle_calls"].tolist() == [119, 863]
    for divisor in (37, 370):
        Path("o.py").write_text(f"import optax\nopt = optax.sgd(1 / {divisor})")
        plb(f"{R} --method o.py:opt")
    assert [row["oracle_calls"] for row in rows("results/run.csv")] == ["119", "863"]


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


LATE = """
import itertools, json, pathlib
def it(oracle, step=1 / 370, batch=1):
    x, gain = oracle.x0, {}
    for t in itertools.count():
        x = x - step * (gain if t >= 600 else 1) * oracle.gradient(x, batch)
"""


@pytest.mark.parametrize("resume", ["", "--resume"])
@pytest.mark.parametrize("where", ["the source", "a data file"])
def test_a_change_that_acts_only_late_in_a_run_starts_a_new_version(plb, rows, where, resume):
    for gain, more in ((1, "--eps 1e-2"), (2, "--eps 5e-4")):
        Path("gain.json").write_text(str(gain))
        read = "json.loads(pathlib.Path('gain.json').read_text())"
        Path("m.py").write_text(LATE.format(gain if where == "the source" else read))
        plb(f"{R} {more} --method m.py:it {resume}")
    (curve,), _ = curves(plb_cli.read("results/run.csv"))
    assert curve.points["x"].tolist() == [5e-4, 1e-3]
    assert curve.points["y"][1] == pytest.approx(600 + (863 - 600) / 2, abs=10)


def test_one_repeat_serves_all_parameters_and_takes_the_nearest_goal_that_is_as_hard(plb):
    Path("m.py").write_text(METHOD.replace("oracle):", "oracle, step=1):\n    print(oracle.problem.eps, step)"))
    Path("m.py").write_text(Path("m.py").read_text().replace("/ divisor()", "* step"))
    line = "run --instance yfl --alpha 1.5 --method m.py:it"
    plb(f"{line} --eps 1e-2,1e-3,1e-4 --step 0.01,0.02,9")
    assert plb(f"{line} --eps 2e-3 --step 0.015,0.025").stdout.startswith("0.001 0.01\n0.002 0.015\n0.002 0.025\nm.py")
    assert plb(f"{line} --eps 5e-5 --step 0.025").stdout.startswith("0.0001 0.01\n5e-05 0.025\nm.py")
    assert plb_cli.read("results/run.csv")["code"].nunique() == 1


def test_resume_searches_again_when_the_grid_has_changed(plb, rows):
    Path("m.py").write_text(METHOD.replace("oracle):", "oracle, step):").replace("/ divisor()", "* step"))
    for steps in ("0.002,0.004", "0.002,0.004,0.027"):
        plb(f"{R} --method m.py:it --best --step {steps} --resume")
    assert [row["oracle_calls"] for row in rows("results/run.csv")] == ["595", "119"]


@pytest.mark.libraries
@pytest.mark.slow
@pytest.mark.parametrize(("method", "rate"), [("torch.optim:AdamW", "lr"), ("optax:adam", "learning_rate")])
def test_a_loop_over_eps_with_a_librarys_optimizer_gives_one_curve(plb, method, rate):
    pytest.importorskip(method[:5])
    Path("s.py").write_text(
        "import plb_cli\nfor eps in (1e-2, 5e-3, 2e-3):\n    instance = plb_cli.build('yfl', alpha=1.5, eps=eps)\n"
        f"    plb_cli.run(instance, '{method}', params={{'{rate}': 1e-3}}, out='r.csv')"
    )
    subprocess.run([sys.executable, "s.py"], check=True)
    assert plb_cli.read("r.csv").groupby("code").size().tolist() == [3]


@pytest.mark.parametrize(
    "draw", ["numpy.random.rand(2)", pytest.param("torch.rand(2)", marks=[pytest.mark.slow, pytest.mark.libraries])]
)
def test_an_instances_file_makes_the_same_start_in_each_command(plb, draw):
    pytest.importorskip(library := draw.partition(".")[0])
    Path("m.py").write_text(
        f"import plb_cli, {library}\nit = plb_cli.Function(lambda x: x @ x, lambda x: 2 * x, {draw}.tolist())"
    )
    line = [
        sys.executable,
        "-m",
        "plb_cli",
        *["run", "--instance", "m.py:it", "--method", "gd", "--step", "0.1", "--budget", "3", "--out", "-"],
    ]
    assert subprocess.check_output(line) == subprocess.check_output(line)
