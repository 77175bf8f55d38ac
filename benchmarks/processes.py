"""Measuring work in other processes, so that its peak memory is its own."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

from sv_gmm.parallel import thread_count

Command: TypeAlias = Sequence[object]
Stage: TypeAlias = Sequence[Sequence[Command]]
"""Pipelines that run side by side, one on each core."""

_HERE = Path(__file__).resolve().parent
CHECKOUT = _HERE.parent
_LOG_CHARACTERS = 2000


class CommandError(Exception):
    """A measured command failed."""


@dataclass(frozen=True)
class Measurement:
    seconds: float
    megabytes: float
    """Peak resident memory, summed over the processes that run at once."""
    result: Any


def run_stages(
    stages: Sequence[Stage],
    *,
    runs: int = 1,
    statuses: Sequence[int] = (0,),
    environment: Mapping[str, str] | None = None,
) -> Measurement:
    """The quickest of `runs` passes through the stages. The result is the last stage's output."""
    passes = []
    for _ in range(runs):
        done = subprocess.run(
            [sys.executable, "-I", "-S", _HERE / "launcher.py"],
            input=json.dumps([stages, thread_count(), statuses], default=str),
            capture_output=True,
            text=True,
            cwd=CHECKOUT,
            env={**os.environ, **(environment or {})},
        )
        if done.returncode:
            raise CommandError(done.stderr[-_LOG_CHARACTERS:].strip())
        passes.append(Measurement(*json.loads(done.stdout)))
    return quickest(passes)


def quickest(passes: Iterable[Measurement]) -> Measurement:
    return min(passes, key=lambda each: each.seconds)


def by_turns(runs: int, *sides: Callable[[], Measurement]) -> list[Measurement]:
    """Each side's quickest pass. They alternate, so that a slow spell hinders them alike."""
    rounds = [[side() for side in sides] for _ in range(runs)]
    return [quickest(passes) for passes in zip(*rounds, strict=True)]


def run(*commands: Command, runs: int = 1, statuses: Sequence[int] = (0,)) -> Measurement:
    """Whole processes, one after another."""
    stages = [[[[str(word) for word in command]]] for command in commands]
    return run_stages(stages, runs=runs, statuses=statuses)


def call(work: Callable[[], tuple[float, Any]], *, python: str = sys.executable) -> Measurement:
    """Call `work` in a new process. It times itself, and returns its seconds and its result."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "call.pickle")
        file.write_bytes(pickle.dumps(work))
        whole = run([python, "-m", "benchmarks.child", file])
        seconds, result = pickle.loads(file.read_bytes())
    return replace(whole, seconds=seconds, result=result)


def python(*arguments: object, checkout: Path = CHECKOUT) -> Command:
    """This interpreter, with the `sv_gmm` of a checkout."""
    return ["env", f"PYTHONPATH={checkout}", sys.executable, "-P", *arguments]


def product(*arguments: object, checkout: Path = CHECKOUT) -> Command:
    """The command `sv-gmm`."""
    return python("-m", "sv_gmm", *arguments, checkout=checkout)


def decide(*arguments: object, checkout: Path = CHECKOUT) -> Measurement:
    """A command that accepts or rejects. The result is its JSON."""
    measured = run(product(*arguments, "--json", checkout=checkout), statuses=(0, 1))
    if not measured.result:  # Python's own failures exit with 1, as a rejection does.
        raise CommandError(f"sv-gmm {arguments[0]} gave no decision")
    return replace(measured, result=json.loads(measured.result))
