"""Telling telephone-band audio from wideband audio, whatever the header says."""

import numpy as np

from sv_gmm.arrays import Floats
from sv_gmm.frontend.speech import Detection, runs

_WIDEBAND_HZ = 5550.0  # Just past what an 11 kHz file can hold.
_TELEPHONE_RATE = 8000
_OVER_NOISE = 1.6
_MIN_SHARE = 10**-3.5  # Of a frame's power; mu-law's own noise stays under it.
_MIN_SHARE_IF_LOUD = 0.03  # Clipping spreads the loudest frames over the whole band.
_LOUD = 0.3  # Of the speech level.
_FAINT = 0.01
_MIN_RUN_FRAMES = 3
_MIN_WIDE_FRAMES = 0.005  # Of the speech frames.
_IMAGE_TOLERANCE = 2.5
_MIN_IMAGE_FRAMES = 0.85  # Of the frames with treble.


def is_narrowband(found: Detection, rate: int) -> bool:
    """Whether no speech shows above 5.5 kHz. `rate` is the lowest that the audio passed through.

    Upsampled audio is seldom empty up there, so power counts only beyond what steady noise,
    quantisation, clipping and crude resampling can explain.
    """
    high = found.edges[:-1] >= _WIDEBAND_HZ
    if rate / 2 <= _WIDEBAND_HZ or not high.any():
        return True
    sums = np.array([high, _image_gains(found.edges), np.ones_like(high)], np.float32)
    treble, images, power = sums @ found.bands
    treble_noise, _, noise = sums @ found.noise
    share = np.where(power - noise > _LOUD * found.level, _MIN_SHARE_IF_LOUD, _MIN_SHARE)
    wide = treble - treble_noise > share * (power + _FAINT * found.level)
    wide = runs(wide & found.speech & (treble > _OVER_NOISE * treble_noise), _MIN_RUN_FRAMES)
    if np.count_nonzero(wide) <= _MIN_WIDE_FRAMES * np.count_nonzero(found.speech):
        return True
    ratios = images[wide] / (treble[wide] - treble_noise)
    is_image = (ratios > 1 / _IMAGE_TOLERANCE) & (ratios < _IMAGE_TOLERANCE)
    return bool(is_image.mean() > _MIN_IMAGE_FRAMES)


def _image_gains(edges: Floats) -> Floats:
    """How much of each band linear interpolation from 8 kHz mirrors into the treble."""
    centres = (edges[:-1] + edges[1:]) / 2
    mirrored = centres * (_TELEPHONE_RATE - centres > _WIDEBAND_HZ)
    return np.asarray(np.tan(np.pi * mirrored / (2 * _TELEPHONE_RATE)) ** 4)
