"""`python -m plb_cli` is `plb`."""

from plb_cli.cli import main

if __name__ == "__main__":
    main(prog_name="plb")
