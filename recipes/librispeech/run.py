"""python recipes/librispeech/run.py LIBRISPEECH"""

from pathlib import Path

from sv_gmm.corpus import librispeech
from sv_gmm.corpus.lists import write_protocol, write_utterances
from sv_gmm.experiment.recipe import launch

TEST_SETS = {"dev": ("dev-clean", "dev-other"), "eval": ("test-clean",)}


def prepare(corpus: Path, work: Path) -> None:
    """Train on LibriSpeech's train-clean-100, and test across chapters on other readers."""
    write_utterances(work / "train.list", librispeech.read_utterances(corpus, "train-clean-100"))
    for name, subsets in TEST_SETS.items():
        protocol = librispeech.read_protocol(corpus, *subsets)
        write_protocol(protocol, trials=work / f"{name}.trials", enroll=work / f"{name}.enroll")


if __name__ == "__main__":
    launch(prepare, Path(__file__).with_name("experiment.toml"))
