import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from sv_gmm import Model
from sv_gmm.archive import pack, read_archive
from sv_gmm.errors import ModelError
from sv_gmm.frontend.detector import SpeechDetector
from sv_gmm.frontend.quality import ConditionEstimator
from sv_gmm.model.file import FORMAT_VERSION, KIND
from tests.speakers.voices import LINDA


def contents(model):
    header, arrays = read_archive(io.BytesIO(model.to_bytes()), KIND, FORMAT_VERSION)
    del header["kind"], header["version"]
    return header, arrays


def packed(header, arrays, *, kind=KIND, version=FORMAT_VERSION):
    pack(file := io.BytesIO(), kind, version, header, arrays)
    return file


def front_end(header):
    return header["stages"][0]["analyser"]["extractors"][0]["front_end"]


def changing(name, change):
    def damage(header, arrays):
        key = next(each for each in arrays if each.endswith(f".{name}"))
        arrays[key] = change(arrays[key])

    return damage


@pytest.mark.parametrize("name", ["classic", "fused"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda header, arrays: arrays.popitem(),
        changing("covariances", np.negative),
        changing("means", lambda means: means[:3]),
        changing("weights", lambda weights: weights * np.nan),
        lambda header, arrays: header.update(stages={}),
        lambda header, arrays: header["stages"][1]["trained"].pop(),
        lambda header, arrays: header["stages"][1]["trained"][0]["thresholds"]["values"].reverse(),
        lambda header, arrays: header["stages"][0].update(stage="Popen"),
        lambda header, arrays: header["stages"][0]["backends"].pop(),
        lambda header, arrays: header["stages"][0]["analyser"]["extractors"].pop(),
        lambda header, arrays: front_end(header).update(n_deltas=0),
        lambda header, arrays: header["stages"][1]["trained"][2].update(thresholds=None),
        lambda header, arrays: header.update(config=[]),
    ],
)
def test_a_damaged_model_is_refused(request, name, damage):
    header, arrays = contents(request.getfixturevalue(name))
    damage(header, arrays)
    with pytest.raises(ModelError, match="damaged"):
        Model.load(packed(header, arrays))


def test_no_array_can_go_missing_or_lose_a_row_unnoticed(fused):
    header, arrays = contents(fused)
    for key, array in arrays.items():
        others = {name: each for name, each in arrays.items() if name != key}
        cut = array.ndim and not key.endswith(".ordinary")  # Only training reads that one.
        for damaged in (others, *([others | {key: array[:-1]}] if cut else [])):
            with pytest.raises(ModelError, match="damaged"):
                Model.load(packed(header, damaged))


def with_analyser(model, **stages):
    analyser = replace(model.system.analyser, **stages)
    return replace(model, system=replace(model.system, analyser=analyser))


def test_the_detector_is_in_the_file_and_the_key(classic):
    stock = SpeechDetector.stock()
    strict = with_analyser(classic, detector=replace(stock, thresholds=stock.thresholds + 2))
    loaded = Model.load(io.BytesIO(strict.to_bytes()))
    usual, own, again = (
        each.analyse(LINDA[0]).speech_seconds for each in (classic, strict, loaded)
    )
    assert again == own < usual
    assert loaded.statistics_key == strict.statistics_key != classic.statistics_key


def test_the_estimator_is_in_the_file_and_the_key(classic):
    stock = ConditionEstimator.stock()
    gloomy = with_analyser(classic, estimator=replace(stock, output_bias=stock.output_bias + 1))
    loaded = Model.load(io.BytesIO(gloomy.to_bytes()))
    usual, own, again = (
        each.analyse(LINDA[0]).conditions.sum() for each in (classic, gloomy, loaded)
    )
    assert again == own > usual
    assert loaded.statistics_key == gloomy.statistics_key != classic.statistics_key


def test_foreign_newer_cut_and_pickled_files_are_refused(classic):
    with pytest.raises(ModelError, match="newer"):
        Model.load(packed(*contents(classic), version=99))
    with pytest.raises(ModelError, match="expected an sv-gmm model"):
        Model.load(packed(*contents(classic), kind="a mixture"))
    with pytest.raises(ModelError, match="damaged"):
        Model.load(io.BytesIO(classic.to_bytes()[:-100]))
    file = io.BytesIO(classic.to_bytes())
    with zipfile.ZipFile(file, "a") as archive, archive.open("extra.npy", "w") as member:
        np.save(member, np.array([print], dtype=object))
    with pytest.raises(ModelError, match="damaged"):
        Model.load(file)
