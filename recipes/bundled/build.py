"""Rebuild the bundled model from the speech excerpt (see data/README.md)."""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

import sv_gmm
from sv_gmm.corpus.leakage import check_leakage
from sv_gmm.corpus.types import Protocol
from sv_gmm.model.model import BUNDLED

TUNING_SETS = ("dev", "an4", "accent")
ROOMS = 16
CREDIT = [
    "LibriSpeech: Panayotov, Chen, Povey and Khudanpur (2015), CC BY 4.0",
    "Speech Commands: Warden (2018), CC BY 4.0",
    "ESC-10 noises: Piczak (2015), CC BY 3.0",
    "AN4: Carnegie Mellon University (1991), BSD-style licence; thresholds only",
    "speechocean762: Zhang et al. (2021), free for any use; thresholds only",
]


def read_set(speech: Path, name: str) -> Protocol:
    lists = speech / "lists"
    return sv_gmm.read_protocol(lists / f"{name}.trials", lists / f"{name}.enroll", speech)


def build(speech: Path, cache: Path | None) -> sv_gmm.Model:
    background = sv_gmm.read_utterances(speech / "lists" / "background.list", speech)
    tuning = [read_set(speech, name) for name in TUNING_SETS]
    for protocol in tuning:
        check_leakage(background, protocol)
    config = {
        "augmentation": {"noise_folder": str(speech / "noise")},
        "calibration": {"rooms": ROOMS},
    }
    model = sv_gmm.train(background, config=config, tuning=tuning, cache=cache)
    return replace(model, provenance={**model.provenance, "credit": CREDIT})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path, help="the folder that holds lists/ and noise/")
    parser.add_argument("-o", "--output", type=Path, default=BUNDLED)
    parser.add_argument("--cache", type=Path, help="keep features and checkpoints here")
    options = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    build(options.speech, options.cache).save(options.output)
    print(f"{options.output}: {options.output.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
