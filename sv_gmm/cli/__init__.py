"""The command line: parsing and printing only."""

from sv_gmm.cli.process import main

__all__ = ["main"]
