"""python recipes/voxceleb1/run.py VOXCELEB1"""

from pathlib import Path

from sv_gmm.corpus import voxceleb
from sv_gmm.corpus.lists import write_protocol, write_utterances
from sv_gmm.experiment.recipe import launch


def prepare(corpus: Path, work: Path) -> None:
    """Test on the list veri_test2.txt in VoxCeleb1's folder, and train on all other speakers."""
    training, protocol = voxceleb.read_split(corpus, corpus / "veri_test2.txt")
    write_utterances(work / "train.list", training)
    write_protocol(protocol, trials=work / "test.trials", enroll=work / "test.enroll")


if __name__ == "__main__":
    launch(prepare, Path(__file__).with_name("experiment.toml"))
