"""Store librosa's mel filters for the presets. Run it after changing a preset's front end."""

import numpy as np

from sv_gmm import Config
from sv_gmm.frontend.filters import STOCK
from sv_gmm.model.config import PRESETS

if __name__ == "__main__":
    subsystems = [each for preset in PRESETS for each in Config.of(preset=preset).subsystems]
    filters = [each.front_end.filters for each in subsystems]
    np.savez_compressed(STOCK, **{each.key: each.mel_from_librosa() for each in filters})
