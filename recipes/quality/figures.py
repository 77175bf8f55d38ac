"""Print the README's tables: the estimator on held-out distortions, and on real speech."""

import argparse
from pathlib import Path

import numpy as np
from examples import FRAMING, HARMS, RATE, listed, read, sources, spectra, speech_in, upsampled

from sv_gmm.frontend.augment import telephone
from sv_gmm.frontend.distortions import Distortion
from sv_gmm.frontend.quality import ConditionEstimator

SETS = ("dev", "an4", "accent", "children", "phrase", "eval")
STRENGTHS = (0.25, 0.5, 0.75, 1, 1.5)
CLIPS = 40
ESTIMATOR = ConditionEstimator.stock()


def judge(clips):
    """(clips, conditions) severities, of those clips in which speech is found."""
    summaries = [ESTIMATOR.summarise(p, speech_in(p), FRAMING) for p in map(spectra, clips)]
    return np.array([ESTIMATOR.estimate(each) for each in summaries if each.any()])


def unusual(severities):
    return (severities > ESTIMATOR.ordinary).any(axis=1).mean()


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|")


def real_row(name, clips):
    found = judge(clips)
    row(name, len(found), f"{unusual(found):.1%}", f"{np.mean(found[:, -1] > 0.5):.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("packages", type=Path, help="the folder of unpacked music packages")
    arguments = parser.parse_args()
    rng = np.random.default_rng(1)
    paths, sounds = sources(arguments.speech, arguments.packages, held_out=True)
    clips = [read(path, 4) for path in sorted(set(paths))]

    row("Median severity", *STRENGTHS, "Named at 0.75")
    past_limits = []
    for index, family in enumerate(HARMS):
        found = {
            strength: judge(
                Distortion(family, strength, int(seed)).apply(
                    clips[seed % len(clips)], RATE, sounds, rng
                )
                for seed in rng.integers(1 << 31, size=CLIPS)
            )
            for strength in STRENGTHS
        }
        cells = [f"{np.median(each[:, index]):.2f}" for each in found.values()]
        row(family, *cells, f"{np.mean(found[0.75][:, :-1].argmax(axis=1) == index):.0%}")
        past_limits.append([family, *(f"{unusual(each):.0%}" for each in found.values())])

    row("Past a limit", *STRENGTHS)
    for cells in past_limits:
        row(*cells)

    row("Speech", "Recordings", "Past a limit", "Narrowband")
    for name in SETS:
        real_row(name, map(read, {path for _, path in listed(arguments.speech, f"{name}.trials")}))
    real_row("Single words", map(read, arguments.speech.glob("words/*/*")))
    real_row("Held-out speakers", clips)
    real_row("The same by telephone", (telephone(clip, RATE) for clip in clips))
    real_row("The same from 8 or 11 kHz, disguised", (upsampled(clip, rng) for clip in clips))


if __name__ == "__main__":
    main()
