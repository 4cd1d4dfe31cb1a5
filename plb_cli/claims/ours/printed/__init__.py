"""Every number that plb gives as proved, worked out again from the manual's formula."""

from plb_cli.claims.ours.printed import instances, methods
from plb_cli.claims.ours.printed.comparing import SECTION

__all__ = ["SECTION", "instances", "methods"]
