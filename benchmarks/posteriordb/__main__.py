"""Fits the posteriors with `po.fit`, and compares each with its reference.

A z is the difference between an answer and the reference's, over their combined standard error. A
posterior disagrees if one of its z is above 4.5. The root mean square of z must be below 1.2 over
all the posteriors with one kind of reference. That of a single row is only shown: with three
parameters, the reference's own noise takes it above 1.2 one time in four.
"""

import argparse
import re
import sys
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

import posterity as po
from benchmarks.posteriordb.database import POSTERIORS, read_data, read_reference

LARGEST_Z, LARGEST_RMS_Z = 4.5, 1.2
MOST_REFUSED = {"posteriordb": 0, "nutpie": 2}  # by who made the reference
# The reference has numbers for these moments, but they are infinite. The likelihood levels off as
# K_m and V_m grow in proportion, so their Cauchy priors leave each a density that falls as x**-3.
INFINITE = {
    ("one_comp_mm_elim_abs-one_comp_mm_elim_abs", entry, "mean_squared") for entry in ("K_m", "V_m")
}


class Outcome(NamedTuple):
    source: str
    verdict: str
    scores: list[float]


def z_score(figure, fit, derived, seed):
    name, *places = re.findall(r"\w+", figure.entry)
    x = derived[name] if name in derived else fit[name]
    if places:
        x = x[tuple(int(place) - 1 for place in places)]
    if figure.statistic == "mean":
        ours = po.mean(x, rng=seed)
    elif figure.statistic == "mean_squared":
        ours = po.mean(x**2, rng=seed)
    else:
        ours = po.quantile(x, figure.statistic, rng=seed)
    return (ours.value - figure.value) / np.hypot(ours.error, figure.error)


def rms(scores):
    return np.sqrt(np.mean(np.square(scores)))


def check(clone, name, seed):
    """Fits one posterior and prints its row. The seconds count the model's construction."""
    build, derive = POSTERIORS[name]
    data, (source, figures) = read_data(clone, name), read_reference(clone, name)
    figures = [each for each in figures if (name, each.entry, each.statistic) not in INFINITE]
    print(f"{name:<50} {source:<11}", end=" ", flush=True)
    start = time.perf_counter()
    try:
        fit = po.fit(build(data), rng=seed)
        seconds, derived = time.perf_counter() - start, derive(fit, data)
        scores = [z_score(figure, fit, derived, seed) for figure in figures]
    except po.ComputationError as error:
        print(f"refused after {time.perf_counter() - start:.3f} s: {error}")
        return Outcome(source, "refused", [])
    worst = np.argmax(np.abs(scores))
    agrees = abs(scores[worst]) <= LARGEST_Z
    print(
        f"{fit.joint.size:>10} {fit.method:<10} {seconds:>7.3f} {rms(scores):>5.2f}",
        f"{abs(scores[worst]):>5.2f}",
        "agrees" if agrees else f"DISAGREES on {figures[worst].entry}, {figures[worst].statistic}",
    )
    return Outcome(source, "agree" if agrees else "disagree", scores)


def conclude(source, outcomes, is_whole):
    """Prints the closing count for one kind of reference, and returns whether it passes."""
    counts = Counter(each.verdict for each in outcomes)
    scores = [z for each in outcomes for z in each.scores]
    print(
        f"Against {source}: {counts['agree']} of {len(outcomes)} agree, {counts['disagree']}",
        f"disagree, {counts['refused']} refused" + (f"; rms z {rms(scores):.2f}" if scores else ""),
    )
    if counts["disagree"] or counts["refused"] > MOST_REFUSED[source]:
        return False
    return not is_whole or rms(scores) < LARGEST_RMS_Z


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.posteriordb", description=__doc__)
    parser.add_argument("clone", type=Path, help="a clone of github.com/stan-dev/posteriordb")
    parser.add_argument("only", nargs="*", help="fit the posteriors whose names hold one of these")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if not (options.clone / "posterior_database").is_dir():
        parser.error(f"{options.clone} has no posterior_database/; give the root of the clone")
    names = [name for name in POSTERIORS if any(part in name for part in options.only or [""])]
    if not names:
        parser.error(f"no posterior's name holds one of {options.only}")

    print(f"{'posterior':<50} reference   parameters method     seconds rms z max z")
    outcomes = [check(options.clone, name, options.seed) for name in sorted(names, key=str.lower)]
    passes = [
        conclude(source, found, len(names) == len(POSTERIORS))
        for source in MOST_REFUSED
        if (found := [each for each in outcomes if each.source == source])
    ]
    return 0 if all(passes) else 1


if __name__ == "__main__":
    sys.exit(main())
