"""`sv-gmm enroll` and `sv-gmm speakers`."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from sv_gmm.cli import options
from sv_gmm.cli.outputs import check_output
from sv_gmm.cli.recording import record_enough
from sv_gmm.cli.terminal import counted, show, show_json
from sv_gmm.corpus.fields import names_audio
from sv_gmm.errors import SettingsError, SpeakerError, StoreError
from sv_gmm.speakers.records import Enrolment, Speaker, speaker_name
from sv_gmm.speakers.verifier import Verifier

speakers = typer.Typer(
    help="""List, remove, rename, export and import enrolled speakers.

    \b
    Examples:
      sv-gmm speakers list
      sv-gmm speakers remove alice
    """
)


def enroll(
    name: options.Name,
    audio: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[AUDIO]...",
            help="Recordings, folders, or - for standard input.",
            callback=options.expand_wildcards,
        ),
    ] = None,
    record: Annotated[
        bool, typer.Option("--record", help="Record from the microphone, until there is enough.")
    ] = False,
    device: options.Device = None,
    store: options.StoreFile = None,
    model: options.StoreModel = None,
    channel: options.Channel = None,
    force: Annotated[
        bool,
        typer.Option(
            "--force", help="Enrol even what sounds like someone else, or several people."
        ),
    ] = False,
    skip_bad: options.SkipBad = False,
) -> None:
    """Enrol a speaker, or add recordings to one.

    \b
    Examples:
      sv-gmm enroll alice a1.wav a2.wav
      sv-gmm enroll alice --record
      sv-gmm enroll "Bo Li" recordings/bo --store office.db
    """
    if names_audio(name) and os.path.isfile(name):  # noqa: PTH113 (never raises)
        raise SpeakerError(f"{name}: is a recording; the speaker's name comes first")
    if record == bool(audio) or (device is not None and not record):
        raise SettingsError(
            "give either recordings to enrol, or --record with an optional --device"
        )
    name, verifier = speaker_name(name), Verifier(options.store_path(store), model)
    detector = verifier.model.system.analyser.detector
    enrolment = verifier.enroll(
        name,
        options.sources(audio) if audio else record_enough(detector, device),
        force=force,
        channel=channel,
        on_bad=options.on_bad(skip_bad),
    )
    for source in enrolment.repeated:
        show(f"already enrolled, so counted once: {source}")
    show(_outcome(enrolment))
    verdict = "That is enough" if enrolment.enough else "That is not enough yet"
    advice = f" What would help most: {enrolment.advice}." if enrolment.advice else ""
    show(f"{verdict}.{advice}")


@speakers.command("list")
def list_speakers(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="List this speaker's recordings.")
    ] = None,
    store: options.StoreFile = None,
    as_json: options.Json = False,
) -> None:
    """List the speakers, or one speaker's recordings.

    \b
    Examples:
      sv-gmm speakers list
      sv-gmm speakers list alice --json
    """
    if store is not None and not store.expanduser().exists():
        raise StoreError(f"{store}: there is no store yet; enrol a speaker first")
    verifier = Verifier(options.store_path(store))
    listed = verifier.speakers() if name is None else [verifier.speaker(name)]
    if as_json:
        show_json([_as_json(each) for each in listed])
        return
    for speaker in listed:
        show(f"{speaker.name}: {_amount(speaker)}")
        for each in speaker.recordings if name is not None else ():
            source = each.source + " (learnt)" * each.learnt
            show(f"{each.id:6}  {each.enrolled}  {each.speech_seconds:6.1f} s  {source}")


@speakers.command()
def remove(
    name: options.Name,
    recording: Annotated[
        int | None,
        typer.Option(metavar="ID", help="Only this recording, as `speakers list NAME` numbers it."),
    ] = None,
    store: options.StoreFile = None,
) -> None:
    """Erase a speaker, or one of their recordings.

    \b
    Examples:
      sv-gmm speakers remove alice
      sv-gmm speakers remove alice --recording 3
    """
    removed = Verifier(options.store_path(store)).remove(name, recording=recording)
    show(f"removed {counted(len(removed), 'recording')} of {name}")


@speakers.command()
def unlearn(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="By default, everyone.")
    ] = None,
    store: options.StoreFile = None,
) -> None:
    """Erase what --learn has added, and keep what was enrolled.

    \b
    Example:
      sv-gmm speakers unlearn alice
    """
    removed = Verifier(options.store_path(store)).unlearn(name)
    show(f"removed {counted(len(removed), 'learnt recording')}")


@speakers.command()
def rename(
    old: Annotated[str, typer.Argument(metavar="OLD", help="The speaker's name now.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="A name that is not taken.")],
    store: options.StoreFile = None,
) -> None:
    """Change a speaker's name.

    \b
    Example:
      sv-gmm speakers rename alice "Alice Ng"
    """
    Verifier(options.store_path(store)).rename(old, new)
    show(f"renamed {old} to {new}")


@speakers.command()
def export(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="Write here.")],
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="By default, everyone.")
    ] = None,
    store: options.StoreFile = None,
) -> None:
    """Write speakers' voiceprints to a private file.

    \b
    Example:
      sv-gmm speakers export alice bob -o family.npz
    """
    check_output(output)
    exported = Verifier(options.store_path(store)).export_speakers(output, names or None)
    show(f"exported {counted(len(exported), 'speaker')} to {output}")


@speakers.command("import")
def import_speakers(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="From `speakers export`.")],
    store: options.StoreFile = None,
    model: options.StoreModel = None,
    force: Annotated[
        bool, typer.Option("--force", help="Merge speakers of one name that share no recording.")
    ] = False,
) -> None:
    """Add exported speakers.

    \b
    Example:
      sv-gmm speakers import family.npz --store door.db
    """
    for enrolment in Verifier(options.store_path(store), model).import_speakers(file, force=force):
        show(_outcome(enrolment))


@speakers.command("use-model")
def use_model(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="From `sv-gmm calibrate`, or bundled.")
    ],
    store: options.StoreFile = None,
) -> None:
    """Switch a store to a calibration of its model. Nobody has to enrol again.

    \b
    Example:
      sv-gmm speakers use-model office.npz --store office.db
    """
    Verifier(path := options.store_path(store)).use_model(model)
    show(f"{path} now uses {model}")


def _outcome(enrolment: Enrolment) -> str:
    if enrolment.is_new:
        return f"enrolled {enrolment.name}: {_amount(enrolment)}"
    added = counted(len(enrolment.added), "recording")
    return f"added {added} to {enrolment.name}, who now has {_amount(enrolment)}"


def _amount(speaker: Speaker) -> str:
    recordings = counted(len(speaker.recordings), "recording")
    return f"{recordings}, {speaker.speech_seconds:.1f} s of speech"


def _as_json(speaker: Speaker) -> dict[str, Any]:
    recordings = [asdict(each) for each in speaker.recordings]
    for each in recordings:
        del each["sketch"]
    return {
        "name": speaker.name,
        "speech_seconds": speaker.speech_seconds,
        "recordings": recordings,
    }
