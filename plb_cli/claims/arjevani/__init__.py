"""The claims of Arjevani et al., "Lower bounds for non-convex stochastic optimization". A bare number is a lemma."""

from plb_cli.claims.arjevani import chain, oracles
from plb_cli.claims.evidence.base import Theorem

SECTIONS = [chain.SECTION, oracles.SECTION]

_USES = {
    "Thm1": "1 2 3",
    "Thm2": "1 2 4 10",
    "Thm3": "6 7 10",
    "2": "Obs2",
    "3": "2",
    "4": "2 A.2 Obs1",
    "5": "1 12",
    "6": "2 5 13",
    "7": "2 4 14",
    "8": "2 15 C.1 Obs2",
    "9": "1 2 3",
    "10": "11",
    "14": "13",
    "15": "Obs1",
}
USES = {f"arjevani:{id}": " ".join(f"arjevani:{used}" for used in uses.split()) for id, uses in _USES.items()}
"""The statements that the proof of each statement uses."""

_TIES = ("compiled:arjevani-loop", "compiled:arjevani", "ours:printed-arjevani")
THEOREMS = [
    Theorem(id="arjevani:Thm1", title="Arjevani et al., Theorem 1, ε⁻⁴", methods="zero-respecting methods", ties=_TIES),
    Theorem(id="arjevani:Thm2", title="Arjevani et al., Theorem 2, ε⁻³", methods="zero-respecting methods", ties=_TIES),
    Theorem(
        "arjevani:Thm3",
        "Arjevani et al., Theorem 3, all methods",
        None,
        our_proof=("ours:classes-rate", "compiled:classes", "ours:printed-nonconvex"),
        our_proof_adds="The proof on nonconvex gives both rates in a dimension that runs, "
        "for all methods that see only gradients",
    ),
]
