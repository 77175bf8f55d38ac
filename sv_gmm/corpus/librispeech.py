"""LibriSpeech (Panayotov, Chen, Povey and Khudanpur, 2015), in any audio format.

The layout is `SPEAKERS.TXT` beside `<subset>/<speaker>/<chapter>/<speaker>-<chapter>-<n>.flac`.
"""

from pathlib import Path

from sv_gmm.corpus.folders import corpus_utterances
from sv_gmm.corpus.protocols import choose_from_session, group_by, make_trials
from sv_gmm.corpus.types import Protocol, Utterance
from sv_gmm.errors import ListError
from sv_gmm.files import PathLike


def read_utterances(root: PathLike, *subsets: str) -> list[Utterance]:
    """The utterances of subsets such as `train-clean-100`. Ids are paths from `root`."""
    pattern, utterances = r"(?:.*/)?(?P<speaker>\d+)/\d+/\d+-\d+-\d+\.\w+", []
    for subset in subsets:
        utterances += corpus_utterances(root, pattern, "speaker/chapter/utterance", below=subset)
    return utterances


def read_protocol(root: PathLike, *subsets: str) -> Protocol:
    """Trials with a `speaker-chapter` model for each chapter, and targets across chapters."""
    utterances = read_utterances(root, *subsets)
    sexes = read_sexes(Path(root, "SPEAKERS.TXT"))
    if unknown := sorted({each.speaker for each in utterances} - sexes.keys()):
        raise ListError(f"{Path(root, 'SPEAKERS.TXT')}: does not list the reader {unknown[0]}")
    chapters = group_by(utterances, lambda each: f"{each.speaker}-{each.audio.path.parent.name}")
    choices = {name: choose_from_session(chapters[name], max_tests=6) for name in sorted(chapters)}
    return make_trials(choices, sexes=sexes, own_tests=False)


def read_sexes(path: Path) -> dict[str, str]:
    """Each reader's sex, "f" or "m", from `SPEAKERS.TXT`."""
    try:
        lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    except OSError as error:
        raise ListError(f"{path}: cannot be read: {error.strerror}") from error
    rows = (line.split("|") for line in lines if not line.startswith(";"))
    return {row[0].strip(): row[1].strip().lower() for row in rows if len(row) > 1}
