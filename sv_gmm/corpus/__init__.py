"""Folders, lists and Kaldi directories, read as utterances and trials."""
