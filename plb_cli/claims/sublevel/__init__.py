"""The claims of "Sharp First-Order Lower Bounds under Sublevel α-Polyak-Łojasiewicz Conditions"."""

from plb_cli.claims.evidence.base import Theorem
from plb_cli.claims.sublevel import (
    errata,
    examples,
    gated_bounds,
    gated_chain,
    gated_oracle,
    main_text,
    prose,
    yfl_bounds,
    yfl_chain,
)

SECTIONS = [
    module.SECTION
    for module in (main_text, examples, yfl_chain, yfl_bounds, gated_chain, gated_oracle, gated_bounds, errata, prose)
]

USES = {
    "3.1": "C.13",
    "3.2": "C.3",
    "4.1": "D.21",
    "C.2": "C.1",
    "C.3": "C.2",
    "C.7": "C.4 C.5",
    "C.8": "C.2(A) C.4 C.5",
    "C.9": "C.5 C.7 C.8",
    "C.11": "C.7 C.8 C.9 C.10",
    "C.13": "C.2(B) C.8 C.11 C.12",
    "D.3": "D.2",
    "D.4": "D.3",
    "D.6": "D.2",
    "D.7": "D.2",
    "D.8": "D.3",
    "D.9": "D.6",
    "D.10": "D.7",
    "D.11": "D.8 D.9 D.10",
    "D.12": "D.3",
    "D.16": "D.3 D.4 D.11 D.12 D.13 D.15",
    "D.17": "D.8 D.16",
    "D.18": "D.17",
    "D.20": "C.13",
    "D.21": "D.17 D.18 D.19 D.20",
}
"""The statements that the proof of each statement uses."""

_TAPERED = ("ours:tapered-rate", "compiled:tapered", "ours:printed-tapered")
THEOREMS = [
    Theorem(
        id="3.1",
        title="Theorem 3.1, exact gradients",
        methods="deterministic methods",
        ties=("compiled:yfl-gd", "compiled:yfl", "ours:printed-yfl", "ours:printed-scope"),
        our_proof=_TAPERED,
        our_proof_adds="The proof on tapered extends it to randomised methods",
    ),
    Theorem(
        id="3.2",
        title="Proposition 3.2, the upper bound",
        methods="GD with step 1/L",
        ties=("compiled:yfl-gd", "ours:printed-gd"),
    ),
    Theorem(
        id="4.1",
        title="Theorem 4.1, noisy gradients",
        methods="zero-respecting methods",
        ties=("compiled:gated-loops", "compiled:gated", "ours:printed-gated", "ours:printed-scope"),
        gap="it is about all methods, and in the text that we had its proof has a gap there.",
        our_proof=_TAPERED,
        our_proof_adds="The proof on tapered repairs it for all methods",
    ),
]
