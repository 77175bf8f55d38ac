"""Print the tables of docs/curating.md, from folders of speakers that are drawn at random."""

import argparse
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import sets
from sklearn.metrics import adjusted_rand_score

from sv_gmm import Model
from sv_gmm.curation.auditing import audit_clips
from sv_gmm.curation.clips import Clips
from sv_gmm.curation.clustering import group

DRAWS, SPEAKERS, WRONG = 20, 20, 0.05


class Scored(Clips):
    """Clips whose scores are all known, so that many folders cost one reading of the audio."""

    def __init__(self, clips, embeddings, matrix, speakers):
        super().__init__(None, clips, embeddings)
        self.matrix, self.speakers = matrix, np.array(speakers, object)

    def scores(self, rows, wanted=None):
        return self.matrix[np.ix_(rows, rows)]

    def only(self, rows):
        clips = [self.clips[row] for row in rows]
        return Scored(clips, self.embeddings[rows], self.scores(rows), self.speakers[rows])

    def draw(self, count, rng):
        """The rows of `count` speakers."""
        chosen = rng.permutation(np.unique(self.speakers))[:count]
        return np.flatnonzero(np.isin(self.speakers, chosen))


def flagged(folder, labels):
    """Which clips the audit flags, and whose it says they are."""
    found = {each.path: each.speaker for each in audit_clips(folder, list(labels)).mislabelled}
    paths = [each.path for each in folder.clips]
    return np.array([path in found for path in paths]), np.array(list(map(found.get, paths)))


def swapped(everyone, rng):
    """Some clips are filed under another of the folder's speakers."""
    folder = everyone.only(everyone.draw(SPEAKERS, rng))
    labels, names = folder.speakers.copy(), np.unique(folder.speakers)
    for row in rng.permutation(len(labels))[: round(WRONG * len(labels))]:
        labels[row] = rng.choice(names[names != labels[row]])
    (found, named), wrong = flagged(folder, labels), labels != folder.speakers
    yield "Wrong labels found", found[wrong]
    yield "Of those, rightly named", (named == folder.speakers)[wrong & found]
    yield "Right labels flagged", found[~wrong]


def intruded(everyone, rng):
    """Some clips are of people who have no subfolder."""
    rows = everyone.draw(SPEAKERS, rng)
    others = rng.permutation(np.setdiff1d(range(len(everyone)), rows))[: round(WRONG * len(rows))]
    labels = [*everyone.speakers[rows], *rng.choice(everyone.speakers[rows], len(others))]
    yield "Outsiders found", flagged(everyone.only([*rows, *others]), labels)[0][len(rows) :]


def halved(everyone, rng):
    """One speaker's later clips, which are other sittings if there are any, get a new name."""
    folder = everyone.only(everyone.draw(SPEAKERS, rng))
    name, labels = rng.choice(folder.speakers), folder.speakers.copy()
    own = np.flatnonzero(labels == name)
    labels[own[len(own) // 2 :]] = "again"
    pairs = [set(each.speakers) for each in audit_clips(folder, list(labels)).same_person]
    yield "Split speakers found", [{name, "again"} in pairs]
    yield "Folders with a false pair", [any(each != {name, "again"} for each in pairs)]


def audit_figures(everyone):
    rng, outcomes = np.random.default_rng(0), defaultdict(list)
    for fault in (swapped, intruded, halved) * DRAWS:
        for name, each in fault(everyone, rng):
            outcomes[name].extend(each)
    return {name: f"{np.mean(each):.1%}" for name, each in outcomes.items()}


def cluster_figures(everyone):
    rng, cells = np.random.default_rng(0), {}
    for count in (2, 5, SPEAKERS, None):
        indices, counts = [], []
        for _ in range(DRAWS if count else 1):
            folder = everyone.only(everyone.draw(count, rng))
            groups = group(folder)
            found = np.repeat(range(len(groups)), list(map(len, groups)))
            indices.append(adjusted_rand_score(folder.speakers[np.concatenate(groups)], found))
            counts.append(len(groups))
        cells[f"{count or 'All'} speakers: index"] = f"{np.mean(indices):.2f}"
        cells[f"{count or 'All'} speakers: groups"] = f"{np.mean(counts):.0f}"
    return cells


def print_table(rows):
    header = ["Set", *next(iter(rows.values()))]
    for cells in (header, ["---"] * len(header), *([k, *v.values()] for k, v in rows.items())):
        print("|", " | ".join(cells), "|")
    print()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path, help="the folder that holds lists/")
    parser.add_argument("--model", help="a model file, in place of the bundled one")
    parser.add_argument("--only", nargs="+", choices=sets.NAMES, default=sets.NAMES)
    options = parser.parse_args()
    model, audits, clusters = Model.of(options.model), {}, {}
    for name in options.only:
        with TemporaryDirectory() as scratch:
            speakers = sets.read(options.speech, name, Path(scratch))
            clips, failures = Clips.read(model, list(speakers))
            matrix = clips.scores(np.arange(len(clips)))
        truth = [speakers[each.path] for each in clips.clips]
        print(f"{name}: {len(set(truth))} speakers, {len(clips)} clips, {len(failures)} unusable")
        everyone = Scored(clips.clips, clips.embeddings, matrix, truth)
        audits[name], clusters[name] = audit_figures(everyone), cluster_figures(everyone)
    print()
    print_table(audits)
    print_table(clusters)


if __name__ == "__main__":
    main()
