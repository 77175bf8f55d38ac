"""The command line: parsing and printing only."""

from sv_gmm.cli.entry import main

__all__ = ["main"]
