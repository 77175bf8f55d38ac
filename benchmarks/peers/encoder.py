"""Resemblyzer, in its own interpreter. Only plain Python values pass in and out."""

from benchmarks.timing import best_of


def embed(enrolment: list[str], probes: list[str], runs: int) -> tuple[float, list[float]]:
    """The seconds to embed the first probe, and each probe's cosine with the speaker."""
    from resemblyzer import VoiceEncoder, preprocess_wav

    encoder = VoiceEncoder("cpu", verbose=False)
    speaker = encoder.embed_speaker([preprocess_wav(path) for path in enrolment])
    # Reading, levelling and trimming are left off its clock.
    trimmed = [preprocess_wav(path) for path in probes]
    seconds, _ = best_of(runs, lambda: encoder.embed_utterance(trimmed[0]))
    return seconds, [float(speaker @ encoder.embed_utterance(each)) for each in trimmed]
