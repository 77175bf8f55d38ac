"""A warm `identify` among very many speakers, beside a search that scores every one of them.

A few of the speakers are real. Each of the others is two background recordings enrolled together,
so all differ and no more audio has to be analysed.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, islice
from math import isqrt
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.bench import Bench
from benchmarks.comparison import Check, Comparison
from benchmarks.processes import Measurement, call
from benchmarks.speech import Rows
from benchmarks.timing import timed
from sv_gmm import Model, Verifier
from sv_gmm.model.voiceprint import Voiceprint
from sv_gmm.model.voices import SpeakerModels
from sv_gmm.parallel import batched, thread_map
from sv_gmm.speakers.store import Store
from sv_gmm.speakers.tables import Tables

_BATCH = 128
_MOST_SECONDS, _MOST_MEGABYTES = 0.03, 500


def compare(bench: Bench) -> Iterator[Comparison]:
    model, store, count = Model.bundled(), bench.folder / "store.db", bench.size(100_000, quick=300)
    enrolments, trials = bench.speech.protocol("accent")
    voices = _voices(bench, model, enrolments, count)
    own_tests = {name: [name, path] for name, path, label in trials if label == "target"}
    probes = bench.speech.paths(list(own_tests.values()))
    tests = model.system.tests(list(thread_map(model.analyse, probes)))

    def enrol(names: list[str]) -> tuple[list[str], SpeakerModels]:
        return names, model.system.speakers([Voiceprint.pool(voices[name]) for name in names])

    scores, regimes, searching = [], [], 0.0
    with Store(store, model).open("create", model) as tables:
        for names, speakers in thread_map(enrol, batched(voices, _BATCH)):
            ready = _Ready(**vars(tables), names=names, models=speakers)
            for name in names:
                ready.update_speaker(name)
            seconds, scored = timed(partial(model.score, speakers, tests))
            searching += seconds
            scores.append(scored.values)
            regimes.append(scored.regimes)
    values = np.vstack(scores)
    refused = values < model.thresholds(np.vstack(regimes), n_speakers=count)
    firsts = np.array([*voices])[np.lexsort((-values, refused), axis=0)[0]]

    ours = call(partial(_identify, store, probes))
    same = firsts == ours.result
    # Where the full search itself ranks a wrong person first and names nobody, no answer is lost.
    matters = (firsts == list(own_tests)) | ~refused.all(axis=0)
    check = Check(
        bool(same[matters].all()),
        f"the same first answer for {same.sum()} of {len(same)} probes; {same[matters].sum()} "
        f"of the {matters.sum()} where the full search is right or names anyone",
    )
    within = ours.seconds < _MOST_SECONDS and ours.megabytes < _MOST_MEGABYTES
    target = (
        f"{_MOST_SECONDS} s and {_MOST_MEGABYTES} MB, {'met' if within else 'missed'}; "
        f"every first answer the same, {'met' if same.all() else 'missed'}"
    )
    models_megabytes = count * len(model.system.blank_speaker.to_bytes()) / 1e6
    theirs = Measurement(searching / len(probes), models_megabytes, None)
    peer = f"Scoring everyone in memory, {len(probes)} probes at once; MB are the models' size"
    work = f"Warm `identify` among {count:,}, median"
    yield Comparison(work, peer, target, ours, (theirs, check))


@dataclass(frozen=True)
class _Ready(Tables):
    """Stores finished speaker models without their recordings, which `identify` never reads."""

    names: Sequence[str]
    models: SpeakerModels

    def _from_recordings(self, name: str) -> SpeakerModels:
        row = self.names.index(name)
        return self.models[row : row + 1]


def _voices(
    bench: Bench, model: Model, enrolments: Rows, count: int
) -> Mapping[str, Sequence[Voiceprint]]:
    def voiceprints(rows: Rows) -> Iterator[Voiceprint]:
        system = model.system
        paths = bench.speech.paths(rows)
        return thread_map(lambda path: system.voiceprint(system.analyser(path)), paths)

    voices: dict[str, list[Voiceprint]] = {}
    for (name, _), voiceprint in zip(enrolments, voiceprints(enrolments), strict=True):
        voices.setdefault(name, []).append(voiceprint)
    pairs = combinations(voiceprints(bench.speech.background()[: isqrt(2 * count) + 2]), 2)
    for index, pair in enumerate(islice(pairs, count - len(voices))):
        voices[f"blend {index}"] = list(pair)
    if len(voices) != count:
        raise ValueError(f"the speech gave {len(voices)} speakers, where {count} are needed")
    return voices


def _identify(store: Path, probes: Sequence[Path]) -> tuple[float, list[str]]:
    """Each probe is heard once, since a repeat would find its candidates' models in memory."""
    with Verifier(store) as verifier:
        results = [timed(partial(verifier.identify, probe)) for probe in probes]
    return median(s for s, _ in results), [found.ranking[0].speaker for _, found in results]
