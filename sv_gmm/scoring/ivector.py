"""i-vectors (Dehak et al., 2011)."""

from dataclasses import dataclass
from typing import Literal

from sv_gmm.arrays import Rng
from sv_gmm.mixture.parameters import Mixture
from sv_gmm.scoring.backends import Chain
from sv_gmm.scoring.baum_welch import BaumWelch
from sv_gmm.scoring.compensation import CompensationOptions, Draft
from sv_gmm.scoring.factors import train_subspace
from sv_gmm.scoring.labelled import Labelled
from sv_gmm.scoring.transforms import Centring, LengthNormalisation, Projection
from sv_gmm.settings import check_range


@dataclass(frozen=True, kw_only=True)
class IvectorOptions(CompensationOptions):
    kind: Literal["ivector"] = "ivector"
    rank: int = 200
    iterations: int = 5
    length_normalisation: bool = True
    scoring: Literal["plda", "cosine"] = "plda"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range(self, "rank", 1, 1000)
        check_range(self, "iterations", 1)
        check_range(self, "lda", 0, self.rank)


def fit_ivector(
    options: IvectorOptions,
    segments: Labelled[BaumWelch],
    background: Mixture,
    rng: Rng,
) -> Chain:
    """Centre, whiten, normalise length, NAP, LDA, WCCN, then cosine or PLDA."""
    subspace = train_subspace(
        segments, background, rng, rank=options.rank, iterations=options.iterations
    )
    # Extracted only once, since that costs far more than all the rest.
    draft = Draft(subspace, segments.through(subspace).in_memory())
    draft = draft.then(Centring.fit(draft.vectors))
    draft = draft.then(Projection.whitening(draft.vectors))
    if options.length_normalisation:
        draft = draft.then(LengthNormalisation())
    return draft.with_nap(options, rng).finish(options)
