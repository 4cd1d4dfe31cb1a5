"""How `--help` is laid out: options in groups, and then the instances and the methods that they can name."""

import textwrap

import click

GROUPS = {
    "What to run": "bound name method",
    "The class": "alpha L tau delta0 sigma2 constants rotate dimension",
    "The goal": "eps sweep budget error",
    "The method's settings": "param step batch schedule tuning best",
    "Seeds": "seed seeds",
}
"""The options under each heading. The rest are about files and processes."""


class GroupedCommand(click.Command):
    """A command whose help groups its options, and ends with the names that they take."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        left = {str(option.name): option.get_help_record(ctx) for option in self.get_params(ctx)}
        groups = {}
        for heading, names in GROUPS.items():
            groups[heading] = [left.pop(name, None) for name in names.split()]
        groups["Files and processes"] = list(left.values())
        for heading, records in groups.items():
            if any(records):
                with formatter.section(heading):
                    formatter.write_dl(list(filter(None, records)))

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from plb_cli.core.purpose import Purpose
        from plb_cli.families import FAMILIES

        for purpose in Purpose:
            lines = {name: family.summary for name, family in FAMILIES.items() if family.purpose is purpose}
            if purpose is Purpose.FIRST_CHOICE:
                lines["file.py:name"] = "your own function or model, without a floor"
            with formatter.section(purpose.value):
                formatter.write_dl([(f"{name:<15}", line) for name, line in lines.items()])
        if any(option.name == "method" for option in self.params):
            from plb_cli.methods import METHODS

            with formatter.section("Methods"):
                names = textwrap.wrap(", ".join(METHODS), formatter.width - 2, break_on_hyphens=False)
                formatter.write("".join(f"  {line}\n" for line in names))
