"""Results files: as spreadsheets save them, half written, and shared."""

import csv
import io
import math
import re
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import plb_cli
from plb_cli.store import schema
from plb_cli.store.appending import Store
from plb_cli.store.reader import read_table

RELEASED = Path(__file__).parent / "data" / "format-1" / "headline.csv"
RUN = "run-gd --alpha 1.5 --eps 1e-3 --eps 1e-4 --eps 1e-5"


def resave(text, delimiter=",", cell=lambda value: value, **dialect):
    out = io.StringIO()
    rows = [[cell(value) for value in row] for row in csv.reader(text.splitlines())]
    csv.writer(out, delimiter=delimiter, **dialect).writerows(rows)
    return out.getvalue()


def numbers(change):
    return lambda value: change(value) if re.fullmatch(r"[\d]+(\.\d+)?(e-\d+)?", value) else value


COMMAS = numbers(lambda value: value.replace(".", ","))
FORMS = {
    "semicolons and decimal commas": lambda text: resave(text, ";", COMMAS).encode(),
    "quoted decimal commas": lambda text: resave(text, ",", COMMAS).encode(),
    "exponents left as text": lambda text: resave(text, ";", lambda v: v if "e-" in v else COMMAS(v)).encode(),
    "a capitalised cell": lambda text: text.replace("yfl", "Yfl", 1).replace("paper", "Paper", 1).encode(),
    "BOM and CRLF": lambda text: resave(text).encode("utf-8-sig"),
    "UTF-16 with tabs": lambda text: resave(text, "\t").encode("utf-16"),
    "TRUE and FALSE": lambda text: text.replace("false", "FALSE").encode(),
    "scientific": lambda text: resave(text, cell=numbers(lambda value: f"{float(value):.14E}")).encode(),
    "thousands": lambda text: resave(text, cell=lambda v: f"{int(v):,}" if v.isdigit() else v).encode(),
    "header case": lambda text: (text.partition("\n")[0].upper() + "\n" + text.partition("\n")[2]).encode(),
    "blank rows": lambda text: text.replace("\n", "\n\n" + "," * 23 + "\n").encode(),
    "title in cp1252": lambda text: f"Résultats, série 2\n\n{text}".encode("cp1252"),
    "no final newline": lambda text: text.rstrip().encode(),
    "old Mac line ends": lambda text: text.replace("\n", "\r").encode(),
    "two files joined": lambda text: (text + text).encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_resaved_file_gives_the_same_fit_and_is_never_damaged(plb, form):
    expected = plb(f"fit-rate {RELEASED} --out -").stdout
    Path("saved.csv").write_bytes(saved := FORMS[form](RELEASED.read_text()))
    assert plb("fit-rate saved.csv --out -").stdout == expected
    before = plb_cli.read("saved.csv")
    try:
        plb_cli.run(plb_cli.build("yfl", alpha=1.9, eps=1e-3), "gd", out="saved.csv")
    except plb_cli.InputError as error:
        assert "would damage it" in str(error)
        assert Path("saved.csv").read_bytes() == saved
    else:
        after = plb_cli.read("saved.csv")
        assert after.head(len(before)).equals(before)
        assert after["oracle_calls"].tolist() == [*before["oracle_calls"], 40]


def test_a_file_of_release_0_1_0_opens_whole():
    frame = plb_cli.read(RELEASED)
    assert list(frame)[:-1] == list(schema.RESULT_COLUMNS)
    assert len(frame) == len(RELEASED.read_text().splitlines()) - 1
    assert frame["oracle_calls"][0] == 119


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("eps;oracle_calls\n1E-01;1.234\n1E-02;12.345\n", "could be 1.234 or 1234"),
        ("eps;oracle_calls\n0.1;1.350.125\n0.01;100\n", "mixes separators"),
        ("eps;oracle_calls\n0,1;10.5\n0,01;1,250\n", "could be 1250 or 1.25"),
        ("eps,oracle_calls\n0,1,10\n0,01,100\n", "more fields than the header"),
        ("eps,oracle_calls\n0.1,10\nTotal,110\n", "line 3, eps: 'Total' is not a number"),
        ('eps,oracle_calls,note\n0.1,10,"a\n0.01,100,b\n0.001,5,c\n', "quotation mark"),
        ("eps,oracle_calls,EPS\n0.1,10,1\n", "two columns named eps"),
        ("eps,oracle_calls,status\n0.1,10,ok\n", "status 'ok' is none of"),
        ("name,age\nx,3\n", "not a results file"),
        ("PK\x03\x04\0\0", "not a results file"),
        ("", "is empty"),
        ("eps,oracle_calls\n", "no usable row"),
    ],
)
def test_an_unclear_file_gets_a_message_that_names_the_cause(plb, text, cause):
    Path("a.csv").write_text(text)
    assert cause in plb("fit-rate a.csv", 2).stderr


@given(
    st.floats(allow_nan=False),
    st.integers(0, 10**200),
    st.text(min_size=1).filter(lambda text: text.isprintable() and text == unicodedata.normalize("NFC", text.strip())),
)
def test_values_round_trip(tmp_path_factory, number, count, name):
    path = tmp_path_factory.mktemp("round") / "a.csv"
    row = {"instance": "yfl", "eps": number, "oracle_calls": count, "method": name, "params": name, "goal": "eps"}
    Store(path, schema.RESULT_COLUMNS).add([row])
    (back,) = read_table(path).frame.to_dict("records")
    assert (back["eps"], back["oracle_calls"], back["method"], back["params"]) == (number, float(count), name, name)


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


def test_a_trace_is_thinned_and_keeps_its_ends(plb, rows):
    (row,) = rows(plb("run-gd --alpha 1 --eps 3e-5 --trace trace.csv --out -"))
    trace = rows("trace.csv")
    assert len(trace) < 600 < 300_000 < int(row["oracle_calls"])
    assert (trace[0]["calls"], trace[-1]["calls"], trace[-1]["error"]) == ("0", row["oracle_calls"], row["final_error"])


def test_a_row_depends_on_its_own_parameters_and_seed_alone(plb, rows):
    plb("run-sgd --alpha 1.5 --alpha 1.75 --eps 1e-3 --eps 2e-3 --seeds 3 --jobs 2")
    (alone,) = rows(plb("run-sgd --alpha 1.75 --eps 2e-3 --seed 2 --seeds 1 --out -"))
    assert alone in rows("results/sgd.csv")
    assert len({row["oracle_calls"] for row in rows("results/sgd.csv")}) == 12


def test_stored_runs_are_skipped_and_those_of_another_release_are_not(plb, rows):
    plb(RUN)
    assert "1 row(s) added to results/gd.csv; 3 already there" in plb(f"{RUN} --eps 1e-6").stdout
    Path("results/gd.csv").write_text(Path("results/gd.csv").read_text().replace(plb_cli.__version__, "0.0.9"))
    plb(RUN)
    assert len(rows("results/gd.csv")) == 7


def test_a_users_own_file_averages_repeated_rows(plb, rows):
    Path("mine.csv").write_text("Oracle Calls, eps\n5, 1E-01\n15, 0.1\n100, 1e-2\n1000, .001")
    assert math.isclose(float(rows(plb("fit-rate mine.csv --out -"))[0]["slope"]), -1)


@pytest.mark.parametrize(
    "text", ["eps oracle_calls\n0.1 10\n0.01 100\n", "# eps   oracle_calls\n  0.1    10\n 0.01   100\n"]
)
def test_columns_between_spaces(plb, rows, text):
    Path("a.txt").write_text(text)
    assert math.isclose(float(rows(plb("fit-rate a.txt --out -"))[0]["slope"]), -1)


def test_a_trace_needs_only_calls_and_error(plb):
    Path("a.csv").write_text("calls,error\n1,1\n10,0.1\n100,0.01\n")
    plb("plot a.csv")
    assert plb_cli.fit(plb_cli.read("a.csv"))["slope"].item() == pytest.approx(-1)
    Path("b.csv").write_text("eps,calls\n0.1,10\n")
    assert "it has eps alone" in plb("fit-rate b.csv", 2).stderr


@pytest.mark.parametrize("option", ["out", "trace"])
def test_a_file_option_takes_a_name(option):
    with pytest.raises(plb_cli.InputError, match="name of a file"):
        plb_cli.run(plb_cli.build("yfl", alpha=1.5, eps=1e-3), "gd", **{option: True})


def test_a_file_system_without_locks_is_refused_before_the_run(plb, monkeypatch):
    def refuse(*arguments):
        raise OSError("No locks available")

    monkeypatch.setattr("portalocker.lock", refuse)
    assert "cannot lock" in plb("run-gd --alpha 1.5 --eps 1e-3", 2).stderr
