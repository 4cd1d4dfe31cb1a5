"""`plb verify` passes on the constructions, gives a true verdict, and fails when one is broken."""

import re

import pytest

import plb_cli
from plb_cli.claims import table
from plb_cli.claims.checking import verify
from plb_cli.families.arjevani import tables
from tests.claims.faults import EXPOSES, PATCHES, forget
from tests.paths import ROOT


@pytest.mark.parametrize("constants", ["paper", pytest.param("certified", marks=pytest.mark.slow)])
def test_every_claim_holds_and_the_report_fits_a_screen(plb, rows, constants):
    result = plb(f"verify --quick --constants {constants} --jobs 1 --out claims.csv")
    found = {row["claim"]: row for row in rows("claims.csv")}
    assert len(found) == len(table.CLAIMS)
    assert {row["status"] for row in found.values()} == {"holds", "erratum", "remark", "not-checkable"}
    for id, least, proved in (("C.2(A)", 1.48, 1.488), ("D.16(3)", 48.9, 50), ("D.16(4)", 22.7, 23.52)):
        assert least <= float(found[id]["found"]) <= proved
    assert [id for id, row in found.items() if row["found"] and not row["found_is"]] == []
    assert {row["evidence"] for row in found.values() if row["basis"] == "proved"} == {"interval", "exact"}

    lines = result.stdout.splitlines()
    assert lines[0].startswith("Theorem 3.1")
    assert len(lines) <= 50
    assert max(map(len, lines)) <= 100
    assert found["D.18:E3"]["status"] == "remark"
    count = sum(row["status"] == "erratum" for row in found.values())
    assert f"{count} errata" in lines[-2]
    assert f"{count} [errata]" in (ROOT / "README.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_main_theorem_shows_what_it_rests_on(plb, monkeypatch):
    text = " ".join(plb("verify --quick --claim 4.1").stdout.split())
    assert text.endswith("checked for zero-respecting methods only.")
    assert text.index("in the text that we had its proof has a gap") < text.index("stands for zero-respecting methods")
    assert "The proof on tapered repairs it for all methods; it is ours, and not peer reviewed" in text
    assert all(words in text for words in ("erratum: E1", "erratum: E2", "not checkable: D.13", "compiled:gated"))
    monkeypatch.setattr(*PATCHES["yfl smoothness too small"])
    assert "IN DOUBT, as these fail: C.8(2)" in plb("verify --quick --claim 3.1", 1).stdout


def test_every_numbered_statement_of_both_papers_is_listed():
    last = {"2": 8, "3": 4, "4": 3, "A": 1, "B": 1, "C": 14, "D": 22}
    numbers = [f"{section}.{k}" for section, count in last.items() for k in range(1, count + 1)]
    numbers += [f"arjevani:{name}" for name in (*range(1, 16), "Obs1", "Obs2", "Thm1", "Thm2", "Thm3", "Def2")]
    assert [number for number in numbers if not table.parts(number)] == []
    for statement in table.USES:
        assert all(table.parts(each) for each in (statement, *table.uses(statement)))
    for page in (ROOT / "docs").glob("*.md"):
        for id in re.findall(
            r"`([A-D]\.\d[^`]*|[2-4]\.\d(?::[^`]+)?|(?:arjevani|ours|compiled):[^`]+)`",
            page.read_text(encoding="utf-8"),
        ):
            assert table.select([id])


def test_selecting_claims():
    assert [claim.id for claim in table.select(["c.8"])] == ["C.8(1)", "C.8(2)", "C.8(3)", "C.8(4)"]
    assert [claim.id for claim in table.select(["C.1", "E1"])] == ["C.1", "D.20:E1"]


@pytest.mark.slow
def test_the_table_in_python_is_the_same_with_workers():
    alone = plb_cli.verify("D.3", quick=True)
    assert set(alone["uses"]) >= {"D.2"}
    assert alone.equals(plb_cli.verify("D.3", quick=True, jobs=2))


@pytest.mark.slow
def test_exponents_near_the_ends_of_the_range():
    found = plb_cli.verify(alpha=[1.001, 1.999], quick=True)
    assert found[found["status"] == "fails"]["claim"].tolist() == []


def test_every_checkable_claim_has_a_fault_that_makes_it_fail():
    exposed = {id for ids in EXPOSES.values() for id in ids}
    assert [claim.id for claim in table.CLAIMS if claim.check and claim.id not in exposed] == []


@pytest.mark.parametrize("fault", PATCHES)
@pytest.mark.slow
def test_a_planted_fault_fails_its_claims(fault):
    tables.table()  # made before the fault, as it is in a real run
    chosen = [claim for claim in table.CLAIMS if claim.id in EXPOSES[fault]]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(*PATCHES[fault])
        forget()
        results = verify(chosen, constants="certified", quick=True)
    forget()
    assert {result.claim.id for result in results if result.status == "fails"} == set(EXPOSES[fault])
    assert "error" not in [result.finding.found for result in results]
