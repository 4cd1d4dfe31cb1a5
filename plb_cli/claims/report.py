"""The results of `verify` in words."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

from plb_cli.analysis import tables
from plb_cli.claims import table
from plb_cli.claims.checking import Result
from plb_cli.claims.evidence.base import CONSTRUCTION, PROVED, SEARCHED, Claim, Theorem

EARLIER_TEXT = (
    "All this concerns an earlier text of the paper by Masiha, Kiyavash and Thiran. Others cite a version 3, of August "
    "2026, which we have not seen."
)
NO_VALUES = "The oracle of Arjevani et al. also returns function values. Our noisy oracles give only gradients."

WIDTH = 100
Results = Mapping[str, Result]
"""By the claim's id."""


def _fill(text: str, first: int = 2, later: int = 4) -> str:
    indents = {"initial_indent": " " * first, "subsequent_indent": " " * later}
    return textwrap.fill(text, WIDTH, break_on_hyphens=False, **indents)  # type: ignore[arg-type]


def _number(value: float | str, digits: int = 9) -> str:
    return value if isinstance(value, str) else f"{value:.{digits}g}"


def _short(result: Result) -> str:
    """E1 for D.20:E1, and Lemma 5 for arjevani:5."""
    id = result.claim.id
    if result.claim.section == "Errata" and result.claim.kind != "holds":
        return id.rpartition(":")[2]
    own = id.removeprefix("arjevani:")
    return f"Lemma {own}" if own != id and own[0].isdigit() else own


def _evidence(results: Sequence[Result]) -> str:
    counts = Counter(result.claim.basis for result in results if result.status == "holds")
    return ", ".join(f"{counts[basis]} {basis}" for basis in (PROVED, SEARCHED, CONSTRUCTION) if counts[basis])


def _with_status(status: str, support: Sequence[Result]) -> str:
    return ", ".join(_short(result) for result in support if result.status == status)


def verdict(theorem: Theorem, results: Results) -> str:
    """For which methods a theorem stands, on what evidence, with which errata, and what our own proof adds."""
    published = _among(results, table.support([theorem.id, *theorem.ties]))
    ours = _among(results, table.support(theorem.our_proof))
    failed, errata, unchecked = (_with_status(status, published) for status in ("fails", "erratum", "not-checkable"))
    stands = f"stands for {theorem.methods}." if theorem.methods else "rests on the paper's proof."
    opening = f"IN DOUBT, as these fail: {failed}." if failed else theorem.gap or stands
    sentences = [f"That proof {stands}"] if theorem.gap and not failed else []
    sentences += [f"Its steps: {_evidence(published)}.", f"Errata in it: {errata}." if errata else "No erratum."]
    if unchecked:
        sentences.append(f"Not checkable{', and needed for all methods' if theorem.methods else ''}: {unchecked}.")
    if our_failed := _with_status("fails", ours):
        sentences.append(f"Our own proof is IN DOUBT, as these fail: {our_failed}.")
    elif ours:
        sentences.append(f"{theorem.our_proof_adds}; it is ours, and not peer reviewed: {_evidence(ours)}.")
    return f"{_fill(f'{theorem.title}: {opening}', 0, 2)}\n{_fill(' '.join(sentences), 2, 2)}"


def tree(theorem: Theorem, results: Results) -> str:
    """Each statement above those that its proof uses."""
    seen: set[str] = set()

    def lines(statement: str, depth: int) -> Iterator[str]:
        if statement in seen:
            return
        seen.add(statement)
        own = [results[claim.id] for claim in table.parts(statement)]
        marks = {"fails": "FAILS", "erratum": "erratum", "remark": "remark", "not-checkable": "not checkable"}
        flagged = [f"{marks[result.status]}: {_short(result)}" for result in own if result.status in marks]
        again = [used for used in table.uses(statement) if used in seen]
        words = [_evidence(own), *flagged, f"also uses {', '.join(again)}" if again else ""]
        yield _fill(f"{statement}  {'; '.join(filter(None, words))}", 2 * depth, 2 * depth + 6)
        for used in table.uses(statement):
            yield from lines(used, depth + 1)

    tops = theorem.id, *theorem.ties, *theorem.our_proof
    return "\n".join(line for top in tops for line in lines(top, 1))


def constants(results: Results) -> str:
    """The constants beside the extremes found, in two columns. The sign says how the two must stand."""
    signs = {"at most": "≥", "at least": "≤"}
    cells = []
    for result in results.values():
        if result.claim.constant and (finding := result.finding):
            stated = _number(finding.stated, 5)
            found = _number(finding.found, 5)
            sign = signs.get(finding.relation, "")
            cells.append(f"{result.claim.constant:<25} {stated:>7} {sign:1} {found:<8}")
    heading = f"{'Constant':<25} {'stated':>7}   {'found':<8}"
    half = (len(cells) + 1) // 2
    rows = [(heading, heading), *zip_longest(cells[:half], cells[half:], fillvalue="")]
    return "\n".join(f"{left}      {right}".rstrip() for left, right in rows)


def errata(results: Results) -> str:
    """The first sentence of each erratum and remark."""
    lines = []
    for result in results.values():
        if result.status in ("erratum", "remark"):
            name = f"{result.status.capitalize()} {_short(result)}"
            name += " of Arjevani et al." if result.claim.id.startswith("arjevani") else ""
            lines.append(
                textwrap.shorten(f"{name}: {result.claim.statement.split('. ')[0]}.", WIDTH, placeholder=" ...")
            )
    return "\n".join(lines)


def totals(results: Results) -> str:
    """How many claims have each status, ours apart from the papers'."""
    words = {
        "holds": "hold",
        "fails": "FAIL",
        "erratum": "errata",
        "remark": "remark(s)",
        "not-checkable": "not checkable",
    }
    sentences = []
    for whose, is_ours in (("The papers' claims", False), ("Ours", True)):
        counts = Counter(result.status for id, result in results.items() if (id in table.OURS) == is_ours)
        if counts:
            sentences.append(
                f"{whose}: {', '.join(f'{counts[key]} {word}' for key, word in words.items() if counts[key])}."
            )
    return " ".join(sentences)


def detail(result: Result) -> str:
    """One claim with its numbers and its witness."""
    claim = result.claim
    finding = result.finding
    lines = [claim.statement]
    if finding:
        lines.append(f"found: {_number(finding.found)}, {result.found_is}")
        source = "claimed" if claim.kind == "holds" else "in the paper"
        lines.append(" ".join(filter(None, [f"{source}:", finding.relation, _number(finding.stated)])))
        lines += f"witness: {finding.witness}".splitlines() if finding.witness else []
    if used := table.uses(table.statement_of(claim)):
        lines.append(f"its proof uses: {', '.join(used)}")
    basis = f": {claim.basis}" if result.status == "holds" else ""
    heading = f"{claim.id}  {result.status}" + (f" ({claim.evidence}{basis})" if finding else "")
    return "\n".join([heading, *map(_fill, lines)])


def overview(results: Results) -> list[str]:
    """The report of a run of every claim."""
    verdicts = "\n".join(verdict(theorem, results) for theorem in table.THEOREMS)
    failed = [detail(result) for result in results.values() if result.status == "fails"]
    hint = "For detail: plb verify --claim 4.1, --claim C.8 or --claim E1."
    verdicts += f"\n{NO_VALUES}"
    return [
        verdicts,
        constants(results),
        errata(results),
        *failed,
        f"{_fill(EARLIER_TEXT, 0, 0)}\n{totals(results)}\n{hint}",
    ]


def on_request(names: Sequence[str], results: Results) -> list[str]:
    """The report of `--claim`: for a main theorem its verdict and its tree, and the detail of what was named."""
    theorems = table.theorems_named(names)
    others = [name for name in names if not table.theorems_named([name])]
    shown = {claim.id for claim in (table.select(others) if others else ())}
    shown |= {claim.id for theorem in theorems for claim in table.parts(theorem.id)}
    details = [detail(result) for id, result in results.items() if id in shown or result.status == "fails"]
    trees = [f"{verdict(theorem, results)}\n\n{tree(theorem, results)}" for theorem in theorems]
    papers = [id for id in results if id not in table.OURS]
    notices = [NO_VALUES] * any(theorem.id.startswith("arjevani") for theorem in theorems)
    notices += [_fill(EARLIER_TEXT, 0, 0)] * any(not id.startswith("arjevani") for id in papers)
    return [*trees, *details, "\n".join([*notices, totals(results), *(_in_short(each, results) for each in theorems)])]


def _in_short(theorem: Theorem, results: Results) -> str:
    """The last line on a theorem names the statement that was checked, which may be narrower than the paper's."""
    if any(results[claim.id].status == "fails" for claim in table.support([theorem.id, *theorem.ties])):
        return f"{theorem.title}: IN DOUBT."
    return f"{theorem.title}: " + (
        f"checked for {theorem.methods} only." if theorem.methods else "not checkable as published."
    )


def for_readers(results: Sequence[Result]) -> tables.Report:
    """One line a claim, for Markdown or LaTeX."""
    lines = []
    for result in results:
        claim = result.claim
        finding = result.finding
        stated, found = (_number(finding.stated, 5), _number(finding.found, 5)) if finding else ("", "")
        basis = claim.basis if result.status == "holds" else ""
        lines.append(
            {
                "Claim": claim.id,
                "Status": result.status,
                "Basis": basis or "",
                "Stated": stated,
                "Found": found,
                "Statement": claim.statement,
            }
        )
    return tables.Report([EARLIER_TEXT], tables.columns(lines), details=["Statement"], naming=["Claim"])


def _among(results: Results, claims: Sequence[Claim]) -> list[Result]:
    return [result for result in results.values() if result.claim in claims]
