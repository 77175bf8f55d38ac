"""Runs the stages given as JSON on standard input, and prints what they cost.

A child's peak memory counts that of the process that started it, so the benchmarks start theirs
from this small script, which imports nothing heavy.
"""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

BYTES_PER_UNIT = 1 if sys.platform == "darwin" else 1024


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
            sys.exit(f"{' '.join(process.args[:4])} ... exited with {process.returncode}")
        peak += usage.ru_maxrss
    return peak * BYTES_PER_UNIT / 1e6, output


def main() -> None:
    stages, cores, statuses = json.load(sys.stdin)
    peak, start = 0.0, time.perf_counter()
    with ThreadPoolExecutor(cores) as pool:
        for stage in stages:
            peaks, outputs = zip(*pool.map(partial(run_pipeline, statuses), stage), strict=True)
            peak = max(peak, sum(sorted(peaks)[-cores:]))
    json.dump([time.perf_counter() - start, peak, "".join(outputs)], sys.stdout)


if __name__ == "__main__":
    main()
