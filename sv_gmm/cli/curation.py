"""`sv-gmm audit` and `sv-gmm cluster`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import typer

from sv_gmm.cli import options
from sv_gmm.cli.outputs import check_output
from sv_gmm.cli.terminal import ERROR, counted, escaped, say, show, show_json
from sv_gmm.corpus.folders import find_audio
from sv_gmm.curation import auditing, clustering
from sv_gmm.curation.findings import Audit


def audit(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="It holds a subfolder for each speaker.")
    ],
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", help="Write a page on which the clips can be played."),
    ] = None,
    as_json: options.Json = False,
    skip_bad: Annotated[
        bool, typer.Option("--skip-bad", help="Exit with status 0 even if files are unusable.")
    ] = False,
    model: options.ModelFile = None,
    threads: options.Threads = None,
) -> int:
    """Find wrong labels, split speakers, duplicates and unusable files.

    \b
    Examples:
      sv-gmm audit corpus
      sv-gmm audit corpus --report audit.html
    """
    if report:
        check_output(report, [model, *find_audio(folder)])
    with options.workers(threads):
        found = auditing.audit(folder, model)
    if report:
        from sv_gmm.curation.report import write_report

        write_report(report, found)
    if as_json:
        fields = asdict(replace(found, speech_starts={}))
        del fields["speech_starts"]
        show_json(fields)
    else:
        show(*_describe(found))
    if skip_bad or not found.unusable:
        return 0
    for each in found.unusable:
        say(f"error: {each.message}")
    return ERROR


def cluster(
    folders: Annotated[
        list[Path],
        typer.Argument(
            metavar="FOLDER...",
            help="Folders or recordings, with one voice in each recording.",
            callback=options.expand_wildcards,
        ),
    ],
    as_json: options.Json = False,
    skip_bad: options.SkipBad = False,
    model: options.ModelFile = None,
    threads: options.Threads = None,
) -> None:
    """Group clips by voice.

    \b
    Examples:
      sv-gmm cluster clips
      sv-gmm cluster monday tuesday --json
    """
    with options.workers(threads):
        clusters = clustering.cluster_clips(folders, model, on_bad=options.on_bad(skip_bad))
    if as_json:
        show_json({"clusters": clusters})
        return
    for number, paths in enumerate(clusters, start=1):
        show(f"voice {number}: {counted(len(paths), 'clip')}", *(f"  {path}" for path in paths))


def _describe(found: Audit) -> Iterator[str]:
    yield f"{counted(found.n_clips, 'clip')} of {counted(found.n_speakers, 'speaker')}"
    yield from _table(
        "Probably mislabelled",
        ("score", "filed under", "sounds like", "clip"),
        [
            (f"{each.score:5.1f}", each.label, each.speaker or "(nobody here)", str(each.path))
            for each in found.mislabelled
        ],
    )
    yield from _table(
        "Probably one person",
        ("score", "speaker", "speaker"),
        [(f"{each.score:5.1f}", *each.speakers) for each in found.same_person],
    )
    yield from _table(
        "Duplicates",
        ("clip", "is a copy of"),
        [(str(path), str(each.paths[0])) for each in found.duplicates for path in each.paths[1:]],
    )
    yield from _table("Unusable", (), [(each.message,) for each in found.unusable])


def _table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    yield from ("", f"{title}: {len(rows) or 'none'}")
    if rows:
        cells = [list(map(escaped, row)) for row in (header, *rows) if row]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        yield from ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
