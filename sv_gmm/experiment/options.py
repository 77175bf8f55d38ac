"""What an experiment file can say. docs/experiments.md explains each setting."""

from dataclasses import dataclass

from sv_gmm.errors import SettingsError
from sv_gmm.evaluation.bootstrap import MAX_RESAMPLES, MIN_RESAMPLES
from sv_gmm.evaluation.metrics import Cost, cost_of
from sv_gmm.settings import check_range

BUNDLED = "bundled"


@dataclass(frozen=True, kw_only=True)
class Source:
    """Labelled speech: folders of speakers, or a list or Kaldi data directory."""

    folders: tuple[str, ...] = ()
    list: str | None = None
    root: str | None = None

    def __post_init__(self) -> None:
        if bool(self.folders) == bool(self.list):
            raise SettingsError("give either folders or a list")


@dataclass(frozen=True, kw_only=True)
class TrialSet:
    """A trial list, or folders of speakers to make trials from."""

    trials: str | None = None
    enroll: str | None = None
    root: str | None = None
    test_data: str | None = None
    folders: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if bool(self.folders) == bool(self.trials) or (self.folders and self.enroll):
            raise SettingsError("give either folders, or trials and perhaps enroll")


@dataclass(frozen=True, kw_only=True)
class SplitOptions:
    """How trials are made where no list gives them."""

    held_out: float = 1 / 3
    max_tests: int = 20
    seed: int = 0
    """Apart from the training seed, so that systems of different seeds meet the same trials."""

    def __post_init__(self) -> None:
        check_range(self, "held_out", 0.01, 0.99)
        check_range(self, "max_tests", 1)
        check_range(self, "seed", 0)


@dataclass(frozen=True, kw_only=True)
class EvaluationOptions:
    cost: str | None = None
    prior: float | None = None
    by: tuple[str, ...] = ()
    resamples: int = 1000
    """Draws behind each interval; 0 for no intervals."""

    def __post_init__(self) -> None:
        if self.resamples:
            check_range(self, "resamples", MIN_RESAMPLES, MAX_RESAMPLES)
        self.costs()  # Refuses an unknown preset or a bad prior.

    def costs(self) -> Cost:
        return cost_of(self.cost, prior=self.prior)
