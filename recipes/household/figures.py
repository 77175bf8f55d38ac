"""Print the tables of docs/household.md, from the speech excerpt (see data/README.md)."""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from recipes.household import month, naming
from recipes.household.people import GROUPS, RATE, Sitting, sittings
from sv_gmm import Model, SpeakerError, UncoveredError, Verifier

_CASES = 40


def slips(verifier: Verifier, every: list[Sitting], rng: np.random.Generator) -> dict[str, str]:
    """How often the enrolment guard refuses."""
    refused = defaultdict(list)

    def attempt(case: str, name: str, clips: list[np.ndarray]) -> None:
        try:
            for each in verifier.enroll(name, [(clip, RATE) for clip in clips]).added:
                verifier.remove(name, recording=each.id)
            refused[case].append(False)
        except SpeakerError:
            refused[case].append(True)

    full = [each for each in every if each.is_full and len(each.commands) >= 3]
    for first in rng.permutation(full)[:_CASES]:
        stranger = rng.choice([each for each in full if each.person != first.person])
        verifier.enroll("known", (first.enrolment, RATE), force=True)
        attempt("A stranger's 15 s, added to a speaker", "known", [stranger.enrolment])
        mixed = [stranger.enrolment, *first.commands]
        attempt("A stranger's 15 s, among a new speaker's commands", "new", mixed)
        if own := [each for each in full if each.person == first.person and each is not first]:
            second = rng.choice(own)
            attempt("The speaker's own 15 s from another sitting", "known", [second.enrolment])
            both = first.commands + second.commands
            attempt("A new speaker's commands from two sittings", "new", both)
        verifier.remove("known")
    return {case: f"{sum(each)} of {len(each)}" for case, each in refused.items()}


def claims(verifier: Verifier, every: list[Sitting], rng: np.random.Generator) -> dict[str, str]:
    """What `listen --claim` makes of up to 15 s from another sitting, or from another person."""
    outcomes = defaultdict(list)
    full = [each for each in every if each.is_full]
    for first in rng.permutation(full)[:_CASES]:
        verifier.enroll("known", (first.enrolment, RATE), force=True)
        own = [each for each in full if each.person == first.person and each is not first]
        others = rng.choice([each for each in full if each.person != first.person], 3, False)
        for case, talkers in (("True claims", own[:1]), ("False claims", others)):
            for talker in talkers:
                try:
                    *_, last = verifier.listen([talker.enrolment], rate=RATE, claim="known")
                    outcomes[case].append((bool(last), last.end))
                except UncoveredError:
                    outcomes[case].append((False, len(talker.enrolment) / RATE))
        verifier.remove("known")
    return {
        case: f"{sum(accepted)} of {len(accepted)}, after {np.median(seconds):.1f} s"
        for case, each in outcomes.items()
        for accepted, seconds in [zip(*each, strict=True)]
    }


def table(title: str, columns: dict[str, dict[str, str]]) -> None:
    print(f"\n| {title} | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for row in dict.fromkeys(row for own in columns.values() for row in own):
        cells = (own.get(row, "no data") for own in columns.values())
        print(f"| {row} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    every = ("naming", "guard", "claims", "month")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path, help="the folder that holds lists/ and noise/")
    parser.add_argument("--model", help="by default, the bundled one")
    parser.add_argument("--only", nargs="+", choices=every, default=every)
    options = parser.parse_args()
    model = Model.of(options.model)
    groups = {title: sittings(options.speech, name) for name, title in GROUPS.items()}
    if "naming" in options.only:
        noises = naming.read_noises(options.speech)
        found = {title: naming.rates(model, own, noises) for title, own in groups.items()}
        for side, title in enumerate(("Members named", "Guests named")):
            columns = {
                g: {row: pair[side] for row, pair in own.items()} for g, own in found.items()
            }
            table(title, columns)
    for name, title, measure in (
        ("guard", "Refused", slips),
        ("claims", "Accepted, and the median time to an answer", claims),
        ("month", "A month of learning", month.outcomes),
    ):
        if name in options.only:
            columns = {
                group: measure(Verifier(model=model), own, np.random.default_rng(0))
                for group, own in groups.items()
            }
            table(title, {group: own for group, own in columns.items() if own})


if __name__ == "__main__":
    main()
