"""What a family is there for. `--help` lists the instances under these headings."""

from enum import Enum


class Purpose(Enum):
    """In the order of the help text."""

    FIRST_CHOICE = "Instances to start with, each one fixed function with a proved floor"
    TEST_OF_A_CLAIM = "To test a claim, beside one of those"
    PAPERS_CHAIN = "The paper's chains, built anew for each eps"
    PAPERS_EXAMPLE = "The paper's examples, without a floor"
    ARJEVANI = "Those of Arjevani et al., built anew for each eps"
    SINGLE_QUESTION = "Ours, for single questions"
