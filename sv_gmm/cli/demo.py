"""`sv-gmm demo`."""

import shlex
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

from sv_gmm.cli.app import dispatch
from sv_gmm.cli.terminal import ACCEPT, REJECT, show
from sv_gmm.errors import SvGmmError

CLIPS = Path(__file__).parents[1] / "data" / "demo"

_STORE = "demo.db"
_STEPS = (
    ("enroll linda linda-1.flac linda-2.flac", ACCEPT),
    ("enroll john john-1.flac john-2.flac", ACCEPT),
    ("verify linda linda-3.flac", ACCEPT),
    ("verify john john-3.flac", ACCEPT),
    ("verify linda john-3.flac", REJECT),
    ("verify john linda-3.flac", REJECT),
    ("verify linda stranger-1.flac", REJECT),
    ("identify john-3.flac", ACCEPT),
    ("identify stranger-2.flac", REJECT),
)


def demo() -> None:
    """Enrol and verify two synthetic voices, in a temporary store.

    \b
    Example:
      sv-gmm demo
    """
    show("# These voices are synthetic: they show the commands, not the accuracy.")
    show(f"# The store is temporary here. Pasted, the commands make {_STORE}.")
    show(f"clips={shlex.quote(str(CLIPS))}")
    with TemporaryDirectory(prefix="sv-gmm-") as folder:
        for line, expected in _STEPS:
            words = line.split()
            shown = [f'"$clips"/{word}' if word.endswith(".flac") else word for word in words]
            show("", f"sv-gmm {' '.join(shown)} --store {_STORE}")
            given = [str(CLIPS / word) if word.endswith(".flac") else word for word in words]
            with redirect_stdout(StringIO()) as output:
                status = dispatch([*given, "--store", str(Path(folder, _STORE))])
            show(*(f"#   {each}" for each in output.getvalue().splitlines()))
            if status != expected:
                raise SvGmmError(f"the demo's `{line}` gave the wrong decision")
    show("", "# Every decision was right. Now try your own: sv-gmm enroll NAME AUDIO...")
