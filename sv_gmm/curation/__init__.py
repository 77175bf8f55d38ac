"""Which clips are whose: checking the labels of a folder, and grouping clips that have none."""
