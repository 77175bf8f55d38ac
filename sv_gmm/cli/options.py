"""Options that several commands share, and what they stand for.

An option that gives no flag takes it from the name of the command's parameter.
"""

import glob
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from sys import platform
from typing import IO, Annotated, TypeVar

import typer

from sv_gmm import parallel
from sv_gmm.errors import AudioError, SettingsError
from sv_gmm.evaluation.metrics import Cost
from sv_gmm.failures import OnBad

_log = logging.getLogger(__name__)
_threshold_option = partial(
    typer.Option, rich_help_panel="Threshold (a rate, a value, or a prior and costs)"
)
_worker_option = partial(typer.Option, rich_help_panel="Workers")
_Place = TypeVar("_Place", str, Path)


def expand_wildcards(paths: list[_Place] | None) -> list[_Place]:
    """Expand * and ?, which shells on Windows leave to the program. Names there may hold [."""
    if not paths or platform != "win32":
        return paths or []
    return [
        type(path)(match)
        for path in paths
        for match in sorted(glob.glob(str(path).replace("[", "[[]"))) or [str(path)]  # noqa: PTH207
    ]


AudioArgument = Annotated[
    str, typer.Argument(metavar="AUDIO", help="A recording, or - for standard input.")
]
AudioArguments = Annotated[
    list[str],
    typer.Argument(
        metavar="AUDIO...",
        help="Recordings, folders, or - for standard input.",
        callback=expand_wildcards,
    ),
]
Name = Annotated[str, typer.Argument(metavar="NAME", help="The speaker's name.")]
StoreFile = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        envvar="SV_GMM_STORE",
        help="The speaker store.",
        show_default="in your data folder",
    ),
]
# Text, since a Path cannot tell `bundled` from the file `./bundled`.
ModelFile = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="A model file, or bundled.", show_default="bundled"),
]
StoreModel = Annotated[
    str | None,
    typer.Option(
        metavar="FILE",
        help="A model file, or bundled, for a new store. An existing store must hold it.",
        show_default="the store's, or the bundled one",
    ),
]
Root = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Where listed paths start.", show_default="the list's folder"),
]
Channel = Annotated[
    int | None,
    typer.Option(
        min=0,
        metavar="N",
        help="The channel, counted from 0.",
        show_default="the one with most speech",
    ),
]
Device = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="The microphone: its number, or part of its name.",
        show_default="the system's",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
SkipBad = Annotated[
    bool, typer.Option("--skip-bad", help="List unusable recordings and go on without them.")
]
Closed = Annotated[
    bool, typer.Option("--closed", help="Assume that the speaker is enrolled: always name someone.")
]
Learn = Annotated[
    bool, typer.Option("--learn", help="Improve speakers from their most confident accepts.")
]
Far = Annotated[
    float | None,
    _threshold_option(
        metavar="P",
        help="The share of impostors to let in: 0.01 is 1%.",
        show_default="the model's",
    ),
]
Threshold = Annotated[
    float | None, _threshold_option(metavar="T", help="The lowest score to accept.")
]
Prior = Annotated[float | None, _threshold_option(metavar="P", help="How often a claim is true.")]
MissCost = Annotated[
    float | None,
    _threshold_option(metavar="C", help="The cost of rejecting a true speaker.", show_default="1"),
]
FalseAcceptCost = Annotated[
    float | None,
    _threshold_option(metavar="C", help="The cost of accepting an impostor.", show_default="1"),
]
Threads = Annotated[
    int | None,
    _worker_option(
        min=1, metavar="N", help="Worker threads or processes.", show_default="one for each core"
    ),
]
Scheduler = Annotated[
    str | None, _worker_option(metavar="ADDRESS", help="Work on this Dask cluster.")
]


def store_path(given: Path | None) -> Path:
    if given is not None:
        return given
    from platformdirs import user_data_path

    return user_data_path("sv-gmm", appauthor=False) / "speakers.db"


def sources(arguments: Sequence[str]) -> list[str | IO[bytes]]:
    """AUDIO arguments, with standard input for `-`."""
    if "" in arguments:
        raise AudioError("an audio file's name is empty")
    if arguments.count("-") > 1:
        raise AudioError("<stdin>: can be read only once")
    if "-" in arguments and (not sys.stdin or sys.stdin.isatty()):
        raise AudioError("<stdin>: nothing is piped in")
    return [sys.stdin.buffer if each == "-" else each for each in arguments]


def cost(prior: float | None, miss: float | None, false_accept: float | None) -> Cost | None:
    if prior is not None:
        return Cost(prior, *(1.0 if each is None else each for each in (miss, false_accept)))
    if miss is not None or false_accept is not None:
        raise SettingsError("costs need --prior")
    return None


def on_bad(skip: bool) -> OnBad | None:
    return partial(_log.warning, "left out %s") if skip else None


@contextmanager
def workers(threads: int | None, scheduler: str | None = None) -> Iterator[None]:
    from sv_gmm.pool import allow_processes

    with allow_processes(), ExitStack() as stack:
        if threads is not None:
            from threadpoolctl import threadpool_limits

            stack.enter_context(threadpool_limits(min(threads, parallel.thread_count())))
            stack.enter_context(parallel.threads(threads))
        if scheduler is not None:
            from sv_gmm.cluster import connect

            stack.enter_context(connect(scheduler))
        yield
