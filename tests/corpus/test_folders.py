import pytest

from sv_gmm.corpus.folders import find_audio, read_folders
from sv_gmm.errors import ListError


def test_search_is_sorted_and_passes_litter(save, tmp_path):
    wanted = [save("", name) for name in ("a/deep/1.FLAC", "a/z.wav", "b.Wav")]
    for name in ("._b.wav", ".trash/c.wav", "notes.txt", "__MACOSX/b.wav"):
        save("", name)
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert find_audio([tmp_path, tmp_path / "notes.txt"]) == [*wanted, tmp_path / "notes.txt"]


def test_a_folder_without_audio_is_an_error(tmp_path):
    with pytest.raises(ListError, match="no audio files"):
        find_audio([tmp_path])
    with pytest.raises(ListError, match="no such folder"):
        read_folders([tmp_path / "absent"])


def test_subfolders_are_speakers(save, tmp_path):
    for name in ("x/ann/1.wav", "x/bob/day/1.wav", "y/ann/1.wav"):
        save("", name)
    utterances = read_folders([tmp_path / "x", tmp_path / "y", tmp_path / "x"])
    assert [each.speaker for each in utterances] == ["ann", "bob", "ann"]
    assert len({each.id for each in utterances}) == 3


def test_loose_audio(save, tmp_path):
    ann, bob = save("", "ann/1.wav").parent, save("", "bob/1.wav").parent
    assert read_folders([ann, bob]) == read_folders(tmp_path)
    with pytest.raises(ListError, match="belongs to no speaker"):
        read_folders([ann])
    save("", "stray.wav")
    with pytest.raises(ListError, match=r"stray\.wav: belongs to no speaker"):
        read_folders([tmp_path])


def test_flat_folders_of_one_name_are_not_merged(save):
    folders = [save("", f"{name}/wav/1.wav").parent for name in ("ann", "bob")]
    with pytest.raises(ListError, match="two speakers' folders are named 'wav'"):
        read_folders(folders)
