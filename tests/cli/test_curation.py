import base64
import json
import shutil
import sys
from html.parser import HTMLParser
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

from sv_gmm.curation import report
from tests.speakers.voices import JOHN, LINDA, write_corpus


@pytest.fixture
def corpus():
    return write_corpus(Path("corpus"))


@pytest.fixture
def faulty(corpus):
    (corpus / "john/john-3.flac").rename(corpus / "linda/odd.flac")
    samples, rate = soundfile.read(LINDA[0])
    soundfile.write(corpus / "linda/copy.mp3", soxr.resample(samples, rate, 44_100) / 2, 44_100)
    soundfile.write(corpus / "john/silent.wav", np.zeros(rate), rate)
    (corpus / "john/broken.wav").write_text("not audio")
    return corpus


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def names(paths):
    return [Path(each).name for each in paths]


def test_a_clean_folder(cli, corpus):
    status, out, err = cli("audit corpus")
    assert (status, err) == (0, "")
    assert out.startswith("8 clips of 3 speakers")
    assert out.count(": none") == 4


def test_audit_finds_each_fault_and_changes_no_file(cli, faulty):
    before = contents(faulty)
    status, out, _ = cli("audit corpus --json --skip-bad --report audit.html")
    found = json.loads(out)
    assert status == 0
    assert [(each["path"], each["label"], each["speaker"]) for each in found["mislabelled"]] == [
        (str(faulty / "linda/odd.flac"), "linda", "john")
    ]
    assert [names(each["paths"]) for each in found["duplicates"]] == [["copy.mp3", "linda-1.flac"]]
    assert names(each["path"] for each in found["unusable"]) == ["broken.wav", "silent.wav"]
    assert contents(faulty) == before

    sources = Page("audit.html").sources
    assert len(sources) == 5 + 2 + 1
    assert all(each.startswith("data:audio/mpeg;base64,") for each in sources)
    samples, rate = soundfile.read(BytesIO(base64.b64decode(sources[0].partition(",")[2])))
    assert len(samples) > rate
    assert samples.std() > 0.01
    assert sys.platform == "win32" or not Path("audit.html").stat().st_mode & 0o077


def test_unusable_files_fail_an_audit_but_lose_none_of_it(cli, faulty, monkeypatch):
    monkeypatch.setattr(report, "PLAYABLE", 0)
    status, out, err = cli("audit corpus --report audit.html")
    assert status == 2
    assert "Probably mislabelled: 1" in out
    assert "broken.wav" in err
    assert "odd.flac" in Page("audit.html").text
    assert not Page("audit.html").sources


def test_a_folder_with_nothing_usable(cli):
    Path("corpus/a").mkdir(parents=True)
    Path("corpus/a/broken.wav").write_text("not audio")
    assert "Unusable: 1" in cli("audit corpus --skip-bad --report audit.html").out
    assert "no recording is usable" in cli("cluster corpus --skip-bad").err


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such names")
def test_names_stay_text(cli, faulty):
    name = '<img src=x> "{{ 7 * 7 }}" &amp;'
    (faulty / "linda").rename(faulty / f"{name}\x1b[31m")
    out = cli("audit corpus --skip-bad --report audit.html").out
    page = Page("audit.html")
    assert name in out
    assert name in page.text
    assert "img" not in page.tags
    assert "\x1b" not in out + page.text


def test_the_report_never_replaces_a_clip(cli, faulty):
    status, _, err = cli("audit corpus --report corpus/john/broken.wav")
    assert (status, (faulty / "john/broken.wav").read_text()) == (2, "not audio")
    assert "is an input" in err


def test_cluster_groups_by_voice_and_lists_each_file_once(cli, corpus):
    status, out, _ = cli("cluster corpus corpus/linda --json", Path("corpus/john").absolute())
    clusters = json.loads(out)["clusters"]
    assert status == 0
    assert [names(each) for each in clusters[:2]] == [names(JOHN), names(LINDA)]
    assert len(clusters) == 3


def test_cluster_leaves_out_unusable_files_only_when_told(cli):
    shutil.copyfile(LINDA[0], "a.flac")
    Path("broken.wav").write_text("not audio")
    assert cli("cluster .")[:2] == (2, "")
    status, out, err = cli("cluster . --skip-bad")
    assert (status, out) == (0, "voice 1: 1 clip\n  a.flac\n")
    assert "left out broken.wav" in err
