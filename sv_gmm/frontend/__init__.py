"""Audio to frames: decoding, speech detection, cepstra, deltas and normalisation."""
