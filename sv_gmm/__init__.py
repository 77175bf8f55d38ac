"""Speaker verification with Gaussian mixtures.

>>> import sv_gmm
>>> verifier = sv_gmm.Verifier("voices.db")
>>> enrolment = verifier.enroll("alice", ["a1.wav", "a2.wav"])
>>> verifier.verify("alice", "probe.wav").accepted
True
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sv_gmm.errors import (
    AudioError,
    BadRecordingsError,
    ClusterError,
    DataError,
    ListError,
    ModelError,
    NoSpeechError,
    OutputError,
    SettingsError,
    SpeakerError,
    StoreError,
    SvGmmError,
    UncoveredError,
    WorkerError,
)
from sv_gmm.version import __version__

if TYPE_CHECKING:
    from sv_gmm.corpus.lists import read_protocol as read_protocol
    from sv_gmm.corpus.lists import read_utterances as read_utterances
    from sv_gmm.curation.auditing import audit as audit
    from sv_gmm.curation.clustering import cluster_clips as cluster_clips
    from sv_gmm.diarization.pipeline import diarize as diarize
    from sv_gmm.evaluation.metrics import Cost as Cost
    from sv_gmm.evaluation.metrics import evaluate as evaluate
    from sv_gmm.experiment.runner import run_experiment as run_experiment
    from sv_gmm.frontend.mfcc import FrontEnd as FrontEnd
    from sv_gmm.mixture.estimator import GaussianMixture as GaussianMixture
    from sv_gmm.model.config import Config as Config
    from sv_gmm.model.decision import Decision as Decision
    from sv_gmm.model.model import Model as Model
    from sv_gmm.model.trials import score as score
    from sv_gmm.speakers.identification import Identification as Identification
    from sv_gmm.speakers.listening import Heard as Heard
    from sv_gmm.speakers.verifier import Verifier as Verifier
    from sv_gmm.training.local import calibrate as calibrate
    from sv_gmm.training.pipeline import train as train

# Names load on first use, so that verifying never pays for scikit-learn or Matplotlib.
_HOMES = {
    "Config": "model.config",
    "Cost": "evaluation.metrics",
    "Decision": "model.decision",
    "FrontEnd": "frontend.mfcc",
    "GaussianMixture": "mixture.estimator",
    "Heard": "speakers.listening",
    "Identification": "speakers.identification",
    "Model": "model.model",
    "Verifier": "speakers.verifier",
    "audit": "curation.auditing",
    "calibrate": "training.local",
    "cluster_clips": "curation.clustering",
    "diarize": "diarization.pipeline",
    "evaluate": "evaluation.metrics",
    "read_protocol": "corpus.lists",
    "read_utterances": "corpus.lists",
    "run_experiment": "experiment.runner",
    "score": "model.trials",
    "train": "training.pipeline",
}
__all__ = [
    "AudioError",
    "BadRecordingsError",
    "ClusterError",
    "DataError",
    "ListError",
    "ModelError",
    "NoSpeechError",
    "OutputError",
    "SettingsError",
    "SpeakerError",
    "StoreError",
    "SvGmmError",
    "UncoveredError",
    "WorkerError",
    "__version__",
    *_HOMES,
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
