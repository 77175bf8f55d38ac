import json
from pathlib import Path

import pytest
import soundfile

from sv_gmm import Verifier
from tests.diarization.talks import joined
from tests.speakers.voices import JOHN, LINDA, STRANGER


@pytest.fixture(autouse=True)
def _talk(_own_folders):
    soundfile.write("talk.wav", *joined(LINDA[2], STRANGER[0], JOHN[2]))


def test_every_output_tells_the_same_turns(cli, store):
    Verifier(store).rename("linda", "$Linda J$")
    done = cli("diarize talk.wav -o talk.rttm --plot talk.svg --json --store", store)
    turns = json.loads(done.out)["turns"]
    assert [turn["speaker"] for turn in turns] == ["$Linda J$", "speaker-1", "john"]
    rows = [line.split() for line in Path("talk.rttm").read_text().splitlines()]
    assert [(row[1], float(row[3])) for row in rows] == [("talk", t["start"]) for t in turns]
    assert ">$Linda J$<" in Path("talk.svg").read_text()
    table = cli("diarize talk.wav --store", store)
    assert (table.status, table.out.count("$Linda J$")) == (0, 2)
    assert "Talk time" in table.out
    assert "1% false accepts" in table.out


def test_nobody_is_named_unless_a_store_is_given(cli, store):
    assert "linda" not in cli("diarize talk.wav").out


@pytest.mark.parametrize(
    "more", ["-o talk.wav", "-o voices.db", "--plot a.txt", "-o a.svg --plot a.svg", "--far 0.1"]
)
def test_bad_options_change_nothing(cli, store, more):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cli(f"diarize talk.wav {more}").status == 2
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    "line", ["verify linda talk.wav", "identify talk.wav", "identify .", "enroll ann talk.wav"]
)
def test_several_voices_point_to_diarize(cli, store, line):
    done = cli(line)
    assert "sv-gmm diarize" in done.out + done.err
