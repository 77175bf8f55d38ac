"""The trained system and its file. Inference only."""

from pathlib import Path

BUNDLED = Path(__file__).parents[1] / "data" / "model.npz"
