"""The trained system and its file. Inference only."""
