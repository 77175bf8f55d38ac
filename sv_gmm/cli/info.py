"""`sv-gmm info`."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from sv_gmm.cli import options
from sv_gmm.cli.terminal import show, show_json
from sv_gmm.errors import AudioError, NoSpeechError
from sv_gmm.frontend.audio import open_audio
from sv_gmm.frontend.quality import CONDITIONS, NARROWBAND
from sv_gmm.model.decision import DEFAULT_POINT
from sv_gmm.model.model import Model
from sv_gmm.scoring.calibration import TrialKind
from sv_gmm.speakers.store import Store
from sv_gmm.sqlite import is_database


def info(
    file: Annotated[
        str,
        typer.Argument(metavar="[FILE]", help="A model, a store or a recording."),
    ] = "bundled",
    channel: options.Channel = None,
    as_json: options.Json = False,
) -> None:
    """Describe a model, a store or a recording.

    \b
    Examples:
      sv-gmm info model.npz
      sv-gmm info probe.wav --json
    """
    path = Path(file)
    if file != "bundled" and is_database(path):
        facts = _store(path)
    elif file == "bundled" or path.suffix == ".npz" or _is_archive(path):
        model = Model.of(file)
        facts = _model(model) | ({"config": asdict(model.config)} if as_json else {})
    else:
        facts = _audio(path, channel)
    if as_json:
        show_json(facts)
    else:
        show(*_lines(facts))


def _is_archive(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"PK\3\4"


def _model(model: Model) -> dict[str, Any]:
    usual = model.calibrator.usual_regime
    subsystems = [
        f"{each.band} band, {each.background.n_components} components, "
        f"{each.front_end.dimension} features, {each.backend.kind}"
        for each in model.config.subsystems
    ]
    return {
        "kind": "model",
        "sample_rate": model.system.analyser.framing.rate,
        "subsystems": subsystems,
        "calibrated": model.is_calibrated,
        "far": model.threshold()[1],
        "thresholds": {
            kind.name.lower(): model.threshold(DEFAULT_POINT, usual + kind)[0] for kind in TrialKind
        },
        "statistics_key": model.statistics_key,
        "provenance": {k: v for k, v in model.provenance.items() if not k.endswith("_digests")},
    }


def _store(path: Path) -> dict[str, Any]:
    with Store(path, None).open("read") as tables:
        speakers = tables.speakers()
    return {
        "kind": "store",
        "speakers": len(speakers),
        "recordings": sum(len(each.recordings) for each in speakers),
        "speech_seconds": sum(each.speech_seconds for each in speakers),
        "model": _model(tables.model),
    }


def _audio(path: Path, channel: int | None) -> dict[str, Any]:
    if str(path) == "-" or path.is_fifo():
        raise AudioError(f"{path}: info needs a file, not a pipe")
    with open_audio(path) as recording:
        facts = {
            "kind": "audio",
            "sample_rate": recording.rate,
            "channels": recording.channels,
            "seconds": recording.seconds(),
        }
    try:
        found = Model.bundled().system.analyser(path, channel=channel)
    except NoSpeechError as error:
        return facts | {"speech_seconds": 0.0, "problem": str(error)}
    severities = dict(zip(CONDITIONS, found.conditions.round(2).tolist(), strict=True))
    del severities[CONDITIONS[NARROWBAND]]
    facts |= {"speech_seconds": found.speech_seconds, "telephone_band": found.narrowband}
    return facts | {"conditions": severities}


def _lines(facts: Mapping[str, Any], indent: str = "") -> Iterator[str]:
    for key, value in facts.items():
        label = f"{indent}{key.replace('_', ' ')}:"
        if isinstance(value, Mapping):
            yield from (label, *_lines(value, indent + "  "))
        elif isinstance(value, list):
            yield from (label, *(f"{indent}  {each}" for each in value))
        elif isinstance(value, bool):
            yield f"{label} {'yes' if value else 'no'}"
        else:
            yield f"{label} {value:g}" if isinstance(value, float) else f"{label} {value}"
