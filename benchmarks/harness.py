"""Timing ourselves and our peers side by side, and checking that the answers agree."""

import math
import multiprocessing
import os
import platform
import resource
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import localicl as li
from localicl.cli.output import table
from localicl.runtime.limits import core_count

FIGURES = Path(__file__).parent.parent / "docs" / "figures"
#: Nothing was tuned on these.
SEEDS = range(_FIRST := int(os.environ.get("FIRST_SEED", 40001)), _FIRST + 5)
PEER_MEMORY = 12 << 30


@dataclass
class Timing:
    """`seconds` is infinite if there was no answer, and scaled up if only some `answers` came in time."""

    seconds: float = math.inf
    answers: list | None = None
    is_scaled: bool = False


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def best_time(function, *arguments):
    """Short runs are repeated, as the first pays for cold caches."""
    seconds, result = timed(function, *arguments)
    return min([seconds, *(timed(function, *arguments)[0] for _ in range(repeats(seconds)))]), result


def repeats(seconds):
    return 2 if seconds < 0.05 else 1 if seconds < 0.5 else 0


def time_peer(answers, expected, limit):
    """Runs a generator of answers in a forked child, which is killed soon after the limit."""
    reader, writer = multiprocessing.Pipe(duplex=False)

    def child():
        resource.setrlimit(resource.RLIMIT_DATA, (PEER_MEMORY, PEER_MEMORY))
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        got, times, start = [], [], time.perf_counter()
        for answer in answers():
            got.append(answer)
            times.append(time.perf_counter() - start)
            # The first answer bears the set-up, so the rate is taken from those after it.
            if times[-1] > limit and 4 < len(got) < expected:
                rate = (times[-1] - times[0]) / (len(got) - 1)
                return writer.send(Timing(times[-1] + rate * (expected - len(got)), got, True))
            if len(got) == 1:
                writer.send(None)
        seconds = time.perf_counter() - start
        again = (timed(list, answers())[0] for _ in range(repeats(seconds)))
        return writer.send(Timing(min([seconds, *again]), got))

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    writer.close()
    try:
        result = None
        for patience in (limit + 0.1, 3 * limit + 1):
            if result is None and not reader.poll(patience):
                break
            result = result or reader.recv()
    except EOFError:
        result = None
    process.kill()
    process.join()
    return result or Timing()


def agree(ours, theirs):
    """Exact answers must be equal, and floats equal to seven digits."""
    pairs = list(zip(ours, theirs))
    if all(not isinstance(value, float) for pair in pairs for value in pair):
        return all(a == b for a, b in pairs)
    return np.allclose(*np.array(pairs, float).T, rtol=1e-7, atol=1e-12)


def report(title, header, rows):
    rows = [[f"{value:.3g}" if isinstance(value, float) else value for value in row] for row in rows]
    print(f"\n{title}\n{table(header, rows)}", flush=True)


def start():
    print(
        f"{platform.machine()}, {core_count()} cores, Python {platform.python_version()}, seeds {SEEDS[0]} on"
    )
    li.warm_up()
