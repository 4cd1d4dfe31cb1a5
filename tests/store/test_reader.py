"""Results files as spreadsheets save them."""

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
from plb_cli.store.rows import normalised
from tests.paths import DATA

RELEASED = DATA / "format-1" / "headline.csv"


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


@pytest.mark.parametrize("release", ["release-0.4.0", "release-0.5.0"])
def test_a_table_is_filled_as_each_of_its_rows_is(release):
    stored = plb_cli.read(DATA / release / "results.csv")
    for row, in_the_table in zip(stored.to_dict("records"), normalised(stored).to_dict("records"), strict=True):
        alone = schema.filled({name: schema.stored(value) for name, value in row.items()})
        del alone["left_sublevel"]  # a truth value, which a table holds as text
        assert {name: repr(schema.rounded(in_the_table[name])) for name in alone} == {
            name: repr(schema.rounded(value)) for name, value in alone.items()
        }
