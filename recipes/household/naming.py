"""How often members and guests are named, over many households of six."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from recipes.household.people import RATE, Sitting
from sv_gmm import AudioError, Model
from sv_gmm.failures import attempt
from sv_gmm.frontend.audio import load
from sv_gmm.frontend.augment import add_noise
from sv_gmm.frontend.sounds import excerpt
from sv_gmm.model.decision import OperatingPoint
from sv_gmm.model.voiceprint import Voiceprint
from sv_gmm.speakers.identification import open_set_thresholds
from sv_gmm.training.local import calibrate_enrolled

SIZE, HOUSEHOLDS, SNR_DB = 6, 200, 10
NOISES = ("doing-the-dishes", "running-tap", "exercise-bike")


def read_noises(speech: Path) -> list[np.ndarray]:
    return [load(next((speech / "noise").glob(f"{name}.*")), RATE).samples for name in NOISES]


class Commands:
    """Every command of a group. One that the model refuses to judge is never named."""

    def __init__(self, model: Model, every: list[Sitting], change=lambda clip: clip) -> None:
        clips = [(sitting, change(clip)) for sitting in every for clip in sitting.commands]
        found = [attempt(model.analyse, (clip, RATE)) for _, clip in clips]
        self.sittings = [sitting for sitting, _ in clips]
        self.people = np.array([each.person for each in self.sittings])
        self.judged = np.array([not isinstance(each, AudioError) for each in found])
        self.tests = model.system.tests([f for f in found if not isinstance(f, AudioError)])

    def named(self, model: Model, speakers, scores, point: OperatingPoint | None) -> np.ndarray:
        """The member that each is taken for, or -1. Without a `point`, the set is closed."""
        regimes = model.calibrator.regimes(speakers.conditions, self.tests.conditions).T
        passes = point is None or scores >= open_set_thresholds(model, scores, regimes, point, SIZE)
        scores = np.where(passes, scores, -np.inf)
        names = np.full(len(self.people), -1)
        names[self.judged] = np.where(np.isfinite(scores.max(axis=1)), scores.argmax(axis=1), -1)
        return names


def rates(model: Model, every: list[Sitting], noises: list[np.ndarray]) -> dict[str, list[str]]:
    """For each setting, the shares of members' commands named rightly and of guests' named at all.

    A member's commands come from sittings that are not enrolled, unless the group has no others.
    """
    rng, system = np.random.default_rng(0), model.system

    def noisy(clip: np.ndarray) -> np.ndarray:
        return add_noise(clip, excerpt(noises[rng.integers(len(noises))], len(clip), rng), SNR_DB)

    heard = {"": Commands(model, every), ", in noise": Commands(model, every, noisy)}
    voiceprints, by_person = {}, defaultdict(list)
    for each in every:
        if not isinstance(found := attempt(model.analyse, (each.enrolment, RATE)), AudioError):
            voiceprints[each] = system.voiceprint(found)
            by_person[each.person].append(each)
    has_others = len(by_person) < len(voiceprints)
    shares = defaultdict(lambda: ([], []))
    for n_sittings in (1, 2) if has_others else (1,):
        for household in _households(by_person, n_sittings, has_others, rng):
            prints = [[voiceprints[each] for each in own] for own in household]
            speakers = system.speakers([Voiceprint.pool(own) for own in prints])
            settings = {"Two sittings enrolled": (model, OperatingPoint())}
            if n_sittings == 1:
                settings = {
                    "Default settings": (model, OperatingPoint()),
                    "After `calibrate --store`": (
                        calibrate_enrolled(prints, model, None),
                        OperatingPoint(),
                    ),
                    "`--far 0.02`": (model, OperatingPoint(far=0.02)),
                    "`--far 0.05`": (model, OperatingPoint(far=0.05)),
                    "`--closed`": (model, None),
                }
            members = np.array([own[0].person for own in household])
            enrolled = {each for own in household for each in own if has_others}
            for noise, commands in heard.items():
                is_of = commands.people[:, None] == members
                is_guest = ~is_of.any(axis=1)
                is_tested = ~is_guest & [each not in enrolled for each in commands.sittings]
                scores = model.score(speakers, commands.tests).values.T
                for title, (judge, point) in settings.items():
                    names = commands.named(judge, speakers, scores, point)
                    right, let_in = shares[title + noise]
                    right.extend((names == is_of.argmax(axis=1))[is_tested])
                    let_in.extend(names[is_guest] >= 0)
    rows = sorted(shares, key=lambda title: title.endswith("noise"))
    return {
        row: [f"{np.mean(shares[row][0]):.0%}", f"{np.mean(shares[row][1]):.1%}"] for row in rows
    }


def _households(by_person: dict, n_sittings: int, spare: bool, rng: np.random.Generator):
    """Each member's first sitting holds the full 15 s. A second may be shorter."""
    able = [
        own
        for own in by_person.values()
        if len(own) >= n_sittings + spare and any(each.is_full for each in own)
    ]
    for _ in range(HOUSEHOLDS):
        household = []
        for index in rng.choice(len(able), SIZE, replace=False):
            first = rng.choice([each for each in able[index] if each.is_full])
            others = rng.permutation([each for each in able[index] if each is not first])
            household.append([first, *others[: n_sittings - 1]])
        yield household
