"""AN4 (Carnegie Mellon University, 1991), in any audio format.

The layout is `wav/an4_clstk/<speaker>/*.sph` and `wav/an4test_clstk/<speaker>/*.sph`, or the
speakers' folders alone. A speaker's name begins with their sex, `f` or `m`.
"""

from sv_gmm.corpus.folders import corpus_utterances
from sv_gmm.corpus.protocols import choose_from_session, group_by, make_trials
from sv_gmm.corpus.types import Protocol, Utterance
from sv_gmm.files import PathLike


def read_utterances(root: PathLike) -> list[Utterance]:
    """Every utterance. Ids are paths from `root`."""
    return corpus_utterances(root, r"(?:.*/)?(?P<speaker>[fm]\w+)/[^/]+", "speaker/utterance")


def read_protocol(root: PathLike) -> Protocol:
    """Trials with one model for each speaker, all of whose speech is from one sitting."""
    return _protocol(read_utterances(root))


def read_split(root: PathLike) -> tuple[list[Utterance], Protocol]:
    """Every second speaker by name to train on, and the trials of the others.

    The corpus's own test part has too few speakers to measure an error rate.
    """
    utterances = read_utterances(root)
    trained = set(sorted({each.speaker for each in utterances})[::2])
    protocol = _protocol([each for each in utterances if each.speaker not in trained])
    return [each for each in utterances if each.speaker in trained], protocol


def _protocol(utterances: list[Utterance]) -> Protocol:
    speakers = dict(sorted(group_by(utterances, lambda each: each.speaker).items()))
    choices = {name: choose_from_session(own, max_tests=4) for name, own in speakers.items()}
    return make_trials(choices, sexes={name: name[0] for name in speakers})
