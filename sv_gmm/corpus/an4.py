"""AN4 (Carnegie Mellon University, 1991), in any audio format.

The layout is `wav/an4_clstk/<speaker>/*.sph` and `wav/an4test_clstk/<speaker>/*.sph`, or the
speakers' folders alone. A speaker's name begins with their sex, `f` or `m`.
"""

from sv_gmm.corpus.folders import corpus_utterances
from sv_gmm.corpus.protocols import group_by, session_protocol
from sv_gmm.corpus.types import Protocol, Utterance
from sv_gmm.files import PathLike


def read_utterances(root: PathLike) -> list[Utterance]:
    """Every utterance. Ids are paths from `root`."""
    return corpus_utterances(root, r"(?:.*/)?(?P<speaker>[fm]\w+)/[^/]+", "speaker/utterance")


def read_protocol(root: PathLike) -> Protocol:
    """Trials with one model for each speaker, all of whose speech is from one sitting."""
    speakers = dict(sorted(group_by(read_utterances(root), lambda each: each.speaker).items()))
    sexes = {speaker: speaker[0] for speaker in speakers}
    return session_protocol(speakers, sexes, max_tests=4, across_sessions=False)
