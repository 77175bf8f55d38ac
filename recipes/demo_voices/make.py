"""Synthesise the demo's clips with Piper. See README.md beside this file."""

import argparse
from pathlib import Path

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

RATE = 16000
SECONDS = (5.0, 6.0)
ATTEMPTS = 20
VOICES = {
    "linda": "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    "john": "en/en_US/john/medium/en_US-john-medium.onnx",
    "stranger": "en/en_GB/cori/high/en_GB-cori-high.onnx",
}
SENTENCES = {
    "linda": [
        "The ferry leaves the harbour just after sunrise, so please bring a warm jacket with you.",
        "My neighbour grows yellow roses and sweet peas along the fence behind her old workshop.",
        "We measured the kitchen twice, but the new shelves were still a good three inches short.",
    ],
    "john": [
        "A thick fog rolled over the bridge while the night shift was waiting for the early bus.",
        "She packed fresh bread, cheese and a jar of olives "
        "for the long journey through the hills.",
        "Nobody could explain why the village clock always struck thirteen on Thursday evenings.",
    ],
    "stranger": [
        "Good morning, I believe you have a large parcel for me, "
        "which should have come on Tuesday.",
        "The museum shows a huge collection of maps, with voyages marked out in faded purple ink.",
    ],
}


def load_voice(name: str) -> PiperVoice:
    model, settings = (
        hf_hub_download("rhasspy/piper-voices", VOICES[name] + suffix) for suffix in ("", ".json")
    )
    return PiperVoice.load(model, settings)


def speak(voice: PiperVoice, sentence: str) -> np.ndarray:
    """Say a sentence, changing the pace until it lasts as long as a clip should."""
    pace = 1.0
    for _ in range(ATTEMPTS):
        chunks = voice.synthesize(sentence, SynthesisConfig(length_scale=pace, volume=0.7))
        samples = np.concatenate([chunk.audio_float_array for chunk in chunks])
        seconds = len(samples) / voice.config.sample_rate
        if SECONDS[0] <= seconds <= SECONDS[1]:
            return soxr.resample(samples, voice.config.sample_rate, RATE)
        pace *= sum(SECONDS) / 2 / seconds
    raise SystemExit(f"cannot fit into {SECONDS[0]:g} to {SECONDS[1]:g} s: {sentence}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write the clips")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for name, sentences in SENTENCES.items():
        voice = load_voice(name)
        for number, sentence in enumerate(sentences, start=1):
            path = folder / f"{name}-{number}.flac"
            samples = speak(voice, sentence)
            soundfile.write(path, samples, RATE, subtype="PCM_16")
            print(f"{path}: {len(samples) / RATE:.1f} s")


if __name__ == "__main__":
    main()
