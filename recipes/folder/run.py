"""python recipes/folder/run.py FOLDER"""

from pathlib import Path

from sv_gmm.corpus.folders import read_folders
from sv_gmm.corpus.lists import write_utterances
from sv_gmm.experiment.recipe import launch


def prepare(corpus: Path, work: Path) -> None:
    """Measure error rates on a folder that holds one subfolder for each speaker."""
    write_utterances(work / "speakers.list", read_folders(corpus))


if __name__ == "__main__":
    launch(prepare, Path(__file__).with_name("experiment.toml"))
