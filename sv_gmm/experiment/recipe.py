"""The command line that every corpus recipe shares: write the lists, then run the experiment."""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from sv_gmm.errors import SvGmmError
from sv_gmm.settings import read_toml


def launch(prepare: Callable[[Path, Path], None], experiment: Path) -> NoReturn:
    """Call `prepare(corpus, work)` as the command line says, then `sv-gmm run experiment`."""
    parser = argparse.ArgumentParser(
        description=prepare.__doc__, epilog="Other options go to sv-gmm run.", allow_abbrev=False
    )
    parser.add_argument("corpus", type=Path, help="the corpus's folder")
    parser.add_argument("--work", type=Path, help="where lists and results go")
    arguments, options = parser.parse_known_args()
    try:
        usual = os.path.normpath(experiment.parent / read_toml(experiment).get("directory", ""))
        work = Path(arguments.work or usual).absolute()
        prepare(arguments.corpus, work)
    except SvGmmError as error:
        parser.exit(2, f"sv-gmm: error: {error}\n")
    command = [sys.executable, "-m", "sv_gmm", "run", str(experiment), "--set", f"directory={work}"]
    sys.exit(subprocess.call([*command, *options]))
