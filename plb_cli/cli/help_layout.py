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

INSTANCES = {
    "Instances to start with, each one fixed function with a proved floor": {
        "tapered": "alpha-PL, for alpha from 1 to 2",
        "nonconvex": "smooth; the goal is a small gradient",
        "nonconvex-mss": "the same, with mean-squared smooth noise",
        "file.py:name": "your own function or model, without a floor",
    },
    "To test a claimed rate, beside one of those": {"skewed": "a bowl with lopsided noise, without a floor"},
    "The paper's chains, built anew for each eps": {
        "yfl": "exact gradients (Theorem 3.1), after Yue, Fang and Lin",
        "gated": "noisy gradients (Theorem 4.1)",
    },
    "The paper's examples, without a floor": {
        "example-2.4": "convex, at alpha = 1",
        "example-A.1": "non-convex, at alpha = 1",
        "example-B.1": "a power of the distance, on which GD is as slow as the class allows",
    },
    "Those of Arjevani et al., built anew for each eps": {
        "arjevani-bv": "bounded variance: eps^-4",
        "arjevani-mss": "mean-squared smooth noise: eps^-3",
        "arjevani-sl": "gradients of random functions: eps^-3",
        "arjevani-active": "the method picks its samples: eps^-4",
        "quadratic": "estimating a mean: eps^-2",
    },
    "Ours, for single questions": {
        "yfl-stack": "twelve yfl chains as one fixed function",
        "gated-mss": "alpha-PL with mean-squared smooth noise",
        "quadratic-pl": "estimating a mean, within the alpha-PL class",
    },
}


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
        for heading, lines in INSTANCES.items():
            with formatter.section(heading):
                formatter.write_dl([(f"{name:<15}", line) for name, line in lines.items()])
        if any(option.name == "method" for option in self.params):
            from plb_cli.methods import METHODS

            with formatter.section("Methods"):
                names = textwrap.wrap(", ".join(METHODS), formatter.width - 2, break_on_hyphens=False)
                formatter.write("".join(f"  {line}\n" for line in names))
