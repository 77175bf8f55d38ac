"""Rebuild the bundled model from the speech excerpt (see data/README.md)."""

import argparse
import logging
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import sv_gmm
from sv_gmm.corpus.leakage import check_leakage
from sv_gmm.corpus.protocols import hold_out, speaker_protocol
from sv_gmm.corpus.types import Protocol, Utterance
from sv_gmm.model.model import BUNDLED
from sv_gmm.pool import allow_processes

TUNING_SETS = ("dev", "an4", "accent", "children", "phrase")
HOME_SPEAKERS, COMMAND_SPEAKERS = 110, 50
# With an4 and phrase, it meets real strangers who share a room and their words, and not twins.
CALIBRATION = {"rooms": 210, "distortions": 2100, "twins": 0}
CREDIT = [
    "LibriSpeech: Panayotov, Chen, Povey and Khudanpur (2015), CC BY 4.0",
    "Common Voice: Ardila et al. (2020), Mozilla and its contributors, CC0",
    "Speech Commands: Warden (2018), CC BY 4.0",
    "ESC-10 noises: Piczak (2015), CC BY 3.0",
    "Music: Kevin MacLeod, Karissa Hobbs and Mihai Sorohan, CC BY 3.0; US Army Strings",
    "Backgrounds, as edited by Porrumentzio: gezortenplotz, alex36917 and Digifish music, CC BY; "
    "kvgarlic, Falcet, stephan and ezwa",
    "AN4: Carnegie Mellon University (1991), BSD-style licence; calibration only",
    "speechocean762: Zhang et al. (2021), CC BY 4.0; calibration only",
    "Arabic Speech Commands: Ghandoura, Hjabo and Al Dakkak (2021), CC BY 4.0; calibration only",
    "The speech detector and the condition estimator: see recipes/detector and recipes/quality",
]


def read_set(speech: Path, name: str) -> Protocol:
    lists = speech / "lists"
    return sv_gmm.read_protocol(lists / f"{name}.trials", lists / f"{name}.enroll", speech)


def split(speech: Path) -> tuple[list[Utterance], list[Utterance], list[Utterance]]:
    """The training speech, and two groups that are kept from it for calibration.

    The first spoke in several sittings at home. The second all say the same few words.
    """
    lists = (speech / "lists" / f"{name}.list" for name in ("background", "crowd"))
    everyone = [each for path in lists for each in sv_gmm.read_utterances(path, speech)]

    def speakers(corpus: str) -> Counter[str]:
        return Counter(each.speaker for each in everyone if corpus in each.audio.path.parts)

    returning = {name for name, files in speakers("common-voice").items() if files > 1}
    training, home = hold_out(everyone, HOME_SPEAKERS, seed=0, eligible=returning)
    commanders = speakers("speech-commands")
    training, commands = hold_out(training, COMMAND_SPEAKERS, seed=0, eligible=commanders)
    return training, home, commands


def speech_sets(speech: Path) -> tuple[list[Utterance], dict[str, Protocol]]:
    """What the model is trained on, and what it is calibrated on."""
    training, home, commands = split(speech)
    tuning = {name: read_set(speech, name) for name in TUNING_SETS}
    tuning["home"] = speaker_protocol(home, cut=True, max_tests=6)
    tuning["commands"] = speaker_protocol(commands, cut=True, max_tests=6)
    return training, tuning


def settings(speech: Path, scratch: Path) -> dict[str, dict[str, object]]:
    for name in ("noise", "ambience"):
        shutil.copytree(speech / name, scratch / "noise" / name, copy_function=shutil.copyfile)
    folders = {"noise_folder": str(scratch / "noise"), "music_folder": str(speech / "music")}
    return {"augmentation": folders, "calibration": CALIBRATION}


def build(speech: Path, cache: Path | None) -> sv_gmm.Model:
    training, tuning = speech_sets(speech)
    # LibriSpeech and the phrase set both number their speakers.
    training = [replace(each, speaker=f"training {each.speaker}") for each in training]
    for protocol in tuning.values():
        check_leakage(training, protocol)
    with TemporaryDirectory() as scratch, allow_processes():
        config = settings(speech, Path(scratch))
        model = sv_gmm.train(training, config=config, tuning=[*tuning.values()], cache=cache)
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
