"""Figures that need enrolled speakers: names in conversations, and several voices in a probe."""

from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from material import conversations, speakers

import sv_gmm
from benchmarks.conversations import monologue
from benchmarks.speech import RATE
from sv_gmm.frontend.augment import telephone

_SETS = ("dev", "an4", "accent", "children", "phrase", "eval")
_MIXTURES = 120


def several_voices_table(speech: Path, part: str, model: sv_gmm.Model) -> None:
    """A mixture is a target test and one of the same model's impostors, cut to one length."""
    print(
        "\n| Speech | One voice flagged | Two flagged | Two accepted | Accepted and not flagged |"
    )
    print("|---" * 5 + "|")
    lines = [(name, False) for name in _SETS] + [("dev", True), ("eval", True)]
    for corpus, by_telephone in lines:
        people = speakers(speech, corpus, part)
        if not (paths := {path for own in people.values() for each in own for path in each}):
            continue
        rng = np.random.default_rng(0)

        def heard(*parts: np.ndarray, by_telephone: bool = by_telephone) -> tuple[np.ndarray, int]:
            samples = np.concatenate([each[: min(map(len, parts))] for each in parts])
            return telephone(samples, RATE) if by_telephone else samples, RATE

        alone = []
        for path in sorted(paths)[:: 1 + 2 * by_telephone]:
            with suppress(sv_gmm.AudioError):
                audio = heard(monologue([path])) if by_telephone else path
                alone.append(model.has_several_voices(model.analyse(audio)))

        enrolments, tests = defaultdict(list), defaultdict(lambda: defaultdict(list))
        for name, path in _rows(speech, f"{corpus}.enroll"):
            enrolments[name].append(speech / path)
        for name, path, label in _rows(speech, f"{corpus}.trials"):
            if speech / path in paths:
                tests[name][label].append(speech / path)
        verifier, decisions = sv_gmm.Verifier(model=model), []
        drawn = rng.choice([name for name, own in tests.items() if len(own) == 2], _MIXTURES)
        for name, times in Counter(drawn.tolist()).items():
            with suppress(sv_gmm.AudioError):
                verifier.enroll(name, enrolments[name], force=True)
                for _ in range(times):
                    labels = rng.permutation(["target", "nontarget"])
                    parts = (monologue([rng.choice(tests[name][each])]) for each in labels)
                    decisions.append(verifier.verify(name, heard(*parts)))
        flagged, accepted = np.array([(each.several_voices, bool(each)) for each in decisions]).T
        shares = (f"{each.mean():.0%}" for each in (flagged, accepted, accepted & ~flagged))
        title = corpus + ", telephone" * by_telephone
        print(f"| {title} | {sum(alone)} of {len(alone)} | {' | '.join(shares)} |", flush=True)


def names_table(speech: Path, work: Path, part: str, count: int, model: sv_gmm.Model) -> None:
    """Every other speaker is enrolled, on a sitting that the conversation does not use."""
    print("\n| Speech | Enrolled | Enrolled people named | Strangers named |\n" + "|---" * 4 + "|")
    for corpus in ("dev", "eval"):
        people = speakers(speech, corpus, part)
        enrolled = [name for name, own in people.items() if len(own) > 1][::2]
        for kind in (corpus, f"{corpus}, telephone") if people else ():
            outcomes: dict[bool, list[bool]] = {True: [], False: []}
            with (
                TemporaryDirectory() as folder,
                sv_gmm.Verifier(Path(folder, "db"), model) as store,
            ):
                for name in enrolled:
                    store.enroll(name, people[name][-1][:3], force=True)
                for path, truth in conversations(speech, work, kind, part, count):
                    found = sv_gmm.diarize(path, store=Path(folder, "db"))
                    for person in {turn.speaker for turn in truth}:
                        shared: Counter[str] = Counter()
                        for true, turn in ((a, b) for a in truth for b in found):
                            overlap = min(true.end, turn.end) - max(true.start, turn.start)
                            shared[turn.speaker] += max(overlap, 0) * (true.speaker == person)
                        ((name, _),) = shared.most_common(1)
                        known = person in enrolled
                        outcomes[known].append(name == person if known else name in enrolled)
            cells = (f"{sum(each)} of {len(each)}" for each in outcomes.values())
            print(f"| {kind} | {len(enrolled)} | {' | '.join(cells)} |", flush=True)


def _rows(speech: Path, name: str) -> list[list[str]]:
    return [line.split() for line in (speech / "lists" / name).read_text().splitlines()]
