"""VoxCeleb1 (Nagrani, Chung and Zisserman, 2017).

The layout is `wav/<speaker>/<video>/<n>.wav`. The development and test archives may be unpacked
into one folder or into two below the root.
"""

from dataclasses import replace

from sv_gmm.corpus.folders import corpus_utterances
from sv_gmm.corpus.lists import read_trials
from sv_gmm.corpus.types import Protocol, Utterance
from sv_gmm.errors import ListError
from sv_gmm.files import PathLike


def read_utterances(root: PathLike) -> list[Utterance]:
    """Every utterance, with the `speaker/video/n.wav` id that the trial lists use."""
    found = corpus_utterances(root, r"(?:.*/)?(?P<speaker>id\d+)/[^/]+/[^/]+", "speaker/video/clip")
    return [replace(each, id="/".join(each.id.split("/")[-3:])) for each in found]


def read_split(root: PathLike, trials: PathLike) -> tuple[list[Utterance], Protocol]:
    """The utterances of all speakers outside a list such as `veri_test2.txt`, and its protocol."""
    key = read_trials(trials)
    utterances = {each.id: each for each in read_utterances(root)}
    names = dict.fromkeys([*key.models, *key.tests])
    if missing := [name for name in names if name not in utterances]:
        raise ListError(f"{root}: lacks {len(missing)} recordings of {trials}, first {missing[0]}")
    tested = {utterances[name].speaker for name in names}
    protocol = Protocol(
        {name: [utterances[name].audio] for name in key.models},
        {name: utterances[name].audio for name in key.tests},
        key,
    )
    return [each for each in utterances.values() if each.speaker not in tested], protocol
