"""python recipes/an4/run.py AN4"""

from pathlib import Path

from sv_gmm.corpus import an4
from sv_gmm.corpus.lists import write_protocol, write_utterances
from sv_gmm.experiment.recipe import launch


def prepare(corpus: Path, work: Path) -> None:
    """Train on half of AN4's speakers, and test on the other half."""
    training, protocol = an4.read_split(corpus)
    write_utterances(work / "train.list", training)
    write_protocol(protocol, trials=work / "test.trials", enroll=work / "test.enroll")


if __name__ == "__main__":
    launch(prepare, Path(__file__).with_name("experiment.toml"))
