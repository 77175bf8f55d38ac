"""`sv-gmm features`."""

import os
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from sv_gmm.cli import options
from sv_gmm.cli.outputs import check_folder
from sv_gmm.cli.terminal import show
from sv_gmm.corpus.folders import find_audio
from sv_gmm.errors import AudioError, SettingsError
from sv_gmm.failures import settle
from sv_gmm.frontend.analysis import Analyser
from sv_gmm.frontend.audio import Audio
from sv_gmm.frontend.mfcc import Extractor, FrontEnd
from sv_gmm.frontend.writer import FeatureWriter
from sv_gmm.parallel import batched, distribute, thread_count
from sv_gmm.progress import track
from sv_gmm.settings import read_toml

_MAX_BATCH = 32


def features(
    audio: options.AudioArguments,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Write here.")],
    model: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Use this model's first front end: a file, or bundled."),
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="TOML", help="Use the front end of these settings.")
    ] = None,
    vectors: Annotated[
        bool, typer.Option("--vectors", help="Write the model's one vector for each recording.")
    ] = False,
    channel: options.Channel = None,
    skip_bad: options.SkipBad = False,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Write a .npy file of features for each recording: by default, 39 MFCCs with deltas.

    \b
    Examples:
      sv-gmm features corpus/ -o mfcc/
      sv-gmm features a.wav b.wav --vectors -o vectors/
    """
    if config is not None and (model is not None or vectors):
        raise SettingsError("a model has its own front end, so --config does not apply")
    check_folder(output)
    jobs = _jobs(audio, output.absolute())
    write = partial(_writer(model, config, vectors=vectors), channel=channel)
    with options.workers(threads, scheduler):
        batches = list(batched(jobs, min(1 + len(jobs) // (16 * thread_count()), _MAX_BATCH)))
        # Standard input cannot pass to another process.
        results = distribute(write, batches, recordings=0 if "-" in audio else len(jobs))
        failures = [each for failed in track(results, "Features", len(batches)) for each in failed]
    settle(failures, options.on_bad(skip_bad))
    if len(failures) == len(jobs):
        raise AudioError("there is no usable recording")
    show(f"wrote {len(jobs) - len(failures)} of {len(jobs)} to {output}")


def output_names(paths: Sequence[str], root: str) -> list[str]:
    """Each path from `root` on, ending in .npy. No two are equal, even in another letter case."""
    relative = [path.removeprefix(root).lstrip(os.sep) for path in paths]
    stems = [os.path.splitext(each)[0] for each in relative]  # noqa: PTH122 (ten times as quick)
    uses = Counter(stem.casefold() for stem in stems)
    names, taken = [], set()
    for stem, whole in zip(stems, relative, strict=True):
        name = stem if uses[stem.casefold()] == 1 else whole
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        names.append(f"{name}.npy")
    return names


def _jobs(arguments: Sequence[str], output: Path) -> list[tuple[Audio, Path]]:
    """Each distinct recording, and its place in a copy of the inputs' folder tree."""
    sources = options.sources(arguments)
    given = [Path(os.path.abspath(each)) for each in sources if isinstance(each, str)]  # noqa: PTH100
    folders = [path if path.is_dir() else path.parent for path in given]
    root = os.path.commonpath(folders) if folders else ""
    inputs: dict[str, Audio] = {str(path): path for path in find_audio(given)}
    if "-" in arguments:
        inputs["stdin"] = sources[arguments.index("-")]
    names = output_names(list(inputs), root)
    return [(each, output / name) for each, name in zip(inputs.values(), names, strict=True)]


def _writer(model: str | None, config: Path | None, *, vectors: bool) -> FeatureWriter:
    """Models and their settings are imported only if needed, since that takes a while."""
    if config is not None:
        from sv_gmm.model.config import Config

        # Settings that name no system change the default front end, not a preset's.
        names_system = read_toml(config).keys() & {"preset", "subsystems"}
        settings = Config.of(config) if names_system else Config.of(config, subsystems=[{}])
        return FeatureWriter(Analyser([Extractor.of(settings.subsystems[0].front_end)]))
    if model is None and not vectors:
        return FeatureWriter(Analyser([Extractor.of(FrontEnd())]))

    from sv_gmm.model.model import Model

    trained = Model.of(model)
    own = trained.system.analyser
    if vectors:
        return FeatureWriter(Analyser(own.extractors, own.detector), trained.vector)
    return FeatureWriter(Analyser(own.extractors[:1], own.detector))
