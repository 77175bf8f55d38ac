"""One module for each kind of work, timed on both sides and checked for agreement."""
