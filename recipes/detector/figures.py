"""Measure the stock detector beside Silero VAD, on audio that it was not trained on."""

import argparse
from pathlib import Path

import numpy as np
import sources
from material import FRAMING, spectra
from silero_vad import get_speech_timestamps_sequence, load_silero_vad
from synthetic import RATE

from sv_gmm.frontend.augment import add_noise, telephone
from sv_gmm.frontend.detector import SpeechDetector
from sv_gmm.frontend.distortions import Sounds, random_chain

ENOUGH_SECONDS = 0.2
CLIP = 7 * RATE


def clips(paths):
    """Clips of 4 to 7 s from the first 90 s of each file. A shorter sound is padded to 4 s."""
    for path in paths:
        samples = sources.read(path, 90)
        for start in range(0, max(1, len(samples) - 4 * RATE), CLIP):
            clip = samples[start : start + CLIP]
            yield np.pad(clip, (0, max(0, 4 * RATE - len(clip))))


def distorted(samples, rng):
    for distortion in random_chain(rng):
        samples = distortion.apply(samples, RATE, Sounds(), rng)
    return samples


def speech_sets(speech, music):
    rng = np.random.default_rng(0)
    for name in ("eval", "dev", "an4", "accent", "children", "phrase"):
        yield name, map(sources.read, sources.listed(speech, f"{name}.enroll", f"{name}.trials"))
    yield "single words", map(sources.read, sorted(speech.glob("words/*/*")))
    tests = [sources.read(path) for path in sources.listed(speech, "eval.trials")]
    yield "eval, telephone", (telephone(each, RATE) for each in tests)
    for snr_db in (10, 5):
        mixed = (add_noise(each, music[rng.integers(len(music))], snr_db) for each in tests)
        yield f"eval, music {snr_db} dB down", mixed
    yield "eval, random distortions", (distorted(each, rng) for each in tests)


def table(heading, sets, *, is_speech):
    silero = load_silero_vad(sequence=True)
    print(f"\n| {heading} | Files | This detector | Silero VAD |\n|---|---|---|---|")
    for name, recordings in sets:
        seconds = []
        for samples in recordings:
            stream = SpeechDetector.stock().stream(FRAMING)
            frames = stream.push(spectra(samples)).sum() + stream.finish().sum()
            stretches = get_speech_timestamps_sequence(samples, silero)
            seconds.append([frames * FRAMING.hop, sum(s["end"] - s["start"] for s in stretches)])
        wrong = ((np.array(seconds) >= ENOUGH_SECONDS * RATE) != is_speech).sum(axis=0)
        cells = " | ".join(f"{count} ({count / len(seconds):.1%})" for count in wrong)
        print(f"| {name} | {len(seconds)} | {cells} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path, help="the folder of real speech")
    parser.add_argument("packages", type=Path, help="the folder of unpacked Debian packages")
    options = parser.parse_args()
    speech, packages = options.speech, options.packages

    pieces = sorted(speech.glob("music/*"))
    unsung = [path for path in pieces if path.stem != "song"]
    music = list(clips(unsung + sources.music(packages, held_out=True)))
    others = {
        "music, held out": music,
        "music, untouched": clips(sorted(packages.glob(sources.UNTOUCHED_MUSIC))),
        "field recordings": clips(sources.noises(speech, held_out=True)),
        "animals and effects": clips(sources.effects(packages, held_out=True)),
        "a song": clips(path for path in pieces if path not in unsung),
    }
    table("Taken for speech", others.items(), is_speech=False)
    table("Speech refused", speech_sets(speech, music), is_speech=True)


if __name__ == "__main__":
    main()
