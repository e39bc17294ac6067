"""The `race` fixture, which times posterity beside its rivals, and the table of their ratios."""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["MKL_NUM_THREADS"] = os.environ["NUMBA_NUM_THREADS"] = "1"

import timeit
from importlib.util import find_spec

import pytest

from benchmarks.report import Result, tables

BURST_SECONDS = 0.01
RACE_SECONDS = 0.3
RESULTS = pytest.StashKey[list]()

collect_ignore = ["posteriordb"]  # models and programs, some of which need PyMC
NEED_PYMC = [] if find_spec("pymc") else ["peers.py", "test_chains.py", "test_pymc.py"]
collect_ignore += NEED_PYMC


class Contender:
    """A call that is timed in bursts, long enough for the clock and for warm caches."""

    def __init__(self, call):
        self.result = call()
        self.timer = timeit.Timer(call)
        self.best = self.timer.timeit(1)
        self.calls = max(1, int(BURST_SECONDS / self.best))

    def burst(self):
        self.best = min(self.best, self.timer.timeit(self.calls) / self.calls)


@pytest.fixture
def record(request):
    """Adds a Result to the table, for work that a test times by itself."""
    return request.config.stash.setdefault(RESULTS, []).append


@pytest.fixture
def race(benchmark, request, record):
    """race(work, ours, {"NumPy": (call, goal), ...}, agree, calls=1)

    `agree(our_result, their_result)` must be true for each rival. The contenders take turns, so
    that a slow spell of the machine hits them all, and the best burst of each counts. If each
    contender does the work several times over, `calls` says how many.
    """

    def run(work, ours, rivals, agree, calls=1):
        us = Contender(ours)
        others = {name: Contender(call) for name, (call, _) in rivals.items()}
        for name, other in others.items():
            assert agree(us.result, other.result), f"{name} gives another answer"

        def rivals_take_their_turn():
            for other in others.values():
                other.burst()

        round_seconds = sum(each.best * each.calls for each in (us, *others.values()))
        rounds = max(3, int(RACE_SECONDS / round_seconds))
        benchmark.pedantic(us.burst, setup=rivals_take_their_turn, rounds=rounds)
        benchmark.extra_info["seconds a call"] = {"posterity": us.best} | {
            name: other.best for name, other in others.items()
        }
        size = request.node.funcargs.get("size")
        for name, other in others.items():
            record(Result(work, size, us.best / calls, name, other.best / calls, rivals[name][1]))

    return run


def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.section("the rival's time over ours; a miss is bold")
    for line in tables(config.stash.get(RESULTS, [])):
        terminalreporter.write_line(line)
    if NEED_PYMC:
        terminalreporter.write_line("\nLeft out: PyMC and nutpie, which need Python 3.12.")
