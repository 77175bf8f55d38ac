"""Speaker verification with Gaussian mixtures.

>>> verifier = sv_gmm.Verifier("voices.db")  # doctest: +SKIP
>>> verifier.enroll("alice", ["a1.wav", "a2.wav"])  # doctest: +SKIP
>>> verifier.verify("alice", "probe.wav").accepted  # doctest: +SKIP
True
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sv_gmm.version import __version__

if TYPE_CHECKING:
    from sv_gmm.mixture.estimator import GaussianMixture as GaussianMixture

# Names load on first use, so that verifying never pays for scikit-learn or librosa.
_HOMES = {
    "GaussianMixture": "mixture.estimator",
}
__all__ = ["__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
