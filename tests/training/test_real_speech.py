from dataclasses import replace

import numpy as np

import sv_gmm
from sv_gmm.corpus.types import Utterance
from tests.model.test_real_speech import protocol


def test_calibrate_reduces_errors_on_other_speakers_in_the_same_room(speech, tmp_path):
    whole = protocol(speech, "an4")
    trials, same = whole.trials, whole.trials.labels()
    owners = np.empty(len(trials.tests), int)
    owners[trials.test_index[same]] = trials.model_index[same]
    known = [
        Utterance(str(audio), name, audio)
        for number, name in list(enumerate(trials.models))[::4]
        for audio in [
            *whole.enrolments[name],
            *(whole.tests[trials.tests[test]] for test in np.flatnonzero(owners == number)),
        ]
    ]
    others = trials.subset((trials.model_index % 4 > 0) & (owners[trials.test_index] % 4 > 0))

    def errors(model):
        scores = sv_gmm.score(
            replace(whole, trials=others), model, cache=tmp_path, on_bad=lambda _: None
        )
        accepted, is_target = scores.accepted(), scores.trials.labels()
        return accepted[~is_target].mean(), 1 - accepted[is_target].mean()

    before, after = errors(None), errors(sv_gmm.calibrate(known))
    assert after[0] <= 0.02
    assert sum(after) < 0.9 * sum(before)
