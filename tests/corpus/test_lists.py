from pathlib import Path

import pytest

from sv_gmm.corpus import lists
from sv_gmm.corpus.scores import read_scores, write_scores
from sv_gmm.corpus.types import Trials, Utterance
from sv_gmm.errors import DataError, ListError
from sv_gmm.frontend.audio import Segment

KEY = Trials.of([("m", "a", True), ("m", "b", False), ("n", "a", False)])
NIST_KEY = """modelid\tsegmentid\tside\ttargettype\tgender
1001\tdtab\ta\ttarget\tmale
1001\tdtab\tb\tnontarget\tmale
1002\txyzq\tB\tnontarget\tfemale
"""


def test_paths_start_at_the_list_or_the_root(save, tmp_path):
    path = save("ann x\\Lee, Ann.wav\nann x/Lee, Ann.wav\n", "lists/train")
    audio = Segment(tmp_path / "lists/x/Lee, Ann.wav")
    assert lists.read_utterances(path) == [Utterance("x/Lee, Ann.wav", "ann", audio)]
    assert lists.read_utterances(path, "data")[0].audio.path == Path("data/x/Lee, Ann.wav")


def test_one_recording_cannot_have_two_speakers(save):
    with pytest.raises(ListError, match="both 'ann' and 'bob'"):
        lists.read_utterances(save("ann a.wav\nbob a.wav\n"))


@pytest.fixture
def kaldi(save):
    save("", "data/call one.wav")
    save("u1 ann\nu2 bob\n", "data/utt2spk")
    save("u1 call 0 1.5\nu2 call 1.5 -1\n", "data/segments")
    return save("call call one.wav\n", "data/wav.scp").parent


def test_kaldi_directory(kaldi):
    assert lists.read_utterances(kaldi) == [
        Utterance("u1", "ann", Segment(kaldi / "call one.wav", 0, 1.5)),
        Utterance("u2", "bob", Segment(kaldi / "call one.wav", 1.5, None)),
    ]


def test_kaldi_paths_may_start_at_the_working_directory(kaldi, save):
    save("call audio/call.wav\n", "data/wav.scp")
    assert lists.read_utterances(kaldi)[0].audio.path == Path("audio/call.wav")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("wav.scp", "call sox a.sph -t wav - remix 1,2 |\n", "never run"),
        ("wav.scp", "call a.wav\ncall b.wav\n", "line 2: 'call' is listed twice"),
        ("segments", "u1 call 2 1\nu2 call 2 3\n", "from 2 s to 1 s"),
        ("segments", "u1 other 0 1\n", "'other' is not in wav.scp"),
        ("utt2spk", "u1 ann\n", "'u2' has audio but no speaker"),
        ("utt2spk", "u1 ann\nu2 bob\nu3 cy\n", "'u3' has no audio"),
    ],
)
def test_broken_kaldi_directory(kaldi, save, name, text, cause):
    save(text, f"data/{name}")
    with pytest.raises(ListError, match=cause):
        lists.read_utterances(kaldi)


@pytest.mark.parametrize("model", ["ann", "u1"])
def test_kaldi_trials(kaldi, save, model):
    enroll = kaldi if model == "ann" else None
    protocol = lists.read_protocol(save(f"{model} u2 nontarget\n"), enroll, test_data=kaldi)
    assert protocol.enrolments == {model: [Segment(kaldi / "call one.wav", 0, 1.5)]}
    assert protocol.tests == {"u2": Segment(kaldi / "call one.wav", 1.5)}
    with pytest.raises(ListError, match="'u7' is not in"):
        lists.read_protocol(save(f"{model} u7 target\n"), enroll, test_data=kaldi)


def test_voxceleb_trials_need_no_enrolment_list(save, tmp_path):
    protocol = lists.read_protocol(save("1 id1/a b.wav id1/c d.wav\n0 id1/a b.wav id2/e.wav\n"))
    assert protocol.enrolments == {"id1/a b.wav": [Segment(tmp_path / "id1/a b.wav")]}
    assert list(protocol.tests) == ["id1/c d.wav", "id2/e.wav"]
    assert protocol.trials.is_target.tolist() == [True, False]


def test_nist_key_finds_segments_and_sides(save):
    files = {name: save("", f"data/test/{name}.sph") for name in ("dtab", "xyzq", "enr")}
    enroll = save("modelid\tsegmentid\tside\n1001\tenr\ta\n1002\tenr\tb\n", "enroll.tsv")
    protocol = lists.read_protocol(save(NIST_KEY), enroll)
    assert protocol.enrolments["1002"] == [Segment(files["enr"], channel=1)]
    assert protocol.tests["dtab:a"] == Segment(files["dtab"], channel=0)
    assert protocol.tests["dtab:b"] == Segment(files["dtab"], channel=1)
    assert list(protocol.trials.conditions["gender"]) == ["male", "male", "female"]


SRE08_HEADER = "model_id,segment_id,channel,trial_status,Int-Int,Tel-Tel\n"


@pytest.mark.parametrize(
    ("header", "further", "last"),
    [("", ",Y" * 10, "column15"), (SRE08_HEADER, ",N", "Tel-Tel"), ("", ",N", "column6")],
)
def test_sre08_and_sre10_keys(save, header, further, last):
    rows = [("1,dtab,a,target", "Y"), ("1,dtab,b,nontarget", "N"), ("2,xyzq,B,nontarget", "Y")]
    key = lists.read_trials(save(header + "".join(f"{a}{further},{b}\n" for a, b in rows)))
    assert list(key.pairs()) == [("1", "dtab:a"), ("1", "dtab:b"), ("2", "xyzq:b")]
    assert key.is_target.tolist() == [True, False, False]
    assert list(key.conditions[last]) == ["Y", "N", "Y"]


def test_an_ndx_file_finds_its_audio_and_its_scores_join_the_key(save, tmp_path):
    files = {name: save("", f"data/tel/{name}.sph") for name in ("dtab", "xyzq", "enr")}
    ndx = save("1001 m dtab.sph:A\n1001 m dtab.sph:B\n1002 f data/tel/xyzq.sph:B\n", "core.ndx")
    protocol = lists.read_protocol(ndx, save("1001 m enr.sph:A\n1002 f enr.sph:B\n", "core.trn"))
    assert protocol.enrolments["1002"] == [Segment(files["enr"], channel=1)]
    assert [(each.path.stem, each.channel) for each in protocol.tests.values()] == [
        ("dtab", 0),
        ("dtab", 1),
        ("xyzq", 1),
    ]
    assert all(each.path.exists() for each in protocol.tests.values())
    assert list(protocol.trials.conditions["sex"]) == ["m", "m", "f"]
    write_scores(tmp_path / "s", protocol.trials, [1, 2, 3])
    assert read_scores(tmp_path / "s", lists.read_trials(save(NIST_KEY))).tolist() == [1, 2, 3]


def test_a_third_word_is_not_taken_for_the_speaker(save):
    with pytest.raises(ListError, match="line 1"):
        lists.read_utterances(save("ann a.wav office\nbob b.wav home\n"))


def test_unlabelled_trials_and_unenrolled_models(save):
    enroll = save("ann a.wav\nbob b.wav\n", "enroll")
    protocol = lists.read_protocol(save("ann my c.wav\n"), enroll)
    assert protocol.trials.is_target is None
    assert (list(protocol.enrolments), list(protocol.tests)) == (["ann"], ["my c.wav"])
    with pytest.raises(ListError, match="'cy' is not enrolled in"):
        lists.read_protocol(save("cy c.wav target\n"), enroll)
    with pytest.raises(ListError, match="give an enrolment list"):
        lists.read_protocol(save("ann c.wav target\n"))


def test_written_lists_read_back(save, tmp_path):
    for name in ("dtab", "xyzq"):
        save("", f"my audio/{name}.sph")
    before = lists.read_protocol(save(NIST_KEY), save("1001 a.wav\n1002 b.wav\n", "enroll"))
    lists.write_protocol(before, trials=tmp_path / "t", enroll=tmp_path / "e")
    after = lists.read_protocol(tmp_path / "t", tmp_path / "e")
    assert after.enrolments == before.enrolments
    assert list(after.tests.values()) == list(before.tests.values())
    assert list(after.trials.conditions["gender"]) == list(before.trials.conditions["gender"])

    utterances = [Utterance("my audio/a.wav", "Ann Lee", Segment(tmp_path / "my audio/a.wav"))]
    lists.write_utterances(tmp_path / "u", utterances)
    assert lists.read_utterances(tmp_path / "u") == utterances


def test_plain_score_file(tmp_path):
    write_scores(tmp_path / "s", KEY, [1.5, -2, 0], [True, False, False])
    assert (tmp_path / "s").read_text() == "m a 1.5 accept\nm b -2.0 reject\nn a 0.0 reject\n"
    with pytest.raises(DataError, match="finite"):
        write_scores(tmp_path / "s", KEY, [1, float("nan"), 0])


@pytest.mark.parametrize(
    "text",
    [
        "n a 3e0\nother a 9\nm b -2\nm a 1.5\nm a 1.5\n",
        "1.5 m a\n-2 m b\n3 n a\n",
        "m;a;1,5\nm;b;\N{MINUS SIGN}2\nn;a;3\n",
        "LLR,segmentid,modelid\n1.5,a,m\n-2,b,m\n3,a,n\n",
    ],
)
def test_scores_join_by_id(save, text):
    assert read_scores(save(text), KEY).tolist() == [1.5, -2, 3]


@pytest.mark.parametrize(
    "text",
    [
        "modelid segmentid side LLR\n1002 xyzq b 3\n1001 dtab b 2\n1001 dtab a 1\n",
        "1002 xyzq 3\n1001 dtab:b 2\n1001 dtab:a 1\n",
    ],
)
def test_nist_scores_join_by_side(save, text):
    assert read_scores(save(text), lists.read_trials(save(NIST_KEY, "key"))).tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("m a 1\nm b 2\n", r"no score for 1 of 3 trials.*'n', 'a'"),
        ("x y 1\n", "no score for 3 of 3"),
        ("m a 1\nm b 2\nn a 3\nm a 4\n", "line 4: line 1 gives this trial another score"),
        ("m a nan\nm b 2\nn a 3\n", "line 1: the score is not a finite number"),
        ("m a 1.5\nm b 1,234\nn a 3.5\n", "line 2: the score is not"),
        ("m a 1 0.3\nm b 0 0.1\nn a 0 0.2\n", "line 1: the side must be"),
    ],
)
def test_unusable_scores(save, text, cause):
    with pytest.raises(ListError, match=cause):
        read_scores(save(text), KEY)
