import io
import json
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from sv_gmm import Verifier
from sv_gmm.frontend import live
from tests.speakers.voices import JOHN, LINDA, STRANGER, chunked, talk

SAMPLES, RATE = talk(JOHN[2], STRANGER[0])


def wav(samples=SAMPLES, **options):
    soundfile.write(file := io.BytesIO(), samples, RATE, **{"format": "WAV", **options})
    return file.getvalue()


@pytest.fixture
def pipe(monkeypatch):
    def fill(data):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data))))

    return fill


@pytest.fixture
def microphone(monkeypatch):
    """A sounddevice whose one device plays some samples, and then stalls."""

    def play(samples):
        @contextmanager
        def stream(rate, size, device, *, channels, dtype, callback):
            for block in chunked((samples / 2**15).astype(dtype), size):
                callback(block.reshape(-1, channels), len(block), None, None)
            yield

        device = SimpleNamespace(
            InputStream=stream,
            query_devices=lambda *_: {"default_samplerate": float(RATE)},
            PortAudioError=OSError,
        )
        monkeypatch.setitem(sys.modules, "sounddevice", device)
        monkeypatch.setattr(live, "_STALL_SECONDS", 0.01)

    return play


def test_every_kind_of_stream_gives_the_same_lines(cli, store, pipe):
    Path("talk.flac").write_bytes(wav(format="FLAC"))
    expected = cli("listen talk.flac --json")
    lines = [json.loads(line) for line in expected.out.splitlines()]
    assert [each["speaker"] for each in lines] == ["john", None]
    assert {"start", "end", "score", "threshold"} < lines[0].keys()
    unfinished = wav()[:40] + bytes(4) + wav()[44:]
    stereo = wav(np.stack([0 * SAMPLES, SAMPLES], axis=1), format="WAVEX", subtype="PCM_24")
    for data in (unfinished, stereo, wav(SAMPLES / 2**15, subtype="FLOAT")):
        pipe(data)
        assert cli("listen - --json") == expected
    pipe(SAMPLES.tobytes() + b"\0")
    assert cli(f"listen - --json --rate {RATE}") == expected


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (b"", "", "is empty"),
        (SAMPLES.tobytes(), "", "give its rate"),
        (SAMPLES.tobytes(), "--rate 0", "found 0"),
        (wav()[:30], "", "cut short"),
        (wav(), "--rate 8000", "WAV at 16000 Hz"),
        (wav(subtype="IMA_ADPCM"), "", "send PCM"),
        (wav(), "--closed --far 0.1", "always names"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_wrong_stream_is_named(cli, store, pipe, data, options, cause):
    pipe(data)
    status, out, err = cli(f"listen - {options}")
    assert (status, out) == (2, "")
    assert cause in err


def test_the_status_of_a_claim_is_its_decision(cli, store):
    assert cli("listen --claim john", JOHN[2]).status == 0
    assert cli("listen --claim linda", JOHN[2]).status == 1
    assert cli("listen --claim john --help").status == 2


@pytest.mark.parametrize(("ending", "status", "said"), [("pipe", 0, b""), ("key", 130, b"interr")])
def test_a_line_comes_while_the_stream_is_open_and_the_end_is_clean(store, ending, status, said):
    command = [sys.executable, "-m", "sv_gmm", "listen", "-", "--rate", str(RATE)]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, **pipes, preexec_fn=hear_ctrl_c) as process:
        (watchdog := threading.Timer(60, process.kill)).start()
        speech = talk(JOHN[2], pause=0.5)[0].tobytes()
        process.stdin.write(speech)
        process.stdin.flush()
        assert b"john" in process.stdout.readline()
        if ending == "pipe":
            process.stdout.close()
            process.stdin.write(speech)
            process.stdin.flush()
        else:
            process.send_signal(signal.SIGINT)
        process.wait()
        watchdog.cancel()
        assert (process.returncode, process.stderr.read()[8:14]) == (status, said)


def hear_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # A shell's background jobs ignore it.


def test_the_microphone(cli, store, microphone):
    microphone(SAMPLES)
    status, out, err = cli("listen")
    assert [line.split()[2] for line in out.splitlines()] == ["john", "nobody"]
    assert (status, err.splitlines()[-1][-24:]) == (2, "has stopped giving sound")
    assert next(Verifier(store).listen()).speaker == "john"


def test_a_missing_extra_is_named(cli, store, monkeypatch):
    monkeypatch.setitem(sys.modules, "sounddevice", None)
    assert "sv-gmm[microphone]" in cli("listen").err


def test_recording_stops_when_there_is_enough(cli, microphone, tmp_path):
    microphone(talk(*LINDA, *LINDA)[0])
    status, out, _ = cli("enroll linda --record")
    assert (status, "That is enough" in out) == (0, True)
    assert 15 <= Verifier(tmp_path / "voices.db").speaker("linda").speech_seconds < 18
    microphone(np.zeros(20 * RATE))
    assert "muted" in cli("enroll john --record").err
    assert cli("enroll john").status == cli("enroll john --record", JOHN[0]).status == 2


def test_identify_takes_files_and_folders(cli, store):
    Path("heard").mkdir()
    Path("heard/a.flac").write_bytes(JOHN[2].read_bytes())
    status, out, _ = cli("identify heard --json")
    alone = json.loads(cli("identify --json", JOHN[2]).out)
    assert (status, json.loads(out)) == (0, {"path": str(Path("heard/a.flac")), **alone})
    assert cli("identify heard", STRANGER[0]).status == 1
    assert cli("identify heard --closed", STRANGER[0]).status == 0
    status, out, err = cli("identify absent.wav heard")
    assert (status, "john" in out, "absent.wav" in err) == (2, True, True)
    assert cli("identify absent.wav heard --skip-bad").status == 0
    assert cli("identify absent.wav gone.wav --skip-bad").status == 2
    assert "probably john" in cli("identify --threshold 1000", JOHN[2]).out


def test_calibrate_needs_only_a_store(cli, store):
    assert cli("calibrate").status == cli("calibrate -o own.npz").status == 2
    cli("enroll stranger", STRANGER[0])
    status, out, _ = cli("calibrate --far 0.02 -o own.npz --store", store)
    assert (status, "Calibrated on 3 speakers" in out) == (0, True)
    assert json.loads(cli("identify --json --model own.npz", JOHN[2]).out)["far"] == 0.02
