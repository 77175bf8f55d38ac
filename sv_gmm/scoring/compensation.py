"""Fitting the transforms and the comparison that follow an embedding, whichever it is."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from sv_gmm.arrays import Floats, Rng
from sv_gmm.scoring.backends import Chain, Embedder
from sv_gmm.scoring.comparison import Cosine, Plda
from sv_gmm.scoring.labelled import Labelled
from sv_gmm.scoring.transforms import Nap, Projection, Transform
from sv_gmm.settings import check_range


@dataclass(frozen=True, kw_only=True)
class CompensationOptions:
    nap_rank: int = 0
    soft_nap: bool = True
    """Shrink the nuisance directions to the level of the rest, rather than remove them."""
    lda: int = 0
    """Dimensions that linear discriminant analysis keeps; 0 for no LDA."""
    wccn: bool = False
    scoring: Literal["plda", "cosine"] = "cosine"

    def __post_init__(self) -> None:
        check_range(self, "nap_rank", 0, 2000)
        check_range(self, "lda", 0, 2000)

    @property
    def needs_short_vectors(self) -> bool:
        return bool(self.lda or self.wccn or self.scoring == "plda")


@dataclass(frozen=True)
class Draft:
    """A chain that is being fitted, and the training segments as they leave it."""

    embedder: Embedder
    vectors: Labelled[Floats]
    transforms: tuple[Transform, ...] = ()

    def then(self, transform: Transform) -> Self:
        transforms = (*self.transforms, transform)
        return replace(self, vectors=self.vectors.through(transform), transforms=transforms)

    def with_nap(self, options: CompensationOptions, rng: Rng) -> Self:
        if not options.nap_rank:
            return self
        return self.then(Nap.fit(self.vectors, options.nap_rank, rng, soft=options.soft_nap))

    def finish(self, options: CompensationOptions) -> Chain:
        """With LDA, WCCN and PLDA, as far as they are asked for."""
        draft = self.then(Projection.lda(self.vectors, options.lda)) if options.lda else self
        if options.wccn:
            draft = draft.then(Projection.wccn(draft.vectors))
        comparison = Plda.fit(draft.vectors) if options.scoring == "plda" else Cosine()
        return Chain(self.embedder, draft.transforms, comparison)
