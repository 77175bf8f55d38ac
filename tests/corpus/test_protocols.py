from pathlib import Path

import pytest
import soundfile

from sv_gmm.corpus import an4, librispeech, lists, voxceleb
from sv_gmm.corpus.folders import read_folders
from sv_gmm.corpus.leakage import check_leakage, training_record
from sv_gmm.corpus.protocols import choose_from_session, hold_out, speaker_protocol, split_speakers
from sv_gmm.corpus.types import Protocol, Trials, Utterance
from sv_gmm.errors import DataError, ListError
from sv_gmm.frontend.audio import Segment


def by_audio(protocol):
    pairs = zip(protocol.trials.pairs(), protocol.trials.is_target, strict=True)
    return [(model, protocol.tests[test], label) for (model, test), label in pairs]


@pytest.mark.parametrize(
    ("seconds", "enrolment", "tests"),
    [
        ([17, 8, 7, 1, 9, 2, 8, 3], [1, 2], [5, 6]),
        ([5, 17, 4], [], []),
        ([3, 17, 16], [0, 2], []),
    ],
)
def test_the_session_rule(record, seconds, enrolment, tests):
    own = [Utterance(str(n), "a", Segment(record(f"{n}.wav", s))) for n, s in enumerate(seconds)]
    chosen = choose_from_session(own[::-1], max_tests=2)
    assert chosen == ([own[n] for n in enrolment], [own[n] for n in tests])


@pytest.mark.parametrize(
    ("name", "read"),
    [
        (
            "dev",
            lambda root: librispeech.read_protocol(root / "librispeech", "dev-clean", "dev-other"),
        ),
        ("eval", lambda root: librispeech.read_protocol(root / "librispeech", "test-clean")),
        ("an4", lambda root: an4.read_protocol(root / "an4")),
    ],
)
def test_corpora_give_the_published_lists(speech, name, read):
    stem = speech / "lists" / name
    listed, made = lists.read_protocol(f"{stem}.trials", f"{stem}.enroll", speech), read(speech)
    assert made.enrolments == listed.enrolments
    assert by_audio(made) == by_audio(listed)


def test_official_librispeech_layout(record, save, tmp_path):
    save(";ID |SEX| SUBSET\n1 | F | dev\n2 | F | dev | |a|b\n3 | M | dev\n", "SPEAKERS.TXT")
    for reader, chapter in [(1, 10), (1, 11), (2, 20), (3, 30)]:
        for number, seconds in enumerate([15, 3]):
            record(f"dev/{reader}/{chapter}/{reader}-{chapter}-000{number}.flac", seconds)
    rows = by_audio(librispeech.read_protocol(tmp_path, "dev"))
    assert [(audio.path.stem, label) for model, audio, label in rows if model == "1-10"] == [
        ("1-11-0001", True),
        ("2-20-0001", False),
    ]
    with pytest.raises(ListError, match="no such folder"):
        librispeech.read_protocol(tmp_path, "test")


def test_official_an4_layout(record, tmp_path):
    for folder in ("an4_clstk/fash", "an4test_clstk/fcaw", "an4_clstk/mblb"):
        record(f"wav/{folder}/an1.sph", 15, "NIST")
        record(f"wav/{folder}/cen1.sph", 3, "NIST")
    trials = an4.read_protocol(tmp_path).trials
    assert trials.is_target.tolist() == [True, False, False, True, True]
    assert list(trials.conditions["sex"]) == list("ffffm")


def test_official_voxceleb_layout(record, save, tmp_path):
    for name in ("dev/wav/id1/v", "test/wav/id2/v", "test/wav/id2/w", "test/wav/id3/-x"):
        record(f"{name}/1.wav")
    key = save("1 id2/v/1.wav id2/w/1.wav\n0 id2/w/1.wav id3/-x/1.wav\n")
    training, protocol = voxceleb.read_split(tmp_path, key)
    assert [each.id for each in training] == ["id1/v/1.wav"]
    assert protocol.tests["id3/-x/1.wav"].path == tmp_path / "test/wav/id3/-x/1.wav"
    check_leakage(training, protocol)
    with pytest.raises(ListError, match="lacks 1 recordings"):
        voxceleb.read_split(tmp_path, save("1 id2/v/1.wav id2/z/1.wav\n"))


def test_a_split_is_disjoint_seeded_and_crosses_sessions(record, tmp_path):
    for name in (f"s{s}/day{day}/{n}.wav" for s in range(9) for day in range(2) for n in range(2)):
        record(name)
    utterances = read_folders(tmp_path)
    training, protocol = split_speakers(utterances, seed=1)
    check_leakage(training, protocol)
    assert (len(training), len(protocol.enrolments), len(protocol.trials)) == (24, 3, 18)
    for model, audio, is_target in by_audio(protocol):
        assert is_target == (audio.path.parts[-3] == model)
        assert audio.path.parent not in {each.path.parent for each in protocol.enrolments[model]}
    assert by_audio(split_speakers(utterances[::-1], seed=1)[1]) == by_audio(protocol)
    assert by_audio(split_speakers(utterances, seed=2)[1]) != by_audio(protocol)


def test_the_smallest_split(record, tmp_path):
    for name in ("a/1", "a/2", "b/1", "b/2", "c/1", "d/1"):
        record(f"{name}.wav")
    training, protocol = split_speakers(read_folders(tmp_path))
    assert [each.speaker for each in training] == ["c", "d"]
    assert list(protocol.tests) == ["a/2.wav", "b/2.wav"]
    with pytest.raises(DataError, match="at least 4 speakers"):
        split_speakers(read_folders(tmp_path)[:-1])


def unread(seconds):
    """Utterances of files that do not exist, and their lengths."""
    utterances = [Utterance(name, name[0], Segment(Path(name))) for name in seconds]
    return utterances, {each.audio: seconds[each.id] for each in utterances}


def test_only_eligible_speakers_are_held_out_and_none_is_also_kept():
    utterances, _ = unread({f"{speaker}/{n}": 1 for speaker in "abcdef" for n in range(2)})
    for seed in range(10):
        kept, held = hold_out(utterances, 2, seed=seed, eligible={"a", "b", "c"})
        names = {each.speaker for each in held}
        assert len(names) == 2
        assert names < {"a", "b", "c"}
        assert kept == [each for each in utterances if each.speaker not in names]


def test_cutting_takes_tests_from_as_far_from_the_enrolment_as_it_can():
    lengths = {"a/1": 40, "b/1": 40, "b/2": 8, "c/x/1": 20, "c/x/2": 8, "c/y/1": 20, "c/y/2": 8}
    utterances, seconds = unread(lengths | {"d/1": 3})

    def pauses(segments):
        return {each for each in segments if each.start == 20 or each.path.parts[0] == "d"}

    protocol = speaker_protocol(utterances, cut=True, seconds=seconds, unusable=pauses)
    tests = {name: [] for name in protocol.enrolments}
    for model, audio, is_target in by_audio(protocol):
        assert is_target == (audio.path.parts[0] == model)
        tests[model] += [audio] * int(is_target)
    assert list(tests) == ["a", "b", "c"]
    assert protocol.enrolments["a"] == [Segment(Path("a/1"), n, n + 4) for n in (0, 4, 8, 12)]
    assert sorted(each.start for each in tests["a"]) == [16, 24, 28, 32, 36]
    assert [each.path for each in tests["b"]] == [Path("b/2")] * 2
    assert len(tests["c"]) == 7
    assert protocol.enrolments["c"][0].path.parent not in {each.path.parent for each in tests["c"]}


def check(trained, enrolled, tested, *, speaker="84", model="ann"):
    trials = Trials.of([(model, "t", True)])
    protocol = Protocol({model: [Segment(enrolled)]}, {"t": Segment(tested)}, trials)
    check_leakage([Utterance("u", speaker, Segment(trained))], protocol)


@pytest.mark.parametrize(
    ("speaker", "model"), [("84", "84"), ("84", "84-12"), ("id7", "id7/v/1.wav")]
)
def test_a_speaker_on_both_sides(record, speaker, model):
    files = [record(f"{n}.wav") for n in range(3)]
    check(*files, speaker=speaker, model="840-84")
    with pytest.raises(ListError, match=f"speaker '{speaker}' is in both"):
        check(*files, speaker=speaker, model=model)


def test_the_training_record_is_small_and_covers_every_speaker(save, monkeypatch):
    monkeypatch.setattr("sv_gmm.corpus.leakage.MAX_DIGESTS", 4)
    names = [*(f"ann/{n}.wav" for n in range(20)), "bob/0.wav"]
    utterances = [Utterance(name, name[:3], Segment(save(name, name))) for name in names]
    found, bob = training_record(utterances), training_record(utterances[-1:])
    assert len(found["recording_digests"]) == 4
    assert bob["recording_digests"][0] in found["recording_digests"]
    # Saved models hold these, so the way that they are made must never change.
    assert bob == {"training_digests": ["908f208aa69b9a"], "recording_digests": ["3271a34402dd6c"]}


def test_the_same_audio_in_another_file(record, tmp_path):
    first, other, copy = record("first.wav"), record("other.wav"), tmp_path / "copy.flac"
    soundfile.write(copy, *soundfile.read(first, dtype="int16"))
    check(first, other, tmp_path / "missing.wav")
    for files in [(first, copy, other), (first, other, copy)]:
        with pytest.raises(ListError, match=r"copy\.flac: .* trained on: .*first\.wav"):
            check(*files)
    with pytest.raises(ListError, match="enrolled on the same audio"):
        check(other, first, copy)
