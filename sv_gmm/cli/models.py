"""`sv-gmm train` and `sv-gmm calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from sv_gmm.cli import options
from sv_gmm.cli.outputs import check_folder, check_output
from sv_gmm.cli.terminal import show
from sv_gmm.corpus.folders import read_folders
from sv_gmm.corpus.lists import read_utterances
from sv_gmm.corpus.types import Utterance
from sv_gmm.errors import SettingsError
from sv_gmm.model.config import PRESETS
from sv_gmm.model.model import Model
from sv_gmm.speakers.store import Store
from sv_gmm.speakers.verifier import Verifier
from sv_gmm.training import local, pipeline

_Folders = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[FOLDER]...",
        help="Folders with one subfolder for each speaker.",
        callback=options.expand_wildcards,
    ),
]
_List = Annotated[
    Path | None,
    typer.Option("--list", metavar="FILE", help="'speaker path' lines, or a Kaldi data directory."),
]
_OUTPUT = typer.Option("--output", "-o", metavar="MODEL", help="Write it here.")
_Far = Annotated[
    float | None,
    typer.Option(
        metavar="P",
        help="The share of impostors that the default threshold lets in.",
        show_default="0.01",
    ),
]


def train(
    output: Annotated[Path, _OUTPUT],
    folders: _Folders = None,
    listing: _List = None,
    root: options.Root = None,
    preset: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"One of {', '.join(PRESETS)}.")
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="TOML", help="Settings; options override them.")
    ] = None,
    components: Annotated[
        int | None, typer.Option(metavar="K", help="Gaussians in each background model.")
    ] = None,
    far: _Far = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="The random seed.")] = None,
    cache: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep features and checkpoints here, to resume from."),
    ] = None,
    skip_bad: options.SkipBad = False,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Train a model, and set its thresholds on speakers held out.

    \b
    Examples:
      sv-gmm train corpus/ -o model.npz
      sv-gmm train --list train.list --preset classic --components 512 -o ubm.npz
    """
    utterances = _corpus(folders, listing, root)
    check_output(output, [listing, config, *{each.audio.path for each in utterances}])
    if cache is not None:
        check_folder(cache)
    with options.workers(threads, scheduler):
        model = pipeline.train(
            utterances,
            n_components=components,
            preset=preset,
            far=far,
            seed=seed,
            config=config,
            cache=cache,
            on_bad=options.on_bad(skip_bad),
        )
    model.save(output)
    threshold, rate = model.threshold()
    show(f"wrote {output}: threshold {threshold:.2f} for {100 * rate:.3g}% false accepts")


def calibrate(
    folders: _Folders = None,
    output: Annotated[Path | None, _OUTPUT] = None,
    listing: _List = None,
    root: options.Root = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="The model to start from: a file, or bundled.",
            show_default="that of --store, or the bundled one",
        ),
    ] = None,
    store: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Switch this store to the result. With no folders, use its people."
        ),
    ] = None,
    far: _Far = None,
    skip_bad: options.SkipBad = False,
) -> None:
    """Adapt a model and its thresholds to your own recording conditions.

    \b
    Examples:
      sv-gmm calibrate --store home.db
      sv-gmm calibrate office/ -o office.npz
      sv-gmm calibrate office/ -o office.npz --store office.db
    """
    if store is None and not (output and (folders or listing)):
        raise SettingsError("give --store, or else folders or --list with --output")
    on_own_people = store is not None and not (folders or listing or root)
    utterances = [] if on_own_people else _corpus(folders, listing, root)
    if output is not None:
        check_output(output, [listing, model, *{each.audio.path for each in utterances}])
    if on_own_people:
        result = Verifier(store, model).calibrate(far=far)
    else:
        start = None if model is None else Model.of(model)
        if store is not None:
            with Store(store, None).open("read", start) as tables:
                start = start or tables.model
        result = local.calibrate(utterances, start, far=far, on_bad=options.on_bad(skip_bad))
    # Saved before anything is shown, since a closed pipe ends the command.
    lines = [*result.provenance["calibration"]["summary"]]
    if output is not None:
        result.save(output)
        lines.append(f"wrote {output}")
    if store is not None:
        if not on_own_people:
            Verifier(store).use_model(result)
        lines.append(f"{store} now uses it")
    show(*lines)


def _corpus(folders: list[Path] | None, listing: Path | None, root: Path | None) -> list[Utterance]:
    if listing is not None and not folders:
        return read_utterances(listing, root)
    if folders and listing is None and root is None:
        return read_folders(folders)
    raise SettingsError("give either folders, or --list with an optional --root")
