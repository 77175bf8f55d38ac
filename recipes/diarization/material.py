"""The speakers of each set, and the conversations made from them."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pyannote.database.util import load_rttm

from benchmarks.conversations import converse, monologue
from benchmarks.speech import RATE, read_samples, write_wav
from sv_gmm.corpus.rttm import Turn, write_rttm
from sv_gmm.frontend.augment import telephone

SECONDS = 75


@dataclass(frozen=True)
class Kind:
    corpus: str
    telephone: bool = False
    sittings: bool = False
    """Whether a speaker's turns come from several sittings, as no real conversation's do."""


KINDS = {
    "dev": Kind("dev"),
    "dev, several sittings": Kind("dev", sittings=True),
    "dev, telephone": Kind("dev", telephone=True),
    "an4": Kind("an4"),
    "an4, telephone": Kind("an4", telephone=True),
    "eval": Kind("eval"),
    "eval, telephone": Kind("eval", telephone=True),
}


def speakers(speech: Path, corpus: str, part: str) -> dict[str, list[list[Path]]]:
    """Each speaker's recordings, by sitting. Every other speaker is in the part `choose`."""
    lists = (speech / "lists" / f"{corpus}.{kind}" for kind in ("enroll", "trials"))
    paths = {line.split()[1] for each in lists for line in each.read_text().splitlines()}
    found: dict[str, dict[Path, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for path in map(Path, sorted(paths)):
        name = path.parts[-3 if path.parts[0] == "librispeech" else -2]
        found[name][path.parent].append(speech / path)
    names = sorted(found)
    if corpus != "eval":
        names = names[part == "report" :: 2]
    elif part == "choose":
        return {}
    return {name: [*found[name].values()] for name in names}


def conversations(
    speech: Path, work: Path, name: str, part: str, count: int, sizes: tuple[int, ...] = (2, 3, 4)
) -> list[tuple[Path, list[Turn]]]:
    """Recordings and their true turns. They are made once, and kept in `work`."""
    kind, made = KINDS[name], []
    people = speakers(speech, kind.corpus, part)
    for number in range(count if people else 0):
        size = sizes[number % len(sizes)]
        path = work / part / name.replace(", ", "-").replace(" ", "-") / f"{size}-{number}.wav"
        if not path.with_suffix(".rttm").exists():
            rng = np.random.default_rng([size, number, *name.encode()])
            voices = {}
            for person in rng.choice([*people], size, replace=False).tolist():
                own = people[person]
                if not kind.sittings:  # The last of several is kept for enrolment.
                    own = [own[rng.integers(max(1, len(own) - 1))]]
                paths = [path for sitting in own for path in sitting]
                voices[person] = monologue([paths[i] for i in rng.permutation(len(paths))[:10]])
            samples, turns = converse(voices, SECONDS, rng)
            write_wav(path, 0.5 * telephone(samples, RATE) if kind.telephone else samples)
            write_rttm(path.with_suffix(".rttm"), path.stem, turns)
        made.append((path, read_turns(path.with_suffix(".rttm"))))
    return made


def meetings(speech: Path, work: Path) -> list[tuple[Path, list[Turn]]]:
    made = []
    for rttm in sorted((speech / "meetings").glob("*.rttm")):
        (audio,) = set(rttm.parent.glob(f"{rttm.stem}.*")) - {rttm}
        path = write_wav(work / "meetings" / f"{rttm.stem}.wav", read_samples(audio))
        made.append((path, read_turns(rttm)))
    return made


def read_turns(path: Path) -> list[Turn]:
    (annotation,) = load_rttm(path).values()
    tracks = annotation.itertracks(yield_label=True)
    return [Turn(segment.start, segment.end, str(name)) for segment, _, name in tracks]
