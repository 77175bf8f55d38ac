"""Recording an enrolment from the microphone, with a meter."""

from collections.abc import Iterator

import numpy as np

from sv_gmm.arrays import Floats
from sv_gmm.cli.terminal import say
from sv_gmm.errors import NoSpeechError
from sv_gmm.frontend.audio import Signal
from sv_gmm.frontend.detector import SpeechDetector
from sv_gmm.speakers.enrolment import ENOUGH_SECONDS

_NAME = "<microphone>"
_WANTED_SECONDS = 1.5 * ENOUGH_SECONDS
_PATIENCE_SECONDS, _STEP_SECONDS = 15, 1
_METER_DB = 60


def record_enough(detector: SpeechDetector, device: str | None) -> Signal:
    """Record until there is plenty of speech, or the speaker has long been silent."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress

    from sv_gmm.frontend.live import microphone
    from sv_gmm.frontend.utterances import utterances

    console = Console(stderr=True)
    meter = Progress("{task.description}", BarColumn(), console=console, transient=True)
    level = meter.add_task("Level", total=_METER_DB)
    speech = meter.add_task("Speech", total=_WANTED_SECONDS)
    blocks: list[Floats] = []
    seconds = last_heard = 0.0

    def metered() -> Iterator[Floats]:
        now = 0.0
        for block in chunks:
            blocks.append(block)
            meter.update(level, completed=_METER_DB + 20 * np.log10(np.abs(block).max() + 1e-3))
            yield block
            if (now := now + len(block) / rate) > last_heard + _PATIENCE_SECONDS:
                return

    with microphone(device) as (chunks, rate):
        say(f"speak as you usually would, for about {1.3 * _WANTED_SECONDS:.0f} s")
        with meter:
            for each in utterances(metered(), rate, detector, longest=_STEP_SECONDS):
                seconds, last_heard = seconds + each.speech_seconds, each.end
                meter.update(speech, completed=seconds)
                if seconds >= _WANTED_SECONDS:
                    break
    if not seconds:
        raise NoSpeechError(f"{_NAME}: no speech in {_PATIENCE_SECONDS} s; is it muted?")
    return Signal(np.concatenate(blocks)[:, 0], rate, _NAME)
