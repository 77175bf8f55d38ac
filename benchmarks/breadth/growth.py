"""One line of the table: what a command cost at one size, and against the size before."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from benchmarks.processes import Measurement

HEADINGS = ["Work", "Size", "Seconds", "Peak MB", "Size grew", "Time grew", "Memory grew"]


@dataclass(frozen=True)
class Growth:
    work: str
    unit: str
    size: float
    cost: Measurement
    before: "Growth | None"
    failed = False

    def cells(self) -> list[str]:
        cost, factors = self.cost, ["", "", ""]
        if before := self.before:
            ratios = (
                self.size / before.size,
                cost.seconds / before.cost.seconds,
                cost.megabytes / before.cost.megabytes,
            )
            factors = [f"{each:,.1f}x" for each in ratios]
        size = f"{self.size:,.10g} {self.unit}"
        return [self.work, size, f"{cost.seconds:.2f}", f"{cost.megabytes:.0f}", *factors]


def grow(unit: str, steps: Iterable[tuple[float, Mapping[str, Measurement]]]) -> Iterator[Growth]:
    """The lines for a series of sizes, each with the costs of some named work."""
    last: dict[str, Growth] = {}
    for size, costs in steps:
        for work, cost in costs.items():
            last[work] = Growth(work, unit, size, cost, last.get(work))
            yield last[work]
