"""The commands that take audio, on long recordings and on many."""

from collections.abc import Iterator
from itertools import cycle, islice

from benchmarks.bench import Bench
from benchmarks.breadth.growth import Growth, grow
from benchmarks.breadth.inputs import clips, long_recording
from benchmarks.claim import NAME, Claim
from benchmarks.processes import Measurement, decide, product, python, run
from benchmarks.speech import RATE

_FILES_PER_FOLDER = 1000
_EMBED = "import sys, sv_gmm; sv_gmm.Model.bundled().embed(sys.argv[1])"


def length(bench: Bench) -> Iterator[Growth]:
    claim = Claim.of(bench)
    store = ("--store", claim.enrol(bench.folder / "store.db"))

    def costs(seconds: int) -> dict[str, Measurement]:
        audio = long_recording(bench, bench.folder / f"{seconds}.wav", seconds, RATE, 1)
        forced = ("--force", "--store", audio.with_suffix(".db"))  # It joins many people.
        return {
            "`enroll`": run(product("enroll", NAME, audio, *forced)),
            "`verify`": decide("verify", NAME, audio, *store),
            "`identify`": decide("identify", audio, *store),
            "`compare`": decide("compare", claim.genuine, audio),
            "`Model.embed`": run(python("-c", _EMBED, audio)),
            "`features`": run(product("features", audio, "-o", bench.folder / "features")),
            "`info`": run(product("info", audio)),
        }

    return grow("s", ((seconds, costs(seconds)) for seconds in (1, bench.size(3600, quick=20))))


def encoded(
    bench: Bench, *, label: str, suffix: str, rate: int = RATE, channels: int = 1
) -> Iterator[Growth]:
    store = Claim.of(bench).enrol(bench.folder / "store.db")

    def costs(seconds: int) -> dict[str, Measurement]:
        audio = long_recording(bench, bench.folder / f"audio{suffix}", seconds, rate, channels)
        return {f"`verify`, {label}": decide("verify", NAME, audio, "--store", store)}

    most = bench.size(3600, quick=50)
    return grow("s", ((seconds, costs(seconds)) for seconds in (most // 10, most)))


def many_files(bench: Bench) -> Iterator[Growth]:
    originals = clips(bench, bench.size(500, quick=10), 1)

    def costs(count: int) -> dict[str, Measurement]:
        folder = bench.folder / str(count)
        for index, original in enumerate(islice(cycle(originals), count)):
            link = folder / str(index // _FILES_PER_FOLDER) / f"{index}.wav"
            link.parent.mkdir(parents=True, exist_ok=True)
            link.hardlink_to(original)
        return {"`features`, files of 1 s": run(product("features", folder, "-o", f"{folder}-out"))}

    most = bench.size(100_000, quick=200)
    return grow("files", ((count, costs(count)) for count in (most // 10, most)))
