"""Measure `diarize` beside Resemblyzer with spectral clustering, and the several-voices check."""

import argparse
import subprocess
from collections.abc import Sequence
from dataclasses import asdict
from itertools import product
from pathlib import Path

import numpy as np
from errors import Errors, errors
from material import KINDS, conversations, meetings
from voices import names_table, several_voices_table

import sv_gmm
from benchmarks.peers import spectral
from sv_gmm.corpus.rttm import Turn

Talks = Sequence[tuple[Path, list[Turn]]]

_HERE = Path(__file__).resolve().parent
_PEER_CHOICES = (1, 2), (0.1, 0.15, 0.2, 0.25, 0.3, 0.4), (1, 2, 3), (0.3, 0.6, 1.0)


def our_errors(talks: Talks, model: sv_gmm.Model) -> Errors:
    return errors((truth, sv_gmm.diarize(path, model=model)) for path, truth in talks)


def peer_errors(talks: Talks, python: str, settings: spectral.Settings) -> Errors:
    if unheard := [path for path, _ in talks if not path.with_suffix(".npz").exists()]:
        command = [python, "-m", "recipes.diarization.peer", *unheard]
        subprocess.run(command, cwd=_HERE.parents[1], check=True)

    def turns(path: Path) -> list[Turn]:
        with np.load(path.with_suffix(".npz")) as heard:
            windows = (heard[name][:: settings.stride] for name in ("vectors", "centres"))
            found = spectral.turns(*windows, heard["speech"][settings.strictness], settings)
        return [Turn(*each) for each in found]

    return errors((truth, turns(path)) for path, truth in talks)


def choose_for_peer(talks: Talks, python: str) -> None:
    """Print the peer's best settings, by one setting after another, twice over."""
    best = asdict(spectral.Settings())
    for _, (name, values) in product(range(2), zip(best, _PEER_CHOICES, strict=True)):
        tried = {
            each: peer_errors(talks, python, spectral.Settings(**best | {name: each})).total
            for each in values
        }
        best[name] = min(tried, key=tried.__getitem__)
        print(name, ", ".join(f"{each}: {error:.1%}" for each, error in tried.items()), flush=True)
    print(spectral.Settings(**best))


def turns_table(options: argparse.Namespace, model: sv_gmm.Model) -> None:
    made = options.speech, options.work
    print(
        "| Speech | Wrong speaker | Count right | One found as one | Error | Peer's error |", end=""
    )
    print(" Peer's wrong speaker | Peer's count right |\n" + "|---" * 8 + "|")
    for name in (*KINDS, "meetings"):
        alone = ""
        if name == "meetings":
            talks = meetings(*made)
        elif talks := conversations(*made, name, options.part, options.count):
            lone = conversations(*made, name, options.part, options.count // 3, sizes=(1,))
            alone = f"{our_errors(lone, model).right_count:.0%}"
        else:
            continue
        ours = our_errors(talks, model)
        cells = [f"{ours.confusion:.1%}", f"{ours.right_count:.0%}", alone, f"{ours.total:.1%}"]
        if options.resemblyzer:
            peer = peer_errors(talks, options.resemblyzer, spectral.Settings())
            cells += [f"{peer.total:.1%}", f"{peer.confusion:.1%}", f"{peer.right_count:.0%}"]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add, tables = parser.add_argument, ["turns", "names", "voices"]
    add("speech", type=Path, help="the folder that holds lists/ and meetings/")
    add("work", type=Path, help="keep the conversations and the peer's embeddings here")
    add("--only", nargs="+", choices=[*tables, "peer-settings"], default=tables)
    add("--part", choices=["choose", "report"], default="report", help="which speakers")
    add("--count", type=int, default=24, help="conversations of each kind")
    add("--model", help="a model file, in place of the bundled one")
    add("--resemblyzer", metavar="PYTHON", help="an interpreter that has it")
    options = parser.parse_args()
    options.work, model = options.work.resolve(), sv_gmm.Model.of(options.model)
    if "peer-settings" in options.only:
        made = (conversations(options.speech, options.work, name, "choose", 6) for name in KINDS)
        choose_for_peer([talk for each in made for talk in each], options.resemblyzer)
    if "turns" in options.only:
        turns_table(options, model)
    if "names" in options.only:
        names_table(options.speech, options.work, options.part, options.count, model)
    if "voices" in options.only:
        several_voices_table(options.speech, options.part, model)


if __name__ == "__main__":
    main()
