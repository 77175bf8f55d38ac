"""What both commands share: their options, the work folder and the loop over benchmarks."""

import argparse
import compileall
import hashlib
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from benchmarks.processes import CHECKOUT, CommandError
from benchmarks.speech import Speech
from sv_gmm import SvGmmError
from sv_gmm.parallel import thread_count


@dataclass(frozen=True)
class Bench:
    """What a benchmark works with. `folder` is its own, and is removed after it."""

    speech: Speech
    folder: Path
    options: argparse.Namespace

    def size(self, full: int, *, quick: int) -> int:
        return quick if self.speech.quick else full

    @property
    def runs(self) -> int:
        """How many times each side repeats its work. The quickest counts."""
        return self.size(3, quick=2)


class Line(Protocol):
    @property
    def failed(self) -> bool: ...

    def cells(self) -> list[str]: ...


def make_parser(program: str, description: str, names: Collection[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"python -m {program}", description=description)
    add = parser.add_argument
    add("speech", type=_speech_folder, metavar="SPEECH", help="a folder with lists/ and its audio")
    add("--only", nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names))
    add("--work", type=Path, metavar="DIR", help="work here, and keep the WAV copies")
    add("--quick", action="store_true", help="tiny sizes, only to see that everything runs")
    return parser


def tabulate(
    benchmarks: Mapping[str, Callable[[Bench], Iterator[Line]]],
    headings: list[str],
    options: argparse.Namespace,
) -> int:
    """Print a Markdown table, each line as it is measured, and return the exit status."""
    print(f"{thread_count()} cores" + ", quick sizes: the figures mean nothing" * options.quick)
    print(f"\n| {' | '.join(headings)} |\n" + "|---" * len(headings) + "|", flush=True)
    compile_package(CHECKOUT)
    failed = []
    with ExitStack() as stack:
        work = Path(options.work or stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        # Named after their source, so that other speech never meets these copies.
        copies = work / f"wav-{hashlib.sha256(bytes(options.speech)).hexdigest()[:8]}"
        copies.mkdir(parents=True, exist_ok=True)
        speech = Speech(options.speech, copies, options.quick)
        for name in options.only:
            try:
                with tempfile.TemporaryDirectory(dir=work) as folder:
                    for line in benchmarks[name](Bench(speech, Path(folder), options)):
                        print(f"| {' | '.join(line.cells())} |", flush=True)
                        failed += [name] * line.failed
            except (CommandError, SvGmmError) as error:
                print(f"{name}: {error}", file=sys.stderr)
                failed.append(name)
    if failed:
        print(f"failed: {', '.join(dict.fromkeys(failed))}", file=sys.stderr)
    return int(bool(failed))


def compile_package(checkout: Path) -> None:
    """As installing does. Otherwise every start might pay for compiling the source."""
    compileall.compile_dir(checkout / "sv_gmm", quiet=2)


def _speech_folder(text: str) -> Path:
    if not Path(text, "lists", "background.list").is_file():
        raise argparse.ArgumentTypeError(f"{text} holds no lists/background.list")
    return Path(text).resolve()
