"""Telling telephone-band audio from wideband audio, whatever the header says."""

import numpy as np

from sv_gmm.frontend.speech import Detection, runs

_WIDEBAND_HZ = 5550.0  # Just past what an 11 kHz file can hold.
_TELEPHONE_RATE = 8000
_OVER_NOISE = 1.6
_OVER_IMAGES = 2.0
_MIN_SHARE = 10**-3.5  # Of a frame's power; mu-law's own noise stays under it.
_MIN_SHARE_IF_LOUD = 0.03  # Clipping spreads the loudest frames over the whole band.
_LOUD = 0.3  # Of the speech level.
_FAINT = 0.01
_MIN_RUN_FRAMES = 3
_MIN_WIDE_FRAMES = 0.005  # Of the speech frames.


def is_narrowband(found: Detection, rate: int) -> bool:
    """Whether no speech shows above 5.5 kHz. `rate` is the lowest that the audio passed through.

    Upsampled audio is seldom empty up there, so power counts only beyond what steady noise,
    quantisation, clipping and crude resampling can explain.
    """
    high = found.edges[:-1] >= _WIDEBAND_HZ
    if rate / 2 <= _WIDEBAND_HZ or not high.any():
        return True
    # Linear interpolation from 8 kHz mirrors each frequency f to 8000 - f, weakened by this much.
    centres = (found.edges[:-1] + found.edges[1:]) / 2
    mirrored = centres < _TELEPHONE_RATE - found.edges[:-1][high][0]
    image_gain = mirrored * np.tan(np.pi * centres * mirrored / (2 * _TELEPHONE_RATE)) ** 4
    sums = np.array([high, image_gain, np.ones_like(high)], np.float32)
    treble, images, power = sums @ found.bands
    treble_noise, _, noise = sums @ found.noise
    share = np.where(power - noise > _LOUD * found.level, _MIN_SHARE_IF_LOUD, _MIN_SHARE)
    explained = np.maximum(share * (power + _FAINT * found.level), _OVER_IMAGES * images)
    wide = (treble > _OVER_NOISE * treble_noise) & (treble - treble_noise > explained)
    n_wide = np.count_nonzero(runs(wide & found.speech, _MIN_RUN_FRAMES))
    return bool(n_wide <= _MIN_WIDE_FRAMES * np.count_nonzero(found.speech))
