"""Greet whoever speaks, for as long as it runs. Enrol people first: see README.md."""

import argparse
from collections.abc import Iterable, Iterator

import soundfile

import sv_gmm

CONVERSATION_SECONDS = 60
"""Someone who spoke this recently is not greeted again."""


def replies(turns: Iterable[sv_gmm.Heard]) -> Iterator[str]:
    last_heard: dict[str, float] = {}
    for turn in turns:
        if turn.speaker:
            known_since = last_heard.get(turn.speaker, -CONVERSATION_SECONDS)
            is_back = turn.start - known_since >= CONVERSATION_SECONDS
            last_heard[turn.speaker] = turn.end
            yield f"Hello, {turn.speaker}." if is_back else f"Yes, {turn.speaker}?"
        elif turn.likely:
            yield f"Is that you, {turn.likely}?"
        elif turn.score is None:
            yield "I cannot hear you well enough."
        else:
            yield "Hello, guest."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store")
    parser.add_argument("recording", nargs="?", help="to play in place of the microphone")
    options = parser.parse_args()
    with sv_gmm.Verifier(options.store) as verifier:
        if options.recording:
            rate = soundfile.info(options.recording).samplerate
            turns = verifier.listen(soundfile.blocks(options.recording, 1024), rate=rate)
        else:
            turns = verifier.listen()
        for reply in replies(turns):
            print(reply, flush=True)


if __name__ == "__main__":
    try:
        main()
    except sv_gmm.SvGmmError as error:
        raise SystemExit(str(error)) from None
    except KeyboardInterrupt:
        pass
