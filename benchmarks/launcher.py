"""Runs the stages given as JSON on standard input, and prints what they cost.

A child's peak memory counts that of the process that started it, so the benchmarks start theirs
from this small script, which imports nothing heavy.
"""

import json
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

BYTES_PER_UNIT = 1 if sys.platform == "darwin" else 1024
SAMPLE_SECONDS = 0.1


def resident_below(process: Path) -> int:
    """The bytes that a process's descendants hold now, or 0 where /proc does not tell."""
    total = 0
    with suppress(OSError, IndexError):
        for listing in process.glob("task/*/children"):
            for child in (Path("/proc", pid) for pid in listing.read_text().split()):
                # The proportional size counts once the pages that forked workers share.
                kilobytes = (child / "smaps_rollup").read_text().split("Pss:")[1].split()[0]
                total += 1024 * int(kilobytes) + resident_below(child)
    return total


def watch(samples: list[float]) -> None:
    """Of a command and its worker processes, `wait4` reports only the largest."""
    while True:
        time.sleep(SAMPLE_SECONDS)
        samples.append(resident_below(Path("/proc/self")) / 1e6)


def run_pipeline(statuses: list[int], commands: list[list[str]]) -> tuple[float, str]:
    """The sum of the commands' peak megabytes, and the last one's output."""
    processes, pipe, peak = [], subprocess.DEVNULL, 0
    for command in commands:
        processes.append(subprocess.Popen(command, stdin=pipe, stdout=subprocess.PIPE))
        if pipe != subprocess.DEVNULL:
            pipe.close()  # Or a writer would wait for ever on a reader that has failed.
        pipe = processes[-1].stdout
    with pipe:
        output = pipe.read().decode()
    for process in processes:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in statuses:
            sys.exit(f"{' '.join(process.args[:7])} ... exited with {process.returncode}")
        peak += usage.ru_maxrss
    return peak * BYTES_PER_UNIT / 1e6, output


def main() -> None:
    stages, cores, statuses = json.load(sys.stdin)
    samples = [0.0]
    threading.Thread(target=watch, args=(samples,), daemon=True).start()
    start = time.perf_counter()
    with ThreadPoolExecutor(cores) as pool:
        for stage in stages:
            peaks, outputs = zip(*pool.map(partial(run_pipeline, statuses), stage), strict=True)
            samples.append(sum(sorted(peaks)[-cores:]))
    json.dump([time.perf_counter() - start, max(samples), "".join(outputs)], sys.stdout)


if __name__ == "__main__":
    main()
