"""Why a true speaker may have been rejected, and what would help."""

import numpy as np

from sv_gmm.frontend.features import Features
from sv_gmm.frontend.quality import ADVICE, CONDITIONS, NARROWBAND, worst_excess
from sv_gmm.model.voices import SpeakerModels

ENOUGH_TEST_SECONDS, ENOUGH_ENROLMENT_SECONDS = 2.0, 6.0
"""Of speech. Below these, rejections rise quickly."""

HARMFUL = np.where(np.arange(len(CONDITIONS)) == NARROWBAND, 0.5, 0.35)
"""The severities past which a condition costs true speakers many rejections."""


def advise(speaker: SpeakerModels, test: Features) -> str | None:
    """One sentence on the likeliest cause, or None if both sides are long and clear enough."""
    if condition := worst_excess(test.conditions, HARMFUL):
        cause, remedy = ADVICE[condition]
        return f"the speech is {cause}; {remedy}"
    if test.speech_seconds < ENOUGH_TEST_SECONDS:
        return f"{test.speech_seconds:.1f} s of speech is little; speak for 5 s or more"
    if (seconds := speaker.speech_seconds.item()) < ENOUGH_ENROLMENT_SECONDS:
        return f"the speaker is known from only {seconds:.1f} s of speech; enrol 15 s or more"
    if condition := worst_excess(speaker.conditions[0], HARMFUL):
        cause, remedy = ADVICE[condition]
        return f"the enrolled speech is {cause}; {remedy}, and enrol again"
    return None
