"""Train the condition estimator on distorted copies of the background and crowd speech."""

import argparse
from dataclasses import fields
from pathlib import Path

import numpy as np
from examples import examples, sources
from network import fit

from sv_gmm.frontend.quality import CONDITIONS, STOCK, ConditionEstimator

CLIPS = 40_000
EPOCHS = 60
# Chosen on the tuning sets, as README.md explains. A format 1 model is safe under the first two.
ORDINARY = {
    "noise": 1.5,
    "reverberation": 1.5,
    "music": 0.2,
    "hum": 0.25,
    "colouring": 0.6,
    "muffled": 0.32,
    "thin": 0.25,
    "clipping": 0.6,
    "denoiser": 0.45,
    "codec": 0.25,
    "narrowband": 1,
}


def severities(harms, strengths):
    """Each harm as a share of the median harm at strength 1."""
    typical = np.nanmedian(np.where(abs(strengths[:, None] - 1) < 0.1, harms, np.nan), axis=0)
    return (harms / typical).reshape(len(harms), -1)


def train(inputs, harms, narrow, strengths, path):
    targets = np.column_stack([severities(harms, strengths), narrow])
    arrays = fit(inputs, targets, EPOCHS, np.random.default_rng(1))
    arrays.append([ORDINARY[name] for name in CONDITIONS])
    names = [field.name for field in fields(ConditionEstimator)]
    np.savez(path, **{name: np.float16(each) for name, each in zip(names, arrays, strict=True)})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("packages", type=Path, help="the folder of unpacked music packages")
    parser.add_argument("-o", "--output", type=Path, default=STOCK)
    arguments = parser.parse_args()
    paths, sounds = sources(arguments.speech, arguments.packages, held_out=False)
    train(*examples(paths, sounds, CLIPS, np.random.default_rng(0)), arguments.output)


if __name__ == "__main__":
    main()
