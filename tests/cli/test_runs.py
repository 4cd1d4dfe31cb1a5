"""The command contract, and bad input."""

from pathlib import Path

import pytest

COLUMNS = (
    "instance,method,tuning,alpha,eps,L,tau,delta0,sigma2,constants,chain_length,q,step,batch,seed,budget,"
    "oracle_calls,status,final_error,error_at_bound,left_sublevel,lower_bound,upper_bound,version,params,code,dimension,goal"
)
GOOD = "--alpha 1.5 --eps 1e-3"


def test_the_headline_command(plb, rows):
    result = plb(f"run-sgd {GOOD}")
    assert Path("results/sgd.csv").read_text().splitlines()[0] == COLUMNS
    assert [(row["seed"], row["batch"], row["upper_bound"]) for row in rows("results/sgd.csv")] == [
        (seed, "51", "") for seed in "01234"
    ]
    assert all(word in result.stdout for word in ("gated", "135,013", "5 reached", "results/sgd.csv"))


def test_a_step_is_in_the_users_units(plb, rows):
    (row,) = rows(plb(f"run-gd {GOOD} --L 74 --step {1 / 74} --out -"))
    (default,) = rows(plb(f"run-gd {GOOD} --L 74 --out -"))
    assert row == default | {"tuning": "custom", "params": f"step={1 / 74}"}
    assert not Path("results").exists()


def test_describe_runs_and_writes_nothing(plb):
    text = plb(f"describe --instance gated {GOOD}").stdout
    assert "135,013 calls" in text
    assert "0.000124063" in text
    assert "L = 50," in plb(f"describe --instance gated {GOOD} --constants certified").stdout
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        *((f"run-gd --alpha {alpha} --eps 1e-3", "alpha must lie in [1, 2)") for alpha in ("2.01", "0.99")),
        ("run-gd --alpha nan --eps 1e-3", "needs alpha"),
        *(
            (f"run-sgd {GOOD} --{option} {value}", f"{option} must be a positive finite")
            for option in ("eps", "L", "tau", "delta0", "step")
            for value in ("0", "-1", "nan", "inf")
        ),
        *((f"run-sgd {GOOD} --sigma2 {value}", "sigma2 must be") for value in ("-1", "nan", "inf")),
        *((f"run-sgd {GOOD} --{option} 0", f"{option} must be") for option in ("batch", "budget", "seeds", "jobs")),
        *((f"run-sgd {GOOD} --budget {value}", "not a whole number") for value in ("1.5", "nan", "inf", "many")),
        (f"run-sgd {GOOD} --seed -1", "seed must be"),
        (f"run-sgd {GOOD} --seeds 1e9", "more than 100000 runs"),
        (f"run-gd {GOOD} --instance yfl --eps 0.9", "largest eps that works"),
        (f"run-gd {GOOD} --sweep", "not both"),
        ("run-gd --alpha 1.5", "either --eps or --sweep"),
        ("run-gd --eps 0.1", "needs alpha"),
        (f"run-gd {GOOD} --out notes.csv", "not a results file"),
        (f"run-gd {GOOD} --out notes.csv/gd.csv", "cannot write"),
        (f"run-gd {GOOD} --out results", "cannot write"),
        (f"run-gd {GOOD} --out new.csv --trace results/gd.csv", "other columns"),
        (f"run-gd {GOOD} --out new.csv --trace new.csv", "cannot share"),
        (f"run --instance yfl --method gd {GOOD} --sigma2 1", "sigma2 does not apply"),
        (f"run --instance yfl --method gd {GOOD} --constants certified", "no 'certified' constants"),
        (f"run --instance gated --method sgd {GOOD} --dimension 500", "only together with rotate"),
        (f"describe --instance chain {GOOD}", "choose from yfl, yfl-stack, gated"),
        (f"describe --instance example-A.1 {GOOD}", "alpha = 1 only"),
        ("fit-rate absent.csv", "cannot read absent.csv"),
        ("fit-rate notes.csv", "not a results file"),
        ("fit-rate results/gd.csv --out results/gd.csv", "would be overwritten"),
        ("plot results/gd.csv -o a.gif", "must end in .png"),
        ("plot results/gd.csv -o notes.csv/a.png", "cannot write"),
        ("verify --claim C.88", "near matches: C.8"),
        ("verify --alpha 2", "alpha must lie"),
        ("verify --out notes.csv", "would be overwritten"),
        ("figures rates", "choose from tapered"),
        ("figures --out notes.csv", "cannot write"),
    ],
)
def test_bad_input_exits_2_with_the_cause_and_touches_no_file(plb, line, cause):
    plb(f"run-gd {GOOD} --eps 1e-4")
    Path("notes.csv").write_text("my,notes\n")

    def files():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    before = files()
    result = plb(line, 2)
    assert cause in result.stderr
    assert result.stderr.count("Error") == 1
    assert files() == before


def test_a_refusal_says_what_the_certified_constants_would_admit(plb):
    line = "run-sgd --instance gated --alpha 1 --L 1 --tau 1 --seeds 1"
    reach = plb(f"{line} --eps 1e-3", 2).stderr.split("--constants certified admits eps up to ")[1].split()[0]
    assert "reached" in plb(f"{line} --eps {reach} --constants certified").stdout


def test_no_method_is_ranked_where_doing_nothing_wins(plb):
    result = plb("run --instance arjevani-bv --budget 1e4 --method sgd --step 1e-9,10 --seeds 1")
    assert ("vs best" in result.stdout, "fixed function" in " ".join(result.stderr.split())) == (False, True)
