"""The results of the races as Markdown tables."""

from typing import NamedTuple

SIZES = {1: "1", 100: "100", 10**4: "10⁴", 10**6: "10⁶", 10**7: "10⁷"}


class Result(NamedTuple):
    work: str
    size: int | None
    ours: float  # seconds
    rival: str
    theirs: float
    goal: float  # 0 if there is none

    @property
    def ratio(self):
        ratio = self.theirs / self.ours
        text = f"{ratio:,.0f}" if ratio >= 20 else f"{ratio:.{1 if ratio >= 3 else 2}f}"
        return text if ratio >= self.goal else f"**{text}**"

    @property
    def ratio_and_missed_goal(self):
        return f"{self.ratio} ({self.goal:g})" if "*" in self.ratio else self.ratio


def duration(seconds):
    for unit, name in (1, "s"), (1e-3, "ms"), (1e-6, "µs"):
        if seconds >= 0.9995 * unit:
            return f"{seconds / unit:.3g} {name}"
    return f"{seconds / 1e-9:.3g} ns"


def tables(results):
    """Single jobs, then the work that was timed at several sizes, with a column for each."""
    series = {}
    for result in results:
        if result.size in SIZES:
            key = result.work.replace(f" {result.size:,} ", " n ")
        else:  # a size without a column gets a row of its own
            key = result.work, result.size
        series.setdefault((key, result.rival), []).append(result)
    yield "| Work | posterity | Rival | Its time | Ratio | Goal |\n|---|--:|---|--:|--:|--:|"
    for (only,) in (each for each in series.values() if len(each) == 1):
        cells = only.work, duration(only.ours), only.rival, duration(only.theirs), only.ratio
        yield f"| {' | '.join(cells)} | {only.goal:g} |"
    yield f"\n| Work | Rival | n = {' | '.join(SIZES.values())} | posterity, each |"
    yield "|---|---|" + "--:|" * (len(SIZES) + 1)
    for (work, rival), each in series.items():
        if len(each) > 1:
            by_size = {result.size: result.ratio_and_missed_goal for result in each}
            best = duration(min(result.ours / result.size for result in each))
            yield f"| {work} | {rival} | {' | '.join(by_size.get(n, '') for n in SIZES)} | {best} |"
