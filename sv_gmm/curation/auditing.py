"""Checking a folder of speakers against the voices in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import log
from pathlib import Path

import numpy as np

from sv_gmm.arrays import Floats, Integers, Mask
from sv_gmm.corpus.folders import read_folders
from sv_gmm.corpus.types import Column
from sv_gmm.curation.clips import AT_ONCE, Clips
from sv_gmm.curation.findings import Audit, Duplicates, Mislabelled, SamePerson, Unusable
from sv_gmm.curation.neighbours import centres, members, nearest, packed, spread
from sv_gmm.files import PathLike
from sv_gmm.graphs import linked
from sv_gmm.model.model import Model
from sv_gmm.parallel import batched
from sv_gmm.progress import track
from sv_gmm.scoring.algebra import unit
from sv_gmm.speakers.records import fresh

WRONG_LABEL = log(19)
"""The evidence that outweighs a label, if one label in twenty is wrong."""
SAME_PERSON = log(19)
"""The evidence at which two speakers are reported as one person."""

_REFERENCES = 16
"""How many clips stand for a speaker. They are spread out, so a few wrong ones do no harm."""
_SAMPLE = 7
"""How many of a speaker's clips are tried against similar speakers."""
_RIVALS = 3
_SHOWN = 2


def audit(folder: PathLike, model: Model | PathLike | None = None) -> Audit:
    """Find the faults of a folder that has a subfolder for each speaker. No file is changed."""
    labels = {each.audio.path: each.speaker for each in read_folders(folder)}
    clips, failures = Clips.read(Model.of(model), list(labels))
    unusable = [Unusable(path=path, kind=e.kind, message=str(e)) for path, e in failures.items()]
    return audit_clips(clips, [labels[each.path] for each in clips.clips], unusable)


def audit_clips(clips: Clips, labels: Sequence[str], unusable: Sequence[Unusable] = ()) -> Audit:
    """`audit`, given the label of each clip."""
    auditor = _Auditor(clips, Column.of(labels)) if labels else None
    return Audit(
        n_clips=len(clips),
        n_speakers=len(set(labels)),
        mislabelled=auditor.mislabelled() if auditor else [],
        same_person=auditor.same_person() if auditor else [],
        duplicates=auditor.duplicates() if auditor else [],
        unusable=unusable,
        speech_starts={each.path: each.speech_start for each in clips.clips},
    )


@dataclass(frozen=True, eq=False, slots=True)
class _Match:
    """One clip's scores against the references of one speaker."""

    references: Integers
    scores: Floats

    def score(self, ignored: Mask | None = None) -> float:
        """The mean of the better half, since the rest may be from other days or other people."""
        kept = self.scores if ignored is None else self.scores[~ignored]
        return float(np.sort(kept)[len(kept) // 2 :].mean()) if len(kept) else 0.0

    @property
    def closest(self) -> Integers:
        return self.references[np.argsort(-self.scores)[:_SHOWN]]


class _Auditor:
    def __init__(self, clips: Clips, labels: Column) -> None:
        self.clips, self.names, self.labels = clips, labels.values, labels.index
        self.originals = _originals(clips)
        self.members = members(self.labels)
        self.centres = centres(clips.embeddings, self.members)
        self.rivals = self._rivals()

        everyone = np.arange(len(self.names))
        similar = nearest(self.centres, self.centres, _RIVALS - 1, but=everyone)[0]
        pairs = sorted(
            {(min(a, b), max(a, b)) for a, near in enumerate(similar.tolist()) for b in near}
        )
        wanted = [(row, speaker) for row, own in enumerate(self.rivals) for speaker in own]
        wanted += enumerate(self.labels.tolist())
        wanted += [each for a, b in pairs for each in self._across(a, b) + self._across(b, a)]
        self.matches = self._match(wanted)

        # Both ways, or one stray clip would make a small folder pass for its true owner's.
        likeness = {(a, b): min(self._likeness(a, b), self._likeness(b, a)) for a, b in pairs}
        self.twins = {pair: score for pair, score in likeness.items() if score > SAME_PERSON}
        self.people = linked(len(self.names), list(self.twins))

    def mislabelled(self) -> list[Mislabelled]:
        rows = range(len(self.clips))
        no_doubts = np.zeros(len(rows))
        doubts = np.array([self._weigh(row, no_doubts)[0] for row in rows])
        found = []
        for row in np.flatnonzero(doubts > WRONG_LABEL).tolist():
            score, rival = self._weigh(row, doubts)
            if score > WRONG_LABEL:
                found.append(self._finding(row, score, rival))
        return sorted(found, key=lambda each: -each.score)

    def same_person(self) -> list[SamePerson]:
        found = []
        for (first, second), score in self.twins.items():
            shown = [self._paths(spread(self.members[each], _SHOWN)) for each in (first, second)]
            speakers = self.names[first], self.names[second]
            found.append(SamePerson(speakers=speakers, score=score, clips=(shown[0], shown[1])))
        return sorted(found, key=lambda each: -each.score)

    def duplicates(self) -> list[Duplicates]:
        found = [
            Duplicates(
                paths=self._paths(rows),
                labels=[self.names[i] for i in np.unique(self.labels[rows])],
            )
            for rows in members(self.originals)
            if len(rows) > 1
        ]
        return sorted(found, key=lambda each: (-len(each.labels), -len(each.paths)))

    def _rivals(self) -> list[list[int]]:
        """For each clip, the speakers whom its embedding puts nearer than its own."""
        embeddings, own = self.clips.embeddings, np.empty(len(self.clips))
        for rows in self.members:
            vectors = embeddings[rows]
            own[rows] = np.einsum("nd,nd->n", vectors, unit(vectors.sum(axis=0) - vectors))
        speakers, cosines = nearest(embeddings, self.centres, _RIVALS, but=self.labels)
        return [
            near[kept].tolist() for near, kept in zip(speakers, cosines > own[:, None], strict=True)
        ]

    def _across(self, first: int, second: int) -> list[tuple[int, int]]:
        """Some clips of the first speaker, each paired with the second."""
        return [(row, second) for row in spread(self.members[first], _SAMPLE).tolist()]

    def _likeness(self, first: int, second: int) -> float:
        return float(
            np.median([self.matches[each].score() for each in self._across(first, second)])
        )

    def _match(self, wanted: Sequence[tuple[int, int]]) -> dict[tuple[int, int], _Match]:
        """Score (clip, speaker) pairs speaker by speaker, which reads the fewest files again."""
        pairs = np.unique(np.array(wanted), axis=0)
        tasks = [
            (speaker, spread(self.members[speaker], _REFERENCES), tests)
            for speaker, own in enumerate(members(pairs[:, 1]))
            for tests in batched(pairs[own, 0].tolist(), AT_ONCE - _REFERENCES)
        ]
        batches = list(packed(tasks, lambda task: len({*task[1], *task[2]}), AT_ONCE))
        return dict(
            each
            for batch in track(batches, "Comparing", len(batches))
            for each in self._score(batch)
        )

    def _score(
        self, tasks: Sequence[tuple[int, Integers, list[int]]]
    ) -> Iterator[tuple[tuple[int, int], _Match]]:
        rows = np.unique(np.concatenate([each for task in tasks for each in task[1:]]))
        cells = [np.ix_(rows.searchsorted(b), rows.searchsorted(a)) for _, a, b in tasks]
        wanted = np.zeros((len(rows), len(rows)), bool)
        for own in cells:
            wanted[own] = True
        scores = self.clips.scores(rows, wanted).astype(np.float32)
        for (speaker, references, tests), own in zip(tasks, cells, strict=True):
            for row, values in zip(tests, scores[own], strict=True):
                # Neither a clip nor a copy of it can vouch for its label.
                others = self.originals[references] != self.originals[row]
                yield (row, speaker), _Match(references[others], values[others])

    def _weigh(self, row: int, doubts: Floats) -> tuple[float, int | None]:
        """The evidence against a label, and the speaker who fits best if any beats a stranger."""
        label, ceiling = int(self.labels[row]), max(doubts[row], WRONG_LABEL)
        scores: dict[int, float] = {}
        for speaker in (label, *self.rivals[row]):
            match = self.matches[row, speaker]
            # A clip is not blamed for being unlike one that is more doubtful still.
            scores[speaker] = match.score(doubts[match.references] > ceiling)
        aliases = [each for each in scores if self.people[each] == self.people[label]]
        own = max(map(scores.pop, aliases))
        best = max(scores, key=scores.__getitem__, default=None)
        return (-own, None) if best is None or scores[best] <= 0 else (scores[best] - own, best)

    def _finding(self, row: int, score: float, rival: int | None) -> Mislabelled:
        label = int(self.labels[row])
        return Mislabelled(
            path=self.clips.clips[row].path,
            label=self.names[label],
            speaker=None if rival is None else self.names[rival],
            score=score,
            label_clips=self._paths(self.matches[row, label].closest),
            speaker_clips=[] if rival is None else self._paths(self.matches[row, rival].closest),
        )

    def _paths(self, rows: Integers) -> list[Path]:
        return [self.clips.clips[row].path for row in rows]


def _originals(clips: Clips) -> Integers:
    """A number for each clip, which copies of one recording share."""
    recordings = [each.recording for each in clips.clips]
    near = nearest(clips.embeddings, clips.embeddings, _RIVALS, but=np.arange(len(clips)))[0]
    pairs = ((row, other) for row, others in enumerate(near.tolist()) for other in others)
    copies = [(a, b) for a, b in pairs if not fresh([recordings[a]], [recordings[b]])[0]]
    return linked(len(clips), copies)
