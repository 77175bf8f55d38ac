"""Settings that train in seconds."""

SMALL = {"preset": "classic", "background": {"n_components": 16}, "calibration": {"held_out": 0.34}}

EMBEDDING = {"kind": "embedding", "size": 16, "speeds": [1.0], "epochs": 100, "max_steps": 12}

# Every kind of stage that the default preset has.
FUSED = {
    "preset": "classic",
    "calibration": {"method": "logistic", "held_out": 0.45, "rooms": 1, "distortions": 2},
    "front_end": {"n_filters": 24},
    "background": {"n_components": 8},
    "cohort": {"size": 8},
    "subsystems": [
        {"backend": {"kind": "supervector", "nap_rank": 5, "speaker_rank": 0}},
        {"backend": EMBEDDING, "front_end": {"normalisation": "energy"}},
    ],
}
