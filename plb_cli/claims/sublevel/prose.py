"""The numbered definitions and remarks, which give nothing to run."""

from plb_cli.claims.evidence.base import Section

SECTION = Section("Definitions and remarks")

for _id, _subject in {
    "2.3": "the class of smooth functions that are α-PŁ on their sublevel set (theory.Problem)",
    "2.6": "deterministic first-order methods",
    "2.7": "the oracle of bounded variance",
    "2.8": "stochastic first-order methods",
    "C.6": "zero-chains; C.7 checks one",
    "D.1": "probability-q zero-chains; D.12(2) checks one",
}.items():
    SECTION.not_checkable(_id, f"Defines {_subject}.", "it is a definition.")

for _id, _subject in {
    "2.2": "how Theorem 2.1 relates to local obstructions",
    "3.3": "Theorem 3.1 and Proposition 3.2 together",
    "3.4": "why the case α = 1 does not contradict acceleration on convex functions",
    "4.2": "the upper bounds for SGD; the claims under 'ours' answer its question",
    "4.3": "higher-order regularity",
    "C.14": "the dimension that the construction needs; see E5",
    "D.5": "what Lemma D.4 means",
    "D.14": "the oracle of Lemma D.13",
    "D.22": "the range of ε",
}.items():
    SECTION.not_checkable(_id, f"A remark on {_subject}.", "it is commentary.")
