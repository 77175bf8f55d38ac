"""Train the speech detector. README.md says what to install and fetch first."""

import argparse
from dataclasses import asdict
from pathlib import Path

import material
import network
import numpy as np
import torch
from mixing import Mixer

import sv_gmm


def main():
    stock = Path(sv_gmm.__file__).parent / "data" / "detector.npz"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path, help="the folder of real speech")
    parser.add_argument("packages", type=Path, help="the folder of unpacked Debian packages")
    parser.add_argument("--updates", type=int, default=11000)
    parser.add_argument("-o", "--output", type=Path, default=stock)
    options = parser.parse_args()

    torch.set_num_threads(1)  # The matrices are too small to gain from more.
    torch.set_flush_denormal(True)
    sounds = material.gather(options.speech, options.packages, np.random.default_rng(0))
    detector = network.train(Mixer(sounds, np.random.default_rng(1)), options.updates)
    np.savez(options.output, **asdict(detector))


if __name__ == "__main__":
    main()
